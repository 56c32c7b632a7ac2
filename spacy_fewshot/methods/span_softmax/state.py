"""What span softmax has learnt, and the spans that it finds with that."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...data.types import Sentence
from ...networks.spans import SpanGrid, with_outside
from ..base import Prediction, State, by_sentence
from . import lexicon
from .calibration import length_effect

LEAST_SCORE = 0.01


@dataclass(frozen=True, eq=False)
class SpanSoftmaxState(State):
    prototypes: Tensor  # [labels, span size]
    # The longest span, in words.
    width: int
    # Hashes of known mentions with their labels [2, entries], and their bonuses [entries].
    lexicon: Tensor
    bonuses: Tensor
    scale: float = 1.0
    bias: float = 0.0
    length_bonus: float = 0.0

    def logits(self, sentences: Sequence[Sentence], width: int = 0) -> tuple[SpanGrid, Tensor]:
        """The sentences' grid, and its calibrated logits [width, words, labels]."""
        network, width = self.network, max(width, self.width)
        grid = network.grid(sentences, min(width, max(map(len, sentences))))
        features = network.span_features(network.encoder(sentences), grid)
        logits = features.logits(self.prototypes)
        lengths = torch.arange(1, grid.width + 1, device=grid.device)[:, None, None]
        logits += self.length_bonus * length_effect(lengths)
        lexicon.add_bonuses(logits, sentences, self.lexicon, self.bonuses)
        return grid, logits.mul_(self.scale).add_(self.bias)

    def find(self, sentences: Sequence[Sentence], threshold: float) -> list[list[Prediction]]:
        grid, logits = self.logits(sentences)
        threshold = max(threshold, LEAST_SCORE)
        # A label's probability is below the exponential of its logit, which rules out most spans.
        w, i = torch.nonzero((logits.amax(-1) >= math.log(threshold)) & grid.valid, as_tuple=True)
        scores = with_outside(logits[w, i]).softmax(-1)[:, 1:]
        cell, label = torch.nonzero(scores >= threshold, as_tuple=True)
        return by_sentence(grid, w[cell], i[cell], label, scores[cell, label])
