"""Tensors as safetensors bytes, each in the smallest type that loses nothing of it."""

from collections.abc import Mapping

import safetensors.torch
import torch
from torch import Tensor

# A matrix of 8-bit integers has a scale for each row, under its name with this ending.
SCALES = ":scales"


def _to_int8(matrix: Tensor) -> tuple[Tensor, Tensor]:
    scales = (matrix.abs().amax(1, keepdim=True) / 127).clamp(min=2**-100)
    # With its last byte cleared, a scale times an integer is exact, so rounding again is a no-op.
    scales = (scales.view(torch.int32) & ~0xFF).view(torch.float32)
    return (matrix / scales).round().to(torch.int8), scales


def round_to_int8(matrix: Tensor) -> Tensor:
    """The nearest float32 matrix that `pack_tensors` stores in a byte a number."""
    integers, scales = _to_int8(matrix)
    return integers * scales


def _smallest(name: str, tensor: Tensor) -> dict[str, Tensor]:
    if tensor.dtype != torch.float32:
        return {name: tensor}
    if tensor.ndim == 2 and tensor.shape[1] > 8:
        integers, scales = _to_int8(tensor)
        if torch.equal(integers * scales, tensor):
            return {name: integers, name + SCALES: scales}
    return {name: tensor.half() if torch.equal(tensor.half().float(), tensor) else tensor}


def pack_tensors(tensors: Mapping[str, Tensor]) -> bytes:
    stored: dict[str, Tensor] = {}
    for name, tensor in tensors.items():
        stored |= _smallest(name, tensor.detach().cpu().contiguous())
    return safetensors.torch.save(stored)


def unpack_tensors(data: bytes) -> dict[str, Tensor]:
    stored = safetensors.torch.load(data)
    for name in [name for name in stored if name + SCALES in stored]:
        stored[name] = stored[name] * stored.pop(name + SCALES)
    return {name: t.float() if t.is_floating_point() else t for name, t in stored.items()}
