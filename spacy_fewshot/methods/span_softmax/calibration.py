"""Turning a fit's logits into scores, by weights that `calibrate` derives for the checkpoint."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ..base import Task

USUAL_LENGTH = 1.5


def facts(task: Task, misfit: float) -> list[float]:
    """What foretells how much too cautious or too bold a fit is."""
    examples = [sentence for sentence in task.support if sentence.coverage]
    mentions = sum(len(sentence.mentions) for sentence in task.support)
    words = sum(len(sentence) for sentence in examples)
    return [
        1.0,
        1 / len(task.names),
        float(not mentions),
        math.log1p(mentions / len(task.names)) / 2,
        math.log1p(words / max(mentions, 1)) / 3,
        math.log1p(misfit),
    ]


def scale_and_bias(weights: Sequence[float], task_facts: Sequence[float]) -> tuple[float, float]:
    scale, *others = weights
    return scale, sum(weight * fact for weight, fact in zip(others, task_facts, strict=False))


def length_effect(lengths: Tensor) -> Tensor:
    """A long span shares its probability with more near misses, so its logit is raised."""
    return torch.log(lengths / USUAL_LENGTH)
