import numpy as np
import pytest
import torch
from thinc.api import SGD, Adam, RAdam

from spacy_fewshot.errors import FewshotError
from spacy_fewshot.networks.optimizer import Optimizer


@pytest.mark.parametrize(
    "settings",
    [{}, {"beta1": 0.5}, {"beta2": 0.6}, {"L2": 0.5}, {"grad_clip": 0}, {"grad_clip": 4.0}],
    ids=str,
)
def test_steps_are_those_of_thincs_adam(settings):
    rng, sgd = np.random.default_rng(0), Adam(0.01, **settings)
    weights = rng.normal(size=(2, 3)).astype("f")
    layer = torch.nn.Linear(3, 2, bias=False)
    layer.weight.data = torch.tensor(weights)
    optimizer = Optimizer.from_thinc(layer, sgd, head_speed=1.0)
    for size in (0.1, 5.0, 0.3, 2.0, 0.1, 0.1):
        gradient = (size * rng.normal(size=(2, 3))).astype("f")
        layer.weight.grad = torch.tensor(gradient)
        optimizer.step(sgd.learn_rate)
        weights, _ = sgd((0, "W"), weights, gradient)
    # thinc decays the weights after a step and torch before it.
    tolerance = 4e-4 if "L2" in settings else 1e-5
    assert layer.weight.detach().numpy() == pytest.approx(weights, abs=tolerance)


def test_epsilon_damps_a_step():
    layer = torch.nn.Linear(1, 1, bias=False)
    layer.weight.data.zero_()
    layer.weight.grad = torch.ones(1, 1)
    Optimizer.from_thinc(layer, Adam(eps=3.0), head_speed=1.0).step(1.0)
    assert layer.weight.item() == pytest.approx(-1 / (1 + 3))


@pytest.mark.parametrize("sgd", [SGD(0.1), RAdam(), Adam(L2=0.1, L2_is_weight_decay=False)])
def test_another_optimiser_is_not_taken_for_adamw(sgd):
    with pytest.raises(FewshotError, match="Adam.v1"):
        Optimizer.from_thinc(torch.nn.Linear(1, 1), sgd, head_speed=1.0)


def test_other_devices_get_the_plain_kernels(monkeypatch):
    """The meta device lacks the same kernels as Apple's. It has no values to check."""
    monkeypatch.setattr(torch, "logical_or", lambda *_: False)
    layer = torch.nn.Linear(2, 2, device="meta")
    layer.weight.grad = torch.empty_like(layer.weight)
    Optimizer(layer).step(0.1)
    assert layer.weight.grad is None
