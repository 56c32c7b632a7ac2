"""Prompt-ProtoNet, of Ji and Kong (2024), section 4.4: two semantic spaces and a bridge.

Departures:
- A label with no example takes its general prototype across the bridge.
- A general prototype is the mean over all support sentences, since each has every name in its
  prompt. Equation 7 counts K.
- The three MLPs, whose shape the paper leaves open, are residual and start as the identity.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...data.types import Sentence
from ...networks.encoder import Encoder
from ...networks.layers import ResidualMLP, group_means, placed
from ...networks.pieces import SEPARATOR
from ...networks.spans import NEVER

TEMPLATE = (SEPARATOR, "This", "sentence", "includes", "entities", ":")


def name_prompt(names: Sequence[str]) -> tuple[tuple[str, ...], list[int]]:
    """The words that follow a support sentence, and where each name starts in them."""
    words, starts = list(TEMPLATE), []
    for name in names:
        starts.append(len(words))
        words += [*name.split(), ","]
    return tuple(words[:-1]), starts


def prompted(encoder: Encoder, support: Sequence[Sentence], names: Sequence[str]) -> list[Sentence]:
    """The support as the encoder is to read it."""
    if encoder.settings.name_prompt != "sentence":
        return list(support)
    return [Sentence(sentence.words + name_prompt(names)[0]) for sentence in support]


def as_sentences(names: Sequence[str]) -> list[Sentence]:
    return [Sentence(tuple(name.split())) for name in names]


class Mentions(NamedTuple):
    """The encoder's vectors at the first and last words of some spans, and their label indices."""

    edges: Tensor  # [2, spans, size]
    labels: Tensor  # [spans]

    @classmethod
    def at(cls, words: Tensor, w: Tensor, i: Tensor, labels: Tensor) -> Mentions:
        """The spans in the cells [w, i] of a grid over `words`."""
        return cls(torch.stack([words[i], words[i + w]]), labels)


def _nearest_loss(vectors: Tensor, prototypes: Tensor, labels: Tensor, episode: Tensor) -> Tensor:
    logits = -torch.cdist(vectors, prototypes)
    logits = logits.masked_fill(episode[labels, None] != episode, NEVER)
    return nn.functional.cross_entropy(logits, labels, reduction="sum") / max(len(labels), 1)


class ProtoNetHead(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.general = ResidualMLP(size)
        self.specific = ResidualMLP(size)
        self.bridge = ResidualMLP(size)

    def general_prototypes(
        self, encoder: Encoder, names: Sequence[str], words: Tensor | None = None
    ) -> Tensor:
        """Names read alone. `words` is the encoder's output for them, if that is at hand."""
        sentences = as_sentences(names)
        if words is None:
            words = encoder(sentences)
        owners = [i for i, sentence in enumerate(sentences) for _ in sentence.words]
        means, _ = group_means(words, placed(owners, encoder.device), len(names))
        return self.general(means)

    def read_support(
        self, encoder: Encoder, support: Sequence[Sentence], names: Sequence[str], vectors: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """The support's word vectors and the general prototypes (equation 7), if there are any.

        `vectors` is the encoder's output for the `prompted` support.
        """
        if encoder.settings.name_prompt == "none":
            return vectors, None
        if encoder.settings.name_prompt == "alone" or not support:
            return vectors, self.general_prototypes(encoder, names)
        prompt, starts = name_prompt(names)
        parts = vectors.split([n for sentence in support for n in (len(sentence), len(prompt))])
        satellites = self.general(torch.stack(parts[1::2])[:, placed(starts, encoder.device)])
        return torch.cat(parts[::2]), satellites.mean(0)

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
