"""Fitting prototypes to the examples, with the encoder frozen: a softmax regression.

Every tensor may have a first dimension of episodes, each of which is fitted on its own.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...networks.spans import NEVER, span_losses
from .head import SpanFeatures

TINY = 1e-12


class SpanSample(NamedTuple):
    vectors: Tensor  # [spans, span size]
    evidence: Tensor  # [spans, 1 + labels]
    weights: Tensor  # [spans]: 1, or 0 for a filler

    def loss(self, prototypes: Tensor) -> float:
        """For each mention."""
        losses = span_losses(self.vectors @ prototypes.mT, self.evidence) * self.weights
        return float(losses.sum() / (self.evidence[..., 0] == NEVER).sum().clamp(min=1))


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


def _errors(logits: Tensor, evidence: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """[labels, spans]: each label's probability, and the gradient of the loss in its logit."""
    logits = nn.functional.pad(logits, (0, 0, 1, 0))  # outside's logit is 0
    p = logits.softmax(-2)
    errors = p - (logits + evidence).softmax(-2)
    return p[..., 1:, :], errors[..., 1:, :] * weights


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum((-2, -1), keepdim=True)


@torch.no_grad()
def _solve(inputs: Tensor, logits: Tensor, evidence: Tensor, weights: Tensor, steps: int) -> Tensor:
    """Conjugate gradients. With no line search to wait for, a GPU runs all episodes at once.

    Each step is Newton's along its direction, damped because the curvature of a softmax can grow
    exponentially with the change in its logits.
    """
    move = direction = previous = torch.zeros_like(logits @ inputs)
    for _ in range(steps):
        p, errors = _errors(logits, evidence, weights)
        gradient = errors @ inputs + move
        kept = _dot(gradient, gradient - previous) / (_dot(previous, previous) + TINY)
        direction, previous = kept.clamp(min=0) * direction - gradient, gradient
        change = (direction @ inputs.mT) * weights
        expected = p * change
        mean = expected.sum(-2, keepdim=True)
        curvature = _dot(expected, change) - _dot(mean, mean) + _dot(direction, direction)
        step = -_dot(gradient, direction) / (curvature + TINY)
        growth = (step * change).abs().amax((-2, -1), keepdim=True) + TINY
        step = step * growth.log1p() / growth
        move, logits = move.addcmul(step, direction), logits.addcmul(step, change)
    return move


def fit(prototypes: Tensor, sample: SpanSample, reach: Tensor, steps: int) -> Tensor:
    """The most probable prototypes, under a Gaussian prior of deviation `reach` around these.

    Gradients pass through the solution by the implicit function theorem, with one Hessian block a
    label, so pretraining learns features and a reach that fit well from few examples.
    """
    if not sample.weights.numel():
        return prototypes
    # Spans go last: with a few labels there, products and softmaxes take several times as long.
    evidence, weights = sample.evidence.mT.contiguous(), sample.weights.unsqueeze(-2)
    inputs, start = sample.vectors * reach, prototypes @ sample.vectors.mT
    move = _solve(inputs, start, evidence, weights, steps)
    if start.requires_grad:
        p, errors = _errors(start + move @ inputs.mT, evidence, weights)
        residual = errors @ inputs  # [labels, span size]
        residual, fixed = residual - residual.detach(), inputs.detach()
        with torch.no_grad():
            root = (p * (1 - p) * weights).sqrt()[..., None]
            kernel = root * (fixed @ fixed.mT).unsqueeze(-3) * root.mT  # [labels, spans, spans]
            kernel.diagonal(dim1=-2, dim2=-1).add_(1)
            factor = torch.linalg.cholesky_ex(kernel).L
        # Woodbury's identity inverts the Hessian in the smaller space of spans.
        dual = root * (residual @ fixed.mT)[..., None]
        dual = torch.linalg.solve_triangular(factor, dual, upper=False)
        dual = root * torch.linalg.solve_triangular(factor.mT, dual, upper=True)
        move = move - (residual - dual.squeeze(-1) @ fixed)
    return prototypes + move * reach
