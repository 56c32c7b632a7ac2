"""Every span of some sentences, as a grid [width, first word], and the loss on each."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ..data.records import MAX_MENTION_WORDS
from ..data.types import Sentence
from .layers import placed

# The logarithm of zero, kept finite so that gradients stay numbers.
NEVER = -1e4
WIDEST = MAX_MENTION_WORDS


def widest(sentences: Sequence[Sentence], least: int) -> int:
    """A span width that holds every mention, and one half as long again."""
    longest = max((m.end - m.start for s in sentences for m in s.mentions), default=0)
    return min(max(least, longest + longest // 2), WIDEST)


class SpanGrid:
    """Cell [w, i] is the span of w + 1 words that starts at word i of the joined sentences."""

    def __init__(
        self, lengths: Sequence[int] | np.ndarray, width: int, device: torch.device
    ) -> None:
        self.lengths, self.width, self.device = lengths, width, device
        self.offsets = np.cumsum([0, *lengths])
        self.size = int(self.offsets[-1])
        self._left = np.repeat(self.offsets[1:], self.lengths) - np.arange(self.size)

    @cached_property
    def valid(self) -> Tensor:
        """[width, words]: the span stays inside its sentence."""
        return placed(np.arange(self.width)[:, None] < self._left, self.device)

    def ends(self, values: Tensor) -> Tensor:
        """[words, n] to a view [width, words, n] of the value at each span's last word."""
        padded = nn.functional.pad(values, (0, 0, 0, self.width - 1)).contiguous()
        if padded.requires_grad and padded.is_cpu:  # where an overlapping view's gradient is slow
            return torch.stack([padded[w : w + self.size] for w in range(self.width)])
        return padded.unfold(0, self.width, 1).permute(2, 0, 1)

    def neighbours(self, before: Tensor, after: Tensor) -> tuple[Tensor, Tensor]:
        """[words, n] each: the previous word's `before` and the next one's `after`, or zeros."""
        goes_on = placed(self._left > 1, self.device)[:, None]
        return (before * goes_on).roll(1, 0), after.roll(-1, 0) * goes_on

    def means(self, values: Tensor) -> Tensor:
        """[words, n] to [width, words, n]: the mean over each span's words."""
        weights = torch.ones(self.width, self.width, device=self.device).tril()
        weights = weights / weights.sum(1, keepdim=True)
        return (weights @ self.ends(values).flatten(1)).view(self.width, *values.shape)


def with_outside(logits: Tensor) -> Tensor:
    """Put the logit of "no entity", which is always 0, before the labels' logits."""
    return nn.functional.pad(logits, (1, 0))


def span_losses(logits: Tensor, evidence: Tensor) -> Tensor:
    """Cross-entropy a span, summed over the classes that the gold leaves open."""
    logits = with_outside(logits)
    return logits.logsumexp(-1) - (logits + evidence).logsumexp(-1)
