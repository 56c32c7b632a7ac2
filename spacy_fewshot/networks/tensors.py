"""Tensors as safetensors bytes, each in the smallest type that loses nothing of it."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

from .compact import Compact
from .int8 import quantise, row_scales

# A matrix of 8-bit integers has a scale for each row, under its name with this ending.
SCALES = ":scales"


def _to_int8(matrix: Tensor) -> tuple[Tensor, Tensor]:
    # With its last byte cleared, a scale times an integer is exact, so rounding again is a no-op.
    scales = (row_scales(matrix).view(torch.int32) & ~0xFF).view(torch.float32)
    return quantise(matrix, scales), scales


@torch.no_grad()
def round_to_int8(matrix: Tensor) -> Tensor:
    """The nearest float32 matrix that `pack_tensors` stores in a byte a number."""
    integers, scales = _to_int8(matrix)
    return integers * scales


def _smallest(name: str, tensor: Tensor) -> dict[str, Tensor]:
    if isinstance(tensor, Compact):
        scales = {} if tensor.scales is None else {name + SCALES: tensor.scales}
        return {name: tensor.numbers, **scales}
    tensor = tensor.detach().cpu().contiguous()
    if tensor.dtype != torch.float32:
        return {name: tensor}
    if tensor.ndim == 2 and tensor.shape[1] > 8:
        integers, steps = _to_int8(tensor)
        if torch.equal(integers * steps, tensor):
            return {name: integers, name + SCALES: steps}
    return {name: tensor.half() if torch.equal(tensor.half().float(), tensor) else tensor}


def pack_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    stored: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        stored |= _smallest(name, tensor)
    return safetensors.torch.save(stored)


def unpack_tensors(data: bytes) -> dict[str, Tensor]:
    """Floats come back as float32. Layers' weight matrices that were stored smaller stay so."""
    stored = safetensors.torch.load(data)
    for name in [name for name in stored if not name.endswith(SCALES)]:
        tensor, scales = stored[name], stored.pop(name + SCALES, None)
        if tensor.dtype == torch.float16 and tensor.ndim != 2:
            stored[name] = tensor.float()
        elif scales is not None or tensor.dtype == torch.float16:
            is_weights = name.endswith(".weight") and tensor.ndim == 2
            compact = Compact(tensor, scales)
            stored[name] = compact if is_weights else compact.rows()
    return stored
