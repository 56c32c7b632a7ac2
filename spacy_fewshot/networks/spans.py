"""Every span of some sentences, as a grid [width, first word], and what the gold says of each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ..data.types import Sentence

# The logarithm of zero, kept finite so that gradients stay numbers.
NEVER = -1e4
WIDEST = 64


def widest(sentences: Sequence[Sentence], least: int) -> int:
    """A span width that holds every mention, with a little to spare."""
    longest = max((m.end - m.start for s in sentences for m in s.mentions), default=0)
    return min(max(least, longest + 2), WIDEST)


class SpanGrid:
    """Cell [w, i] is the span of w + 1 words that starts at word i of the joined sentences."""

    def __init__(self, sentences: Sequence[Sentence], width: int, device: torch.device) -> None:
        self.sentences, self.width, self.device = sentences, width, device
        self.lengths = [len(sentence) for sentence in sentences]
        self.offsets = np.cumsum([0, *self.lengths])
        self.size = int(self.offsets[-1])
        self._left = np.repeat(self.offsets[1:], self.lengths) - np.arange(self.size)

    @cached_property
    def valid(self) -> Tensor:
        """[width, words]: the span stays inside its sentence."""
        return torch.as_tensor(np.arange(self.width)[:, None] < self._left, device=self.device)

    def ends(self, values: Tensor) -> Tensor:
        """[words, n] to a view [width, words, n] of the value at each span's last word."""
        padded = nn.functional.pad(values, (0, 0, 0, self.width - 1)).contiguous()
        if padded.requires_grad:  # the gradient of an overlapping view is slow
            return torch.stack([padded[w : w + self.size] for w in range(self.width)])
        n = values.shape[1]
        return padded.as_strided((self.width, self.size, n), (n, n, 1))

    def means(self, values: Tensor) -> Tensor:
        """[words, n] to [width, words, n]: the mean over each span's words."""
        weights = torch.ones(self.width, self.width, device=self.device).tril()
        weights = weights / weights.sum(1, keepdim=True)
        return (weights @ self.ends(values).flatten(1)).view(self.width, *values.shape)

    def gold(self, labels: Sequence[str] | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The cells (w, i) of the mentions of `labels`, and each one's index in `labels`.

        None takes every mention, with index 0.
        """
        index = {label: i for i, label in enumerate(labels or ())}
        cells = [
            (m.end - m.start - 1, offset + m.start, index.get(m.label, 0))
            for sentence, offset in zip(self.sentences, self.offsets.tolist(), strict=False)
            for m in sentence.mentions
            if m.end - m.start <= self.width and (labels is None or m.label in index)
        ]
        w, i, label = torch.tensor(cells, dtype=torch.long, device=self.device).view(-1, 3).T
        return w, i, label

    def coverage(self, labels: Sequence[str] | None = None) -> Tensor:
        """[width, words, labels]: the chance that a mention in this cell would have been marked.

        It is 1 on top of a marked mention, where any other span has the wrong extent.
        """
        columns: Sequence[str | None] = [None] if labels is None else labels
        chance = np.zeros((self.size, len(columns)), np.float32)
        flags = np.zeros((self.size, 2), np.float32)  # marked, unknown
        for sentence, offset in zip(self.sentences, self.offsets.tolist(), strict=False):
            checked = sentence.checked
            known = [label is None or checked is None or label in checked for label in columns]
            chance[offset : offset + len(sentence)] = np.multiply(known, sentence.coverage)
            flags[[offset + i for i in sentence.unknown], 1] = 1
            for m in sentence.mentions:
                if labels is None or m.label in labels:
                    flags[offset + m.start : offset + m.end, 0] = 1
        touches = self.means(torch.as_tensor(flags, device=self.device)) > 0
        unmarked = torch.as_tensor(chance, device=self.device) * ~touches[..., 1:]
        return torch.maximum(unmarked, touches[..., :1])

    def evidence(self, labels: Sequence[str]) -> Tensor:
        """[width, words, 1 + labels]: log P(what the gold shows | class). Class 0 is no entity."""
        unmarked = torch.log1p(-self.coverage(labels)).clamp(min=NEVER)
        evidence = nn.functional.pad(unmarked, (1, 0))
        w, i, label = self.gold(labels)
        evidence[w, i] = NEVER
        evidence[w, i, label + 1] = 0
        return evidence


def with_outside(logits: Tensor) -> Tensor:
    """Put the logit of "no entity", which is always 0, before the labels' logits."""
    return nn.functional.pad(logits, (1, 0))


def span_losses(logits: Tensor, evidence: Tensor) -> Tensor:
    """Cross-entropy a span, summed over the classes that the gold leaves open."""
    logits = with_outside(logits)
    return logits.logsumexp(-1) - (logits + evidence).logsumexp(-1)
