"""What the methods take and give."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.types import Sentence
from ..networks.encoder import Encoder
from ..networks.network import Network
from ..networks.spans import SpanGrid
from ..runtime.int8 import for_inference

BATCH_WORDS = {"cpu": 1500, "cuda": 50_000}
# For each sentence, the (start, end) of some spans.
Candidates = Sequence[Sequence[tuple[int, int]]]


@dataclass(frozen=True)
class Task:
    """A support set, and the plain words of each label."""

    support: Sequence[Sentence]
    names: Mapping[str, str]
    tune_steps: int | None = None
    seed: int = 0


@dataclass
class State:
    """All that prediction needs. It holds no text of the examples."""

    base: Network
    names: Mapping[str, str]
    tensors: dict[str, Tensor] = field(default_factory=dict)
    # The weights that tuning changed, by their names in `base`.
    tuned: dict[str, Tensor] = field(default_factory=dict)

    @cached_property
    def network(self) -> Network:
        return for_inference(self.base, self.tuned)


class Found(NamedTuple):
    """A span of one sentence. `label` indexes the state's names."""

    start: int
    end: int
    label: int
    score: float


def batches(sentences: Sequence[Sentence], device: torch.device) -> Iterator[list[int]]:
    """Indices of the sentences, in batches of like length and bounded size."""
    batch: list[int] = []
    words = 0
    for i in sorted(range(len(sentences)), key=lambda i: len(sentences[i])):
        batch.append(i)
        words += len(sentences[i])
        if words >= BATCH_WORDS.get(device.type, BATCH_WORDS["cpu"]):
            yield batch
            batch, words = [], 0
    if batch:
        yield batch


def word_vectors(encoder: Encoder, sentences: Sequence[Sentence]) -> list[Tensor]:
    """Each sentence's [words, size], on the CPU."""
    vectors: dict[int, Tensor] = {}
    for batch in batches(sentences, encoder.device):
        chosen = [sentences[i] for i in batch]
        vectors.update(zip(batch, encoder(chosen).cpu().split([*map(len, chosen)]), strict=True))
    return [vectors[i] for i in range(len(sentences))]


def by_sentence(
    grid: SpanGrid, w: Tensor, i: Tensor, labels: Tensor, scores: Tensor
) -> list[list[Found]]:
    """Cells of a grid as spans of each sentence."""
    widths, firsts, label_ids = torch.stack([w, i, labels]).cpu().numpy()
    owners = np.searchsorted(grid.offsets, firsts, side="right") - 1
    starts = firsts - grid.offsets[owners]
    rows = np.stack([owners, starts, starts + widths + 1, label_ids], 1).tolist()
    found: list[list[Found]] = [[] for _ in grid.lengths]
    for (owner, start, end, label), score in zip(rows, scores.tolist(), strict=True):
        found[owner].append(Found(start, end, label, score))
    return found
