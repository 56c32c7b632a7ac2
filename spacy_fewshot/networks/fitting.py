"""Fitting prototypes to the examples, with the encoder frozen: a softmax regression."""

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
    features: SpanFeatures, prototypes: Tensor, evidence: Tensor, count: int
) -> SpanSample:
    """Every mention, then the spans that `prototypes` get most wrong, `count` of them at most."""
    with torch.no_grad():
        difficulty = features.logits(prototypes).amax(-1)
        difficulty[evidence[..., 0] == NEVER] = torch.inf
        difficulty[~features.grid.valid] = -torch.inf
        count = min(count + int((difficulty == torch.inf).sum()), int(features.grid.valid.sum()))
        cells = difficulty.flatten().topk(count).indices
        w, i = cells // features.grid.size, cells % features.grid.size
    return SpanSample(features.vectors(w, i), evidence[w, i], difficulty.new_ones(count))


def _gradient(logits: Tensor, sample: SpanSample) -> Tensor:
    logits = with_outside(logits)
    errors = logits.softmax(-1) - (logits + sample.evidence).softmax(-1)
    return errors[:, 1:] * sample.weights[:, None]


@torch.no_grad()
def _solve(inputs: Tensor, start: Tensor, sample: SpanSample, steps: int) -> Tensor:
    move = inputs.new_zeros(inputs.shape[1], start.shape[1])
    optimizer = torch.optim.LBFGS(
        [move], max_iter=steps, history_size=8, tolerance_change=1e-4, line_search_fn="strong_wolfe"
    )

    @torch.no_grad()
    def objective() -> Tensor:
        logits = start + inputs @ move
        move.grad = inputs.T @ _gradient(logits, sample) + move
        return span_losses(logits, sample.evidence) @ sample.weights + move.square().sum() / 2

    optimizer.step(objective)
    move.grad = None
    return move


def fit(prototypes: Tensor, sample: SpanSample, reach: Tensor, steps: int) -> Tensor:
    """The most probable prototypes, under a Gaussian prior of deviation `reach` around these.

    Gradients pass through the solution by the implicit function theorem, with one Hessian block a
    label, so pretraining learns features and a reach that fit well from few examples.
    """
    inputs, start = sample.vectors * reach, sample.vectors @ prototypes.T
    move = _solve(inputs, start, sample, steps)
    if start.requires_grad:
        logits = start + inputs @ move
        residual = (inputs.T @ _gradient(logits, sample)).T  # [labels, span size]
        residual = residual - residual.detach()
        with torch.no_grad():
            p = with_outside(logits).softmax(-1)[:, 1:]
            root = (p * (1 - p) * sample.weights[:, None]).sqrt().T[..., None]  # [labels, spans, 1]
            kernel = root * (inputs @ inputs.T) * root.mT + torch.eye(len(p), device=p.device)
            factor = torch.linalg.cholesky(kernel)
        # Woodbury's identity inverts the Hessian in the smaller space of spans.
        fixed = inputs.detach()
        dual = root * torch.cholesky_solve(root * (residual @ fixed.T)[..., None], factor)
        move = move - (residual - dual.squeeze(-1) @ fixed).T
    return prototypes + move.T * reach
