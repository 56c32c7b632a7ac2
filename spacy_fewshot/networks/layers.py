"""Small layers that the heads share."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

# The CPU's bfloat16 kernels are compiled for each new shape, so training rounds row counts up.
ROW_MULTIPLE = 32


@cache
def _cpu_has_bfloat16() -> bool:
    found = torch.cpu.get_capabilities()
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and bool(found.get("avx512_bf16") or found.get("amx_bf16"))


def placed(values: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """An array or list as a tensor on the device, without waiting for a GPU's queue to empty."""
    return torch.as_tensor(values, dtype=dtype).to(device, non_blocking=True)


def mixed_precision(device: torch.device) -> torch.autocast:
    """Half precision on a GPU, and for training on a CPU that has bfloat16 instructions."""
    if device.type != "cuda":
        return torch.autocast("cpu", enabled=torch.is_grad_enabled() and _cpu_has_bfloat16())
    if torch.is_grad_enabled():  # bfloat16 needs no loss scaling
        native = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if native else None, enabled=native)
    return torch.autocast("cuda", torch.float16)


class WordMap(nn.Sequential):
    """Layers that run on every word: they compute in mixed precision and return float32."""

    def forward(self, words: Tensor) -> Tensor:
        rows = words.shape[-2]
        if torch.is_grad_enabled():
            words = nn.functional.pad(words, (0, 0, 0, -rows % ROW_MULTIPLE))
        with mixed_precision(words.device):
            return super().forward(words)[..., :rows, :].float()


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class ResidualMLP(nn.Module):
    """Starts as the identity, so training begins from the encoder's own geometry."""

    def __init__(self, size: int) -> None:
        super().__init__()
        hidden = size * 2 // 3
        self.change = WordMap(nn.Linear(size, hidden), nn.GELU(), zero_linear(hidden, size))

    def start_centred(self, vectors: Tensor) -> None:
        self.change.get_parameter("2.bias").data.copy_(-vectors.mean(0))

    def forward(self, vectors: Tensor) -> Tensor:
        return vectors + self.change(vectors)


def group_means(vectors: Tensor, groups: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean vector [count, size] and the number of members [count] of each group."""
    members = nn.functional.one_hot(groups, count).T.to(vectors.dtype)
    sizes = members.sum(1)
    return members @ vectors / sizes.clamp(min=1)[:, None], sizes
