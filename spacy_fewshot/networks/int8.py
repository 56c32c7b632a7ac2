"""The one quantiser, and the fast path on a CPU: linear layers in 8-bit integers.

Each token has its own scale and integer products are exact, so a text's result does not depend
on what shares its batch.
"""

from collections.abc import Callable, Sequence
from functools import cache
from weakref import WeakValueDictionary

import torch
from torch import Tensor, nn

from .bert import SelfAttention
from .compact import Compact, rows_of
from .layers import WordMap

# Rows of bytes, each an integer plus 128, to their float32 product with a layer's weights.
Product = Callable[[Tensor], Tensor]
# Tensors, since turning a number into one takes as long as a short text's arithmetic.
LARGEST, LEAST_SCALE = torch.tensor(127.0), torch.tensor(2.0**-100)
OFFSET = torch.tensor(128, dtype=torch.uint8)
# Weights are prepared this many at a time. Whole matrices leave 100 MB of holes in the heap.
BLOCK = 2**16


def quantise(matrix: Tensor, scales: Tensor) -> Tensor:
    """The integers which, times their row's scale, are nearest to the matrix."""
    return (matrix / scales).round_().to(torch.int8)


def row_scales(matrix: Tensor) -> Tensor:
    """[rows, 1]: the scales that take each row's largest number to 127."""
    return matrix.abs().amax(1, keepdim=True).div_(LARGEST).clamp_min_(LEAST_SCALE)


@cache
def available() -> bool:
    """Other processors use float32: torch's builds for Apple's have no oneDNN."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


def _onednn_product(weight: Tensor, scales: Tensor) -> Product:
    packed = torch.ops.onednn.qlinear_prepack(weight, None)
    zeros = torch.zeros(len(weight), dtype=torch.long)
    # Taking the 128 away as a bias is quicker than oneDNN's own zero point.
    bias = torch.cat([x.sum(1, dtype=torch.int32) for x in weight.split(64)]) * (-128 * scales)
    linear = torch.ops.onednn.qlinear_pointwise.default
    return lambda rows: linear(
        rows, 1.0, 0, packed, scales, zeros, bias, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def _overflows() -> bool:
    """Without VNNI, the kernels add each two neighbouring products in 16 bits."""
    product = _onednn_product(torch.full((64, 64), 127, dtype=torch.int8), torch.ones(64))
    return bool((product(torch.full((32, 64), 255, dtype=torch.uint8)) != 64 * 127 * 127).any())


def _quantise_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    scales = row_scales(weight)
    if _overflows():  # it cannot if each two neighbours add up to 128 at most
        scales = torch.maximum(scales, row_scales(weight[:, :-1:2] + weight[:, 1::2]))
    return quantise(weight, scales), scales.flatten()


def _product(linears: Sequence[nn.Linear]) -> Product:
    blocks = [
        _quantise_weights(rows_of(linear.weight, slice(first, first + step)))
        for linear in linears
        for step in [max(BLOCK // linear.in_features, 1)]
        for first in range(0, linear.out_features, step)
    ]
    return _onednn_product(*map(torch.cat, zip(*blocks, strict=True)))


# Read-only weights are prepared once for all the networks that hold them.
_prepared: WeakValueDictionary[tuple[int, ...], Int8Linear] = WeakValueDictionary()


class Int8Linear(nn.Module):
    """Linear layers that read one input, with their outputs side by side."""

    @torch.no_grad()
    def __init__(self, *linears: nn.Linear) -> None:
        super().__init__()
        self.linears = linears
        biases = [torch.zeros(x.out_features) if x.bias is None else x.bias for x in linears]
        self.bias = torch.cat([*biases])
        key = tuple(id(x.weight.numbers) for x in linears if isinstance(x.weight, Compact))
        twin = _prepared.get(key) if len(key) == len(linears) else None
        self.product: Product = twin.product if twin else _product(linears)
        if len(key) == len(linears):
            _prepared[key] = self

    def __reduce__(self) -> tuple[type, tuple[nn.Linear, ...]]:
        return Int8Linear, self.linears  # packed weights can be neither copied nor pickled

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.numel():
            return inputs.new_zeros(*inputs.shape[:-1], len(self.bias))
        rows = inputs.flatten(0, -2)
        scales = row_scales(rows)
        outputs = self.product(quantise(rows, scales).view(torch.uint8).bitwise_xor_(OFFSET))
        torch.addcmul(self.bias, outputs, scales, out=outputs)
        return outputs if inputs.ndim == 2 else outputs.unflatten(0, inputs.shape[:-1])


def use_int8(network: nn.Module, transformer: nn.Module) -> None:
    """Swap the linear layers that run on every word, in place."""
    word_maps = [module for module in network.modules() if isinstance(module, WordMap)]
    for parent in [*transformer.modules(), *word_maps]:
        if isinstance(parent, SelfAttention):
            parent.joined = Int8Linear(parent.query, parent.key, parent.value)
            del parent.query, parent.key, parent.value
            continue
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
