"""The span recognizer of Ji and Kong (2024), sections 4.1 to 4.3.

Departure: only the band of the boundary matrix up to a greatest width is scored, so that cost is
linear in the length of a text.
"""

import torch
from torch import Tensor, nn

from .layers import WordMap
from .spans import NEVER, SpanGrid


class SpanRecognizer(nn.Module):
    def __init__(self, size: int, boundary_size: int) -> None:
        super().__init__()
        self.boundary_size = boundary_size
        self.project = WordMap(nn.Linear(size, 2 * boundary_size + 1))

    def forward(self, words: Tensor, grid: SpanGrid) -> Tensor:
        """Equations 1 and 2: [words, size] to the score s(i, j) of each cell [width, words]."""
        query, key, unary = self.project(words).split([self.boundary_size] * 2 + [1], dim=1)
        return (query * grid.ends(key)).sum(-1) + (unary + grid.ends(unary)).squeeze(-1)


def _pairwise_loss(scores: Tensor, log_yes: Tensor, log_no: Tensor, grid: SpanGrid) -> Tensor:
    """log(1 + Σ yes·e^-s) + log(1 + Σ no·e^s) for each sentence, averaged."""
    terms = torch.stack([log_yes - scores, log_no + scores], -1)
    by_word = terms.masked_fill(~grid.valid[..., None], NEVER).logsumexp(0)
    by_sentence = nn.utils.rnn.pad_sequence(list(by_word.split(grid.lengths)), padding_value=NEVER)
    return nn.functional.softplus(by_sentence.logsumexp(0)).sum(-1).mean()


def hard_loss(scores: Tensor, grid: SpanGrid) -> Tensor:
    """Equation 3. An unmarked span is a negative only where labelling is complete."""
    w, i, _ = grid.gold()
    log_yes = torch.full_like(scores, NEVER)
    log_yes[w, i] = 0
    log_no = torch.where(grid.coverage().squeeze(-1) == 1, 0.0, NEVER)
    log_no[w, i] = NEVER
    return _pairwise_loss(scores, log_yes, log_no, grid)


def soft_loss(scores: Tensor, teacher_scores: Tensor, grid: SpanGrid) -> Tensor:
    """Equations 4 and 5."""
    log_sigmoid = nn.functional.logsigmoid
    return _pairwise_loss(scores, log_sigmoid(teacher_scores), log_sigmoid(-teacher_scores), grid)
