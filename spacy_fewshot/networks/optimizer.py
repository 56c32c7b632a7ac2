"""The one optimiser set-up, for `Pipe.update`, tuning on examples and pretraining."""

from collections import defaultdict

import torch
from torch import nn


class Optimizer:
    """Fused AdamW with one clipped gradient norm, and no decay on biases and norms.

    New layers learn `head_speed` times as fast as the pretrained encoder.
    """

    def __init__(
        self, network: nn.Module, *, head_speed: float = 5.0, weight_decay: float = 0.01
    ) -> None:
        groups = defaultdict(list)
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                speed = 1.0 if "encoder.transformer." in name else head_speed
                groups[speed, weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
        self.parameters = [parameter for group in groups.values() for parameter in group]
        self.adam = torch.optim.AdamW(
            [{"params": p, "speed": s, "weight_decay": d} for (s, d), p in groups.items()],
            betas=(0.9, 0.98),
            fused=True,
        )

    def step(self, learn_rate: float) -> None:
        nn.utils.clip_grad_norm_(self.parameters, 1.0, error_if_nonfinite=True, foreach=True)
        for group in self.adam.param_groups:
            group["lr"] = learn_rate * group["speed"]
        self.adam.step()
        self.adam.zero_grad()


def schedule(step: int, steps: int, *, warmup: float, decay: float) -> float:
    """A share of the peak rate: up over the first `warmup` of a run, down over the last `decay`."""
    return min(1.0, (step + 1) / max(warmup * steps, 1), (steps - step) / max(decay * steps, 1))
