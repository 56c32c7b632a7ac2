"""Attention over sequences laid end to end, registered with transformers.

Without padding, a sequence's result does not depend on its batch, and no time is spent on pads.
"""

from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

NAME = "spacy_fewshot_unpadded"
# Encoders with learned absolute positions, which only need `position_ids` to be told apart.
MODEL_TYPES = frozenset({"bert", "roberta", "xlm-roberta", "electra"})


def available(model_type: str, device: torch.device) -> bool:
    if device.type == "cuda":  # flash attention needs Ampere or later
        return model_type in MODEL_TYPES and torch.cuda.get_device_capability(device) >= (8, 0)
    return model_type in MODEL_TYPES and device.type == "cpu"


def arguments(lengths: np.ndarray, device: torch.device) -> dict[str, Any]:
    """What `attend` needs to tell sequences of these lengths apart."""
    if device.type == "cuda":
        bounds = torch.as_tensor(np.append(0, lengths.cumsum()), dtype=torch.int32, device=device)
        return {"bounds": bounds, "longest": int(lengths.max())}
    return {"runs": [(length, len(list(run))) for length, run in groupby(lengths.tolist())]}


def attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Any, **options: Any
) -> tuple[Tensor, None]:
    """Inputs are [1, heads, pieces, size]."""
    inputs = [x.squeeze(0).transpose(0, 1) for x in (query, key, value)]
    return (_on_gpu if query.is_cuda else _on_cpu)(inputs, **options)[None], None


def _on_gpu(
    inputs: list[Tensor], *, bounds: Tensor, longest: int, scaling: float | None = None, **_: Any
) -> Any:
    """This kernel has no dropout on the attention weights."""
    from torch.nn.attention.varlen import varlen_attn

    query, key, value = inputs
    return varlen_attn(query, key, value, bounds, bounds, longest, longest, scale=scaling)


def _on_cpu(
    inputs: list[Tensor],
    *,
    runs: list[tuple[int, int]],
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> Tensor:
    """`runs` is (length, count) of equal-length sequences."""
    heads, size = inputs[0].shape[1:]
    sizes = [length * count for length, count in runs]
    # On short sequences the CPU's attention kernel is several times faster in float32.
    by_run = (x.float().split(sizes) for x in inputs)
    outputs = []
    with torch.autocast("cpu", enabled=False):
        for (length, count), *parts in zip(runs, *by_run, strict=True):
            q, k, v = (x.view(count, length, heads, size).transpose(1, 2) for x in parts)
            mixed = nn.functional.scaled_dot_product_attention(
                q, k, v, dropout_p=dropout, scale=scaling
            )
            outputs.append(mixed.transpose(1, 2).reshape(count * length, heads, size))
    return torch.cat(outputs)
