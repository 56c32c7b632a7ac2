"""Prompt-ProtoNet, of Ji and Kong (2024), section 4.4: two semantic spaces and a bridge.

Departure: a label with no example takes its general prototype across the bridge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..data.types import Sentence
from .layers import ResidualMLP, group_means
from .pieces import SEPARATOR
from .spans import NEVER

TEMPLATE = (SEPARATOR, "This", "sentence", "includes", "entities", ":")


def name_prompt(names: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """The words that follow a support sentence, and where each name starts in them."""
    words, starts = list(TEMPLATE), []
    for name in names:
        starts.append(len(words))
        words += [*name.split(), ","]
    return tuple(words[:-1]), starts


def as_sentences(names: Sequence[str]) -> list[Sentence]:
    return [Sentence(tuple(name.split())) for name in names]


class Mentions(NamedTuple):
    """The encoder's vectors at the first and last words of some spans, and their label indices."""

    edges: Tensor  # [2, spans, size]
    labels: Tensor  # [spans]

    @classmethod
    def at(cls, words: Tensor, w: Tensor, i: Tensor, labels: Tensor) -> "Mentions":
        """The spans in the cells [w, i] of a grid over `words`."""
        return cls(torch.stack([words[i], words[i + w]]), labels)


def _nearest_loss(vectors: Tensor, prototypes: Tensor, labels: Tensor, episode: Tensor) -> Tensor:
    logits = -torch.cdist(vectors, prototypes)
    logits = logits.masked_fill(episode[labels, None] != episode, NEVER)
    return nn.functional.cross_entropy(logits, labels, reduction="sum") / max(len(labels), 1)


class PromptProtoNet(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.general = ResidualMLP(size)
        self.specific = ResidualMLP(size)
        self.bridge = ResidualMLP(size)

    def prototypes(self, support: Mentions, general: Tensor | None, count: int) -> Tensor:
        """Equation 9: the specific prototypes [count, size]."""
        means, sizes = group_means(self.specific(support.edges).sum(0), support.labels, count)
        if general is None:
            return means
        return torch.where(sizes[:, None] > 0, means, self.bridge(general))

    def distances(self, edges: Tensor, prototypes: Tensor) -> Tensor:
        """[spans, labels] in the specific space."""
        vectors = self.specific(edges).sum(0)
        return torch.cdist(vectors, prototypes, compute_mode="donot_use_mm_for_euclid_dist")

    def losses(
        self, support: Mentions, query: Mentions, general: Tensor | None, episode: Tensor
    ) -> dict[str, Tensor]:
        """Equations 8, 10 and 12. Without general prototypes this is a plain ProtoNet.

        `episode` [labels] says which labels compete. Those of episode -1 are left out.
        """
        specific = self.prototypes(support, general, len(episode))
        vectors = self.specific(query.edges).sum(0)
        losses = {"specific": _nearest_loss(vectors, specific, query.labels, episode)}
        if general is not None:
            vectors = self.general(query.edges).sum(0)
            losses["general"] = _nearest_loss(vectors, general, query.labels, episode)
            own = torch.nonzero(episode >= 0)[:, 0]
            losses["bridge"] = _nearest_loss(self.bridge(general[own]), specific, own, episode)
        return losses
