"""Attention over sequences laid end to end, registered with transformers.

Without padding, a sequence's result does not depend on its batch, and no time is spent on pads.
"""

from typing import Any

import torch
from torch import Tensor, nn

NAME = "spacy_fewshot_unpadded"
# Encoders with learned absolute positions, which only need `position_ids` to be told apart.
MODEL_TYPES = frozenset({"bert", "roberta", "xlm-roberta", "electra"})


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    *,
    runs: list[tuple[int, int]],
    dropout: float = 0.0,
    scaling: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    """Inputs are [1, heads, pieces, size]; `runs` is (length, count) of equal-length sequences."""
    _, heads, _, size = query.shape  # type: ignore[assignment]
    sizes = [length * count for length, count in runs]
    # On short sequences the CPU's attention kernel is several times faster in float32.
    inputs = (x.squeeze(0).transpose(0, 1).float().split(sizes) for x in (query, key, value))
    outputs = []
    with torch.autocast("cpu", enabled=False):
        for (length, count), *parts in zip(runs, *inputs, strict=True):
            q, k, v = (x.view(count, length, heads, size).transpose(1, 2) for x in parts)
            mixed = nn.functional.scaled_dot_product_attention(
                q, k, v, dropout_p=dropout, scale=scaling
            )
            outputs.append(mixed.transpose(1, 2).reshape(count * length, heads, size))
    return torch.cat(outputs)[None], None
