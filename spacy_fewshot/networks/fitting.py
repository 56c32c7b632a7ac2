"""Fitting prototypes to the examples, with the encoder frozen: a softmax regression.

Every tensor may have a first dimension of episodes, each of which is fitted on its own.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from .joint import SpanFeatures
from .spans import NEVER, span_losses, with_outside


class SpanSample(NamedTuple):
    vectors: Tensor  # [spans, span size]
    evidence: Tensor  # [spans, 1 + labels]
    weights: Tensor  # [spans]


def hardest_spans(
    features: SpanFeatures, prototypes: Tensor, evidence: Tensor, shown: Tensor, count: int
) -> SpanSample:
    """Of the `shown` spans: every mention, and the `count` that `prototypes` get most wrong."""
    episodes, grid = prototypes.shape[:-2], features.grid
    with torch.no_grad():
        logits = features.logits(prototypes).masked_fill(evidence[..., 1:] == 0, -torch.inf)
        difficulty = logits.amax(-1).masked_fill(evidence[..., 0] == NEVER, torch.inf)
        cells = torch.arange(difficulty.numel(), device=grid.device).view_as(difficulty)
        difficulty, cells = (
            values.unflatten(1, (*episodes, -1)).movedim(0, -2).flatten(-2)
            for values in (difficulty.masked_fill(~shown, -torch.inf), cells)
        )
        mentions, usable = ((difficulty == torch.inf).sum(-1), (difficulty > -torch.inf).sum(-1))
        hardest = difficulty.topk(int(usable.minimum(mentions + count).max()))
        weights = hardest.values > -torch.inf
        cells = cells.gather(-1, hardest.indices) * weights
        w, i = cells // grid.size, cells % grid.size
    vectors = features.vectors(w.flatten(), i.flatten()).unflatten(0, w.shape)
    return SpanSample(vectors, evidence[w, i], weights.to(vectors.dtype))


def _gradient(logits: Tensor, sample: SpanSample) -> Tensor:
    logits = with_outside(logits)
    errors = logits.softmax(-1) - (logits + sample.evidence).softmax(-1)
    return errors[..., 1:] * sample.weights[..., None]


@torch.no_grad()
def _solve(inputs: Tensor, start: Tensor, sample: SpanSample, steps: int) -> Tensor:
    move = inputs.new_zeros(*inputs.shape[:-2], inputs.shape[-1], start.shape[-1])
    optimizer = torch.optim.LBFGS(
        [move], max_iter=steps, history_size=8, tolerance_change=1e-4, line_search_fn="strong_wolfe"
    )

    @torch.no_grad()
    def objective() -> Tensor:
        logits = start + inputs @ move
        move.grad = inputs.mT @ _gradient(logits, sample) + move
        loss = (span_losses(logits, sample.evidence) * sample.weights).sum()
        return loss + move.square().sum() / 2

    optimizer.step(objective)
    move.grad = None
    return move


def fit(prototypes: Tensor, sample: SpanSample, reach: Tensor, steps: int) -> Tensor:
    """The most probable prototypes, under a Gaussian prior of deviation `reach` around these.

    Gradients pass through the solution by the implicit function theorem, with one Hessian block a
    label, so pretraining learns features and a reach that fit well from few examples.
    """
    inputs, start = sample.vectors * reach, sample.vectors @ prototypes.mT
    move = _solve(inputs, start, sample, steps)
    if start.requires_grad:
        logits = start + inputs @ move
        residual = _gradient(logits, sample).mT @ inputs  # [labels, span size]
        residual, fixed = residual - residual.detach(), inputs.detach()
        with torch.no_grad():
            p = with_outside(logits).softmax(-1)[..., 1:]
            root = (p * (1 - p) * sample.weights[..., None]).sqrt().mT[..., None]
            kernel = root * (fixed @ fixed.mT).unsqueeze(-3) * root.mT  # [labels, spans, spans]
            kernel.diagonal(dim1=-2, dim2=-1).add_(1)
            factor = torch.linalg.cholesky(kernel)
        # Woodbury's identity inverts the Hessian in the smaller space of spans.
        dual = root * (residual @ fixed.mT)[..., None]
        dual = torch.linalg.solve_triangular(factor, dual, upper=False)
        dual = root * torch.linalg.solve_triangular(factor.mT, dual, upper=True)
        move = move - (residual - dual.squeeze(-1) @ fixed).mT
    return prototypes + move.mT * reach
