"""Finding and typing spans in one softmax, in place of the paper's hard gate and radius.

A span's vector is its place in Prompt-ProtoNet's specific space, some features of its extent, the
recognizer's boundary score, and a 1. Its logit for a label is a dot product with that label's
prototype. The large first part is a sum over words, so it is never built for every span.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ...networks.layers import WordMap, group_means, zero_linear
from ...networks.spans import SpanGrid

EXTENT_SIZE = 64
WIDTHS = 12
INTERIOR_SIZE = 16
BOUNDARY_SCALE = 0.25
# Pretraining rarely sees more mentions of a label than this.
MANY_MENTIONS = 8


class SpanFeatures(NamedTuple):
    grid: SpanGrid
    first: Tensor  # [words, size]: what a word adds to a span that starts there
    last: Tensor  # [words, size]
    inside: Tensor  # [words, size]: averaged over the span
    extent: Tensor  # [width, words, EXTENT_SIZE]
    boundary: Tensor  # [width, words]

    def logits(self, prototypes: Tensor) -> Tensor:
        """Prototypes [labels, span size] to logits [width, words, labels].

        With prototypes [episodes, labels, span size], each episode has an equal share of the words.
        """
        columns = prototypes.view(-1, *prototypes.shape[-2:]).mT
        typing, extent, boundary, bias = columns.split([self.first.shape[1], EXTENT_SIZE, 1, 1], 1)
        shares = (len(columns), self.grid.size // len(columns))
        first, last, inside = (
            values.unflatten(0, shares) @ typing for values in (self.first, self.last, self.inside)
        )
        logits = self.grid.means(inside.flatten(0, 1)) + self.grid.ends(last.flatten(0, 1))
        logits = logits.unflatten(1, shares) + (first + bias)
        logits = logits + self.extent.unflatten(1, shares) @ extent
        return logits.addcmul(self.boundary.unflatten(1, shares)[..., None], boundary).flatten(1, 2)

    def vectors(self, w: Tensor, i: Tensor) -> Tensor:
        """The vectors [spans, span size] of the cells [w, i]."""
        sizes = w + 1
        offsets = sizes.cumsum(0) - sizes
        words = (i - offsets).repeat_interleave(sizes)
        words = words + torch.arange(len(words), device=w.device)
        inside = nn.functional.embedding_bag(words, self.inside, offsets)
        typing = self.first[i] + self.last[i + w] + inside
        boundary = self.boundary[w, i, None]
        return torch.cat([typing, self.extent[w, i], boundary, torch.ones_like(boundary)], 1)


class Surroundings(nn.Module):
    """What raw text adds to a span: the words just outside it, and breaks inside it."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.outside = WordMap(zero_linear(size, 2 * (size + EXTENT_SIZE)))
        self.breaks = WordMap(nn.Linear(size, INTERIOR_SIZE))
        self.interior = zero_linear(INTERIOR_SIZE, EXTENT_SIZE)
        self.breaks.get_parameter("0.bias").data.fill_(-2)

    def forward(self, words: Tensor, grid: SpanGrid) -> tuple[Tensor, Tensor, Tensor]:
        """What a span's first and last word gain, and what its extent's features gain."""
        breaks = nn.functional.softplus(self.breaks(words))
        sizes = torch.arange(1, grid.width + 1, device=words.device)[:, None, None]
        # A mean would dilute one break in a long span, so this is the chance of any at all.
        any_break = 1 - (breaks - grid.means(breaks) * sizes).exp()
        return *grid.neighbours(*self.outside(words).chunk(2, dim=1)), self.interior(any_break)


class SpanSoftmaxHead(nn.Module):
    def __init__(self, size: int, raw_text: bool) -> None:
        super().__init__()
        self.size = size
        span_size = size + EXTENT_SIZE + 2
        self.edges = WordMap(zero_linear(size, 2 * size))
        self.extent = WordMap(nn.Linear(size, 3 * EXTENT_SIZE))
        self.widths = nn.Parameter(torch.zeros(WIDTHS, 1, EXTENT_SIZE))
        self.surroundings = Surroundings(size) if raw_text else None
        self.from_name = zero_linear(size, span_size)
        self.mixer = nn.Sequential(
            nn.Linear(size + span_size + 2, size // 2),
            nn.GELU(),
            zero_linear(size // 2, span_size + 2),
        )
        # How far the fit may move a prototype along each feature, as a logarithm.
        self.log_reach = nn.Parameter(torch.full((span_size,), -1.6))
        with torch.no_grad():
            self.from_name.weight[:size] = 0.15 * torch.eye(size)
            self.from_name.bias[-2:] = torch.tensor([3.0, -3.0])
            self.log_reach[-2:] = -0.7

    def forward(
        self, words: Tensor, specific: Tensor, boundary: Tensor, grid: SpanGrid
    ) -> SpanFeatures:
        first, last = self.edges(words).chunk(2, dim=1)
        opens, closes, holds = self.extent(words).chunk(3, dim=1)
        widths = torch.arange(grid.width, device=words.device).clamp(max=WIDTHS - 1)
        extent = grid.means(holds).add_(self.widths[widths])
        if self.surroundings is not None:
            before, after, interior = self.surroundings(words, grid)
            first, opens = first + before[:, : self.size], opens + before[:, self.size :]
            last, closes = last + after[:, : self.size], closes + after[:, self.size :]
            extent.add_(interior)
        extent = nn.functional.gelu(extent.add_(opens).add_(grid.ends(closes)))
        return SpanFeatures(grid, first, last, specific, extent, boundary * BOUNDARY_SCALE)

    def prototypes(self, names: Tensor, mentions: Tensor, labels: Tensor) -> Tensor:
        """Blend each name [labels, size] with the mean of its mentions [mentions, span size]."""
        means, counts = group_means(mentions, labels, len(names))
        typing = means[:, : self.size]
        agreement = nn.functional.cosine_similarity(names, typing)
        facts = torch.stack([counts.clamp(max=MANY_MENTIONS).log1p(), 4 * agreement], 1)
        mixed = 0.2 * self.mixer(torch.cat([names, means, facts], 1))
        name_gate, mean_gate, shift = mixed[:, :1], mixed[:, 1:2], mixed[:, 2:]
        # A negative squared distance to the mean, less the part that all labels share.
        pull = nn.functional.pad(typing, (0, EXTENT_SIZE + 1))
        pull = torch.cat([pull, -0.5 * typing.square().sum(1, keepdim=True)], 1)
        named = self.from_name(names)
        change = name_gate * named + 0.1 * (1 + mean_gate) * pull + shift
        return named + (counts > 0)[:, None] * change
