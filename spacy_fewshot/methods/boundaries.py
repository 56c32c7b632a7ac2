"""Finding untyped spans with the span recognizer, tuned on the support set (section 4.5)."""

import random
from collections.abc import Sequence
from dataclasses import replace

import torch

from ..data.types import Episode, Sentence
from ..networks.loss import episode_losses
from ..networks.network import Network
from ..networks.settings import LossWeights
from ..networks.spans import widest
from .base import Found, State, Task, by_sentence
from .tuning import stream, tune

TUNE_STEPS = 20
LEARN_RATE = 1e-4


def _loss(network: Network, batch: list[Sentence]) -> torch.Tensor:
    return episode_losses(network, [Episode(batch, [], {})], LossWeights(hard=1.0))["hard"]


def adapt(network: Network, task: Task) -> State:
    state = State(network, task.names)
    state.tensors["width"] = torch.tensor(widest(task.support, network.settings.max_width))
    steps = TUNE_STEPS if task.tune_steps is None else task.tune_steps
    if steps and task.support:
        # An unmarked span is a negative only where no label could have been missed.
        support = [
            s if all(map(s.is_complete_for, task.names)) else replace(s, coverage=s.coverage / 2)
            for s in task.support
        ]
        sentences = stream(support, random.Random(task.seed), augment=True)
        state.tuned = tune(network.trainable_copy(), sentences, _loss, steps, LEARN_RATE)
    return state


def span_score(state: State, sentence: Sentence, start: int, end: int) -> torch.Tensor:
    network = state.network
    scores = network.recognizer(network.encoder([sentence]), network.grid([sentence], end - start))
    return scores[-1, start, None].sigmoid()


def find(state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
    network = state.network
    grid = network.grid(sentences, int(state.tensors["width"]))
    scores = network.recognizer(network.encoder(sentences), grid).sigmoid()
    w, i = torch.nonzero((scores >= least) & grid.valid, as_tuple=True)
    return by_sentence(grid, w, i, torch.zeros_like(w), scores[w, i])
