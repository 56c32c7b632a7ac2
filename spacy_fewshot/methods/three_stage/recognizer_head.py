"""The span recognizer of Ji and Kong (2024), sections 4.1 to 4.3.

Departures:
- Only the band of the boundary matrix up to a greatest width is scored, so that cost is linear in
  the length of a text.
- q and k have `boundary_size` dimensions, and the W_v of equation 2 gives a scalar.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ...networks.layers import WordMap, placed
from ...networks.spans import NEVER, SpanGrid
from ...networks.targets import Targets


class RecognizerHead(nn.Module):
    def __init__(self, size: int, boundary_size: int) -> None:
        super().__init__()
        self.boundary_size = boundary_size
        self.project = WordMap(nn.Linear(size, 2 * boundary_size + 1))

    def forward(self, words: Tensor, grid: SpanGrid) -> Tensor:
        """Equations 1 and 2: [words, size] to the score s(i, j) of each cell [width, words]."""
        query, key, unary = self.project(words).split([self.boundary_size] * 2 + [1], dim=1)
        return (query * grid.ends(key)).sum(-1) + (unary + grid.ends(unary)).squeeze(-1)


def _pairwise_losses(scores: Tensor, log_yes: Tensor, log_no: Tensor, grid: SpanGrid) -> Tensor:
    """log(1 + Σ yes·e^-s) + log(1 + Σ no·e^s) for each sentence."""
    terms = torch.stack([log_yes - scores, log_no + scores], -1)
    by_word = terms.masked_fill(~grid.valid[..., None], NEVER).logsumexp(0)
    owners = placed(np.arange(len(grid.lengths)).repeat(grid.lengths), grid.device)
    # Each sum is taken relative to its largest term, so that it cannot overflow.
    largest = by_word.new_zeros(len(grid.lengths), 2)
    largest.scatter_reduce_(0, owners[:, None].expand(-1, 2), by_word.detach(), "amax")
    sums = (-largest).exp().index_add(0, owners, (by_word - largest[owners]).exp())
    return (largest + sums.log()).sum(-1)


def hard_losses(
    scores: Tensor, grid: SpanGrid, gold: Targets, unknown_share: float = 0.0
) -> Tensor:
    """Equation 3. An unmarked span is a negative only where labelling is complete.

    If a share u of all mentions is unmarked, a negative counts with its odds of being a marked
    mention, (1 - u)·e^s / (1 + u·e^s), in place of e^s. These are bounded, so a span that the
    model is sure of is hardly pushed down. One that overlaps a marked mention still counts in full.
    """
    w, i, _ = gold.mentions(grid)
    log_yes = torch.full_like(scores, NEVER)
    log_yes[w, i] = 0
    log_no = torch.where(gold.coverage(grid).squeeze(-1) == 1, 0.0, NEVER)
    log_no[w, i] = NEVER
    if unknown_share:
        marked = gold._replace(chance=gold.chance * (1 - unknown_share)).coverage(grid).squeeze(-1)
        discount = marked.log() - nn.functional.softplus(scores + (1 - marked).log())
        log_no = log_no + discount.clamp(min=NEVER)
    return _pairwise_losses(scores, log_yes, log_no, grid)


def soft_losses(scores: Tensor, teacher_scores: Tensor, grid: SpanGrid) -> Tensor:
    """Equations 4 and 5. They are least where `scores` are half of `teacher_scores`."""
    log_sigmoid = nn.functional.logsigmoid
    return _pairwise_losses(scores, log_sigmoid(teacher_scores), log_sigmoid(-teacher_scores), grid)
