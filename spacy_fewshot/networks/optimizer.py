"""The one optimiser set-up, for `Pipe.update`, tuning on examples and pretraining."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import nn

from ..errors import FewshotError


class Optimizer:
    """AdamW with one clipped gradient norm, and no decay on biases and norms.

    New layers learn `head_speed` times as fast as the pretrained encoder. A `clip` of 0 is none.
    """

    def __init__(
        self,
        network: nn.Module,
        *,
        head_speed: float = 5.0,
        betas: tuple[float, float] = (0.9, 0.98),
        epsilon: float = 1e-8,
        weight_decay: float = 0.01,
        clip: float = 1.0,
    ) -> None:
        groups = defaultdict(list)
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                speed = 1.0 if "encoder.transformer." in name else head_speed
                groups[speed, weight_decay if parameter.ndim > 1 else 0.0].append(parameter)
        self.parameters = [parameter for group in groups.values() for parameter in group]
        self.clip = clip or math.inf
        # Other devices, such as Apple's, lack some of the kernels that take many tensors at once.
        self.fused = self.parameters[0].device.type in ("cpu", "cuda")
        self.adam = torch.optim.AdamW(
            [{"params": p, "speed": s, "weight_decay": d} for (s, d), p in groups.items()],
            betas=betas,
            eps=epsilon,
            fused=self.fused,
        )

    @classmethod
    def from_thinc(cls, network: nn.Module, sgd: Any, *, head_speed: float) -> Optimizer:
        """With the present settings of a thinc optimiser, apart from the rate that `step` takes."""
        if sgd.use_radam or not sgd.b2 or (sgd.L2 and not sgd.L2_is_weight_decay):
            raise FewshotError(
                "This component trains with AdamW, and was given another optimiser. "
                'Use "Adam.v1" with L2_is_weight_decay = true.'
            )
        return cls(
            network,
            head_speed=head_speed,
            betas=(float(sgd.b1), float(sgd.b2)),
            epsilon=sgd.eps,
            weight_decay=sgd.L2,
            clip=sgd.grad_clip,
        )

    def step(self, learn_rate: float) -> None:
        nn.utils.clip_grad_norm_(
            self.parameters, self.clip, error_if_nonfinite=True, foreach=self.fused
        )
        for group in self.adam.param_groups:
            group["lr"] = learn_rate * group["speed"]
        self.adam.step()
        self.adam.zero_grad()


def schedule(step: int, steps: int, *, warmup: float, decay: float) -> float:
    """A share of the peak rate: up over the first `warmup` of a run, down over the last `decay`."""
    return min(1.0, (step + 1) / max(warmup * steps, 1), (steps - step) / max(decay * steps, 1))
