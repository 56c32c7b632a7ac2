"""Weights that stay in memory as they were stored, in one or two bytes a number."""

from contextlib import nullcontext
from types import EllipsisType
from typing import Any

import torch
from torch import Tensor, nn


class Compact(Tensor):
    """A read-only float32 matrix, held as `numbers` times each row's `scales`, if it has any.

    An operation expands it for as long as it runs. A deep copy is an ordinary tensor. The first
    such operation costs torch half a second of imports, so serving calls `expanded` instead.
    """

    numbers: Tensor
    scales: Tensor | None
    __torch_function__: Any = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls: Any, numbers: Tensor, scales: Tensor | None) -> Any:
        return Tensor._make_wrapper_subclass(cls, numbers.shape, dtype=torch.float32)

    def __init__(self, numbers: Tensor, scales: Tensor | None) -> None:
        self.numbers, self.scales = numbers, scales

    def rows(self, index: Tensor | slice | EllipsisType = ...) -> Tensor:
        values = self.numbers[index].float()
        return values if self.scales is None else values.mul_(self.scales[index])

    def detach(self) -> Compact:
        return Compact(self.numbers, self.scales)

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        """`Module.to` sets this, and the parameter then becomes an ordinary one."""
        if value is not self:
            torch.utils.swap_tensors(self, nn.Parameter(expanded(value), self.requires_grad))

    def __deepcopy__(self, memo: dict) -> Tensor:
        plain = expanded(self)
        return nn.Parameter(plain, self.requires_grad) if isinstance(self, nn.Parameter) else plain

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        first = args[0]
        if func._schema.is_mutable and _holds_compact(first):
            raise RuntimeError("A checkpoint's weights are shared. Change a `trainable_copy`.")
        # A view has to be of its base's kind, whatever the caller's mode.
        with torch.inference_mode(first.is_inference()) if func.is_view else nullcontext():
            if func is torch.ops.aten.detach.default:
                return first.detach()
            return func(*expanded(args), **(kwargs or {}))


def _holds_compact(value: Any) -> bool:
    return any(isinstance(x, Compact) for x in (value if isinstance(value, list) else [value]))


def rows_of(matrix: Tensor, index: Tensor | slice) -> Tensor:
    return matrix.rows(index) if isinstance(matrix, Compact) else matrix[index]


def expanded(value: Any) -> Any:
    """A value, or a list of values, with ordinary tensors in place of the compact ones."""
    if isinstance(value, list | tuple):
        return [expanded(item) for item in value]
    return value.rows() if isinstance(value, Compact) else value
