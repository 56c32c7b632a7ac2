"""The recognizer's switches, against direct transcriptions of their equations."""

from math import exp, log

import pytest
import torch
from torch.overrides import TorchFunctionMode

from spacy_fewshot.data.types import Episode, Mention, Sentence
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.three_stage.recognizer import SpanRecognizer
from spacy_fewshot.methods.three_stage.recognizer_head import hard_losses, soft_losses
from spacy_fewshot.networks.settings import LossWeights
from spacy_fewshot.networks.spans import SpanGrid
from spacy_fewshot.networks.targets import Targets

pytestmark = pytest.mark.usefixtures("float32")
SENTENCE = Sentence(("Ada", "King", "met", "Bo", "today"), (Mention(0, 2, "P"),))
CELLS = [(width, first) for first in range(5) for width in range(5 - first)]
GRID = SpanGrid([5], 5, torch.device("cpu"))


def sigmoid(x):
    return 1 / (1 + exp(-x))


@pytest.mark.parametrize("share, scale", [(0.0, 1.0), (0.25, 2.0)])
@torch.no_grad()
def test_both_switches_follow_their_equations(tiny_network, share, scale):
    student, teacher = tiny_network(boundary_size=4), tiny_network(boundary_size=2)
    s, t = (x.recognizer(x.encoder([SENTENCE]), GRID) for x in (student, teacher))

    def odds_of_a_mark(cell):
        chance = sigmoid(s[cell]) * (1 if cell[1] < 2 else 1 - share)
        return chance / (1 - chance)

    rho = {cell: sigmoid(scale * t[cell]) for cell in CELLS}
    expected = {
        "hard": log(1 + exp(-s[1, 0]))
        + log(1 + sum(odds_of_a_mark(cell) for cell in CELLS if cell != (1, 0))),
        "soft": log(1 + sum(rho[cell] * exp(-s[cell]) for cell in CELLS))
        + log(1 + sum((1 - rho[cell]) * exp(s[cell]) for cell in CELLS)),
    }
    weights = LossWeights(hard=1, soft=1, unknown_share=share, teacher_scale=scale)
    losses = SpanRecognizer(student, teacher).loss([Episode([SENTENCE], [], {})], weights)
    assert {name: x.item() for name, x in losses.items()} == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    "share, cell, push", [(0.0, (0, 3), 1), (0.25, (0, 3), 0), (0.25, (0, 1), 1)]
)
def test_a_sure_span_is_spared_unless_it_overlaps_a_mention(share, cell, push):
    scores = torch.full((5, 5), -9.0)
    scores[cell] = 9.0
    hard_losses(scores.requires_grad_(), GRID, Targets.of([SENTENCE]), share).backward()
    assert scores.grad[cell].item() == pytest.approx(push, abs=0.01)
    assert scores.grad.isfinite().all()


def test_the_soft_loss_is_least_at_half_the_logits_that_it_is_given():
    teacher = 3 * torch.randn(5, 5, generator=torch.Generator().manual_seed(0))

    def steepest(logits):
        student = teacher.clone().requires_grad_()
        soft_losses(student, logits, GRID).backward()
        return student.grad.abs().max()

    assert steepest(2 * teacher) < 1e-5 and steepest(teacher) > 0.05


def test_large_scores_need_no_float64():
    """Apple's GPUs have none."""

    class NoFloat64(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            assert getattr(result, "dtype", None) != torch.float64
            return result

    scores = torch.full((5, 5), 200.0)
    with NoFloat64():
        loss = hard_losses(scores, GRID, Targets.of([SENTENCE]))
    assert loss.item() == pytest.approx(200 + log(len(CELLS) - 1))


def test_a_share_of_one_is_refused():
    with pytest.raises(FewshotError, match="unknown_share is 1"):
        LossWeights(unknown_share=1)
