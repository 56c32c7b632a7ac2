"""Learning from a teacher on English text: its word vectors, and its tagging from names alone.

Gold labels make a network fit the training data's own names. A teacher that is the mean of several
runs does better on new names, and its scores pass that on.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..data.types import LINE, PARAGRAPH, WIDE, Episode
from ..methods.base import Losses
from ..methods.network import Network
from ..methods.span_softmax.batch import FILLER, EpisodeBatch
from ..methods.span_softmax.loss import BatchPass, per_mention
from ..networks.inputs import EncoderInput
from ..networks.settings import LossWeights
from ..networks.spans import span_losses, with_outside


class Lesson(NamedTuple):
    batch: EpisodeBatch
    teacher_inputs: EncoderInput
    # [words], without the batch's fillers
    at_layout: np.ndarray
    only_match: bool


def at_layout(episodes: Sequence[Episode]) -> np.ndarray:
    """Whether each word is next to a line break or a tab."""
    layout = b"".join(s.layout() for e in episodes for s in (*e.support, *e.query))
    before = np.isin(np.frombuffer(layout, np.uint8), (WIDE, LINE, PARAGRAPH))
    return before | np.roll(before, -1)


def _names_loss(student: BatchPass, teacher_logits: Tensor, lesson: Lesson) -> Tensor:
    """Spans at a line break or a tab learn from the gold, as the teacher may not see layout."""
    grid, logits = student.grid, student.name_logits()
    flags = np.zeros((grid.size, 1), np.float32)
    flags[lesson.batch.parts != FILLER, 0] = lesson.at_layout
    from_gold = grid.means(torch.as_tensor(flags, device=grid.device))[..., 0] > 0
    evidence = lesson.batch.glossary.gold.evidence(grid)
    wanted, own = (with_outside(x).log_softmax(-1) for x in (teacher_logits, logits))
    losses = span_losses(logits, evidence).where(from_gold, (wanted.exp() * (wanted - own)).sum(-1))
    return per_mention(losses, evidence, student.real_spans, student.episodes)


def lesson_losses(
    network: Network, teacher: Network, lesson: Lesson, weights: LossWeights, match: float
) -> Losses:
    """Weighted. `match` is the weight of the word vectors' error, as a share of their variance."""
    student = BatchPass(network, lesson.batch)
    with torch.no_grad():
        model = BatchPass(teacher, lesson.batch._replace(inputs=lesson.teacher_inputs))
        teacher_logits = model.name_logits()
    error = (student.encoded - model.encoded).square().mean() / model.encoded.var(0).mean()
    if lesson.only_match:
        return {"match": match * error}
    losses = student.losses(replace(weights, names=0))
    losses["names"] = _names_loss(student, teacher_logits, lesson)
    return weights.apply(losses) | {"match": match * error}
