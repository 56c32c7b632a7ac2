"""The fast path on a CPU: the same modules, with their linear layers in 8-bit integers.

Each token has its own scale and integer products are exact, so a text's result does not depend
on what shares its batch.
"""

from functools import cache

import torch
from torch import Tensor, nn

from .layers import WordMap


@cache
def available() -> bool:
    """torch's integer product is fast only with these instructions. Other CPUs use float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni"))


def _quantise_rows(matrix: Tensor) -> tuple[Tensor, Tensor]:
    scales = matrix.abs().amax(1, keepdim=True).clamp_(min=1e-12).div_(127)
    return (matrix / scales).round_().to(torch.int8), scales


class Int8Linear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, scales = _quantise_rows(linear.weight.detach())
        self.weight, self.scales = weight.T, scales.T
        self.bias = torch.zeros(()) if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor) -> Tensor:
        rows, scales = _quantise_rows(inputs.flatten(0, -2))
        outputs = torch._int_mm(rows, self.weight).float().mul_(scales)
        torch.addcmul(self.bias, outputs, self.scales, out=outputs)
        return outputs.view(*inputs.shape[:-1], outputs.shape[1])


def quantise(network: nn.Module, transformer: nn.Module) -> None:
    """Swap the linear layers that run on every word, in place."""
    word_maps = [module for module in network.modules() if isinstance(module, WordMap)]
    for parent in [*transformer.modules(), *word_maps] if available() else ():
        for name, child in parent.named_children():
            if isinstance(child, nn.Linear):
                setattr(parent, name, Int8Linear(child))
