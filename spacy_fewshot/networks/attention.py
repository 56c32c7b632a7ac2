"""Attention over sequences laid end to end.

Without padding, a sequence's result does not depend on its batch, and no time is spent on pads.
"""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

# Queries, keys and values [pieces, heads, size] and a dropout rate, to [pieces, heads, size].
Attend = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def over(lengths: np.ndarray, device: torch.device) -> Attend:
    """Attention that stays within each of the sequences of these lengths."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0):  # Ampere
        bounds = torch.as_tensor(np.append(0, lengths.cumsum()), dtype=torch.int32, device=device)
        return partial(_flash, bounds, int(lengths.max()))
    return partial(_by_runs, [(n, len(list(run))) for n, run in groupby(lengths.tolist())])


def _flash(
    bounds: Tensor, longest: int, query: Tensor, key: Tensor, value: Tensor, dropout: float
) -> Any:
    """This kernel has no dropout on the attention weights."""
    from torch.nn.attention.varlen import varlen_attn

    return varlen_attn(query, key, value, bounds, bounds, longest, longest)


def _by_runs(
    runs: list[tuple[int, int]], query: Tensor, key: Tensor, value: Tensor, dropout: float
) -> Tensor:
    """`runs` is (length, count) of equal-length sequences."""
    heads, size = query.shape[1:]
    sizes = [length * count for length, count in runs]
    # On short sequences the CPU's attention kernel is several times faster in float32.
    by_run = (x.float().split(sizes) for x in (query, key, value))
    outputs = []
    with torch.autocast("cpu", enabled=False):
        for (length, count), *parts in zip(runs, *by_run, strict=True):
            q, k, v = (x.view(count, length, heads, size).transpose(1, 2) for x in parts)
            mixed = nn.functional.scaled_dot_product_attention(q, k, v, dropout_p=dropout)
            outputs.append(mixed.transpose(1, 2).reshape(count * length, heads, size))
    return torch.cat(outputs)
