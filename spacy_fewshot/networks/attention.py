"""Attention over sequences laid end to end.

Without padding, a sequence's result does not depend on its batch, and no time is spent on pads.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
lazy from torch.nn.attention.varlen import varlen_attn

from .layers import placed

# Queries, keys and values [pieces, 3, heads, size] and a dropout rate, to [pieces, heads * size].
Attend = Callable[[Tensor, float], Tensor]


def over(lengths: np.ndarray, device: torch.device) -> Attend:
    """Attention that stays within each of the sequences of these lengths."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):  # Ampere
        bounds = placed(np.append(0, lengths.cumsum()), device, torch.int32)
        return partial(_flash, bounds, int(lengths.max()))
    return partial(_by_runs, [(n, len(list(run))) for n, run in groupby(lengths.tolist())])


def _flash(bounds: Tensor, longest: int, inputs: Tensor, dropout: float) -> Tensor:
    """This kernel has no dropout on the attention weights."""
    query, key, value = (x.contiguous() for x in inputs.unbind(1))
    mixed: Any = varlen_attn(query, key, value, bounds, bounds, longest, longest)
    return mixed.flatten(1)


def _by_runs(runs: list[tuple[int, int]], inputs: Tensor, dropout: float) -> Tensor:
    """`runs` is (length, count) of equal-length sequences.

    On a CPU, plain float32 products take half the time of torch's fused attention at our lengths.
    """
    heads, size = inputs.shape[2:]
    parts = inputs.float().split_with_sizes([length * count for length, count in runs])
    outputs, unused = [], parts[0].new_empty(())
    with torch.autocast("cpu", enabled=False) if inputs.dtype != torch.float32 else nullcontext():
        for (length, count), part in zip(runs, parts, strict=True):
            by_head = part.view(count, length, 3, heads, size).permute(2, 0, 3, 1, 4)
            query, key, value = by_head.flatten(1, 2).unbind()
            weights = torch.baddbmm(unused, query, key.mT, beta=0, alpha=size**-0.5).softmax(-1)
            mixed = torch.bmm(
                nn.functional.dropout(weights, dropout) if dropout else weights, value
            )
            by_piece = mixed.view(count, heads, length, size).transpose(1, 2)
            outputs.append(by_piece.reshape(count * length, heads * size))
    return torch.cat(outputs) if len(outputs) > 1 else outputs[0]
