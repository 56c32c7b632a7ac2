"""What a method is, and what it takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from ..data.overlaps import first_come
from ..data.types import Episode, Sentence
from ..networks.settings import LossWeights
from ..networks.spans import SpanGrid
from .network import Network, for_inference

Losses = dict[str, Tensor]
# For each sentence, the (start, end) of some spans, and the score that their finder gave them.
Candidates = Sequence[Mapping[tuple[int, int], float]]
TUNED = "tuned/"


@dataclass(frozen=True)
class Task:
    """A support set, and the plain words of each label."""

    support: Sequence[Sentence]
    names: Mapping[str, str]
    tune_steps: int | None = None
    seed: int = 0
    # Text of the kind to be tagged. A method may learn from it, and keeps none of it.
    unlabelled: Sequence[Sentence] = ()


class Prediction(NamedTuple):
    """A span of one sentence. `label` indexes the state's labels."""

    start: int
    end: int
    label: int
    score: float


@dataclass(frozen=True, eq=False)
class State:
    """All that prediction needs. It holds no text of the examples. Each method adds its fields."""

    base: Network
    names: Mapping[str, str]
    # The weights that tuning changed, by their names in `base`.
    tuned: Mapping[str, Tensor]
    # The examples have nested mentions, so of two spans that overlap the longer is the entity.
    nested: bool = field(default=False, kw_only=True)

    @cached_property
    def network(self) -> Network:
        return for_inference(self.base, self.tuned)

    @property
    def labels(self) -> list[str]:
        return list(self.names)

    def rank(self, span: Prediction) -> tuple[int, float]:
        """Of two spans that overlap, the one with the lower rank is the entity."""
        return span.start - span.end if self.nested else 0, -span.score

    def sharing_network(self, other: State) -> Self:
        """This state, with the network that one of the same weights has already prepared."""
        vars(self)["network"] = other.network
        return self

    def to_tensors(self) -> dict[str, Tensor]:
        own = {x.name: torch.as_tensor(getattr(self, x.name)) for x in fields(self)[3:]}
        return own | {TUNED + name: weight for name, weight in self.tuned.items()}

    @classmethod
    def from_tensors(
        cls, base: Network, names: Mapping[str, str], tensors: Mapping[str, Tensor]
    ) -> Self:
        """A field that an older save lacks takes its default."""
        placed = {name: tensor.to(base.device) for name, tensor in tensors.items()}
        tuned = {x.removeprefix(TUNED): placed.pop(x) for x in tensors if x.startswith(TUNED)}
        return cls(base, names, tuned, **cls.read_fields(placed))

    @classmethod
    def read_fields(cls, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        return {name: x if x.ndim else x.item() for name, x in tensors.items()}


@dataclass(frozen=True)
class Method[S: State](ABC):
    """A way to learn from a support set, on one network's weights."""

    network: Network
    state_type: ClassVar[type[State]]
    # What `loss` counts, unless a config says otherwise.
    loss_weights: ClassVar[LossWeights]

    @property
    @abstractmethod
    def threshold(self) -> float:
        """The least score, unless the user gives one."""

    @abstractmethod
    def fit(self, task: Task) -> S:
        """Call it under `torch.no_grad()`; tuning turns gradients on for itself."""

    @abstractmethod
    def predict(
        self,
        state: S,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        """Each sentence's spans, overlapping ones too. Those under `threshold` may be left out."""

    @abstractmethod
    def span_scores(self, state: S, sentence: Sentence, start: int, end: int) -> Tensor:
        """[labels]: the scores of one span, found or not."""

    @abstractmethod
    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        """The method's terms, unweighted and averaged over the episodes."""


def by_sentence(
    grid: SpanGrid, w: Tensor, i: Tensor, labels: Tensor, scores: Tensor
) -> list[list[Prediction]]:
    """Cells of a grid as spans of each sentence."""
    widths, firsts, label_ids = torch.stack([w, i, labels]).cpu().numpy()
    owners = np.searchsorted(grid.offsets, firsts, side="right") - 1
    starts = firsts - grid.offsets[owners]
    rows = np.stack([owners, starts, starts + widths + 1, label_ids], 1).tolist()
    found: list[list[Prediction]] = [[] for _ in grid.lengths]
    for (owner, start, end, label), score in zip(rows, scores.tolist(), strict=True):
        found[owner].append(Prediction(start, end, label, score))
    return found


def without_overlaps(spans: Iterable[Prediction]) -> list[Prediction]:
    """The best-scoring spans that do not overlap, in the order of the text."""
    ranked = sorted(spans, key=lambda span: -span.score)
    return sorted(first_come(ranked, max((span.end for span in ranked), default=0)))
