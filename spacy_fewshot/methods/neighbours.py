"""Tagging words by their nearest support words, as ProML does (section 4.3)."""

import random
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..data.types import Episode, Sentence
from ..errors import FewshotError
from ..networks import proml
from ..networks.loss import episode_losses
from ..networks.network import Network
from ..networks.settings import LossWeights
from .base import Found, State, Task, batches, by_sentence
from .tuning import stream, tune

LEARN_RATE = 3e-5
# Words kept for each label, and four times as many outside, so that big sets stay quick.
BANK_WORDS = 1000
# Scores are a softmax of the distances to each tag, relative to the nearest one.
SHARPNESS = 8.0


def _loss(task: Task, network: Network, batch: list[Sentence]) -> Tensor:
    episode = Episode(batch[::2], batch[1::2] or batch, task.names)
    return episode_losses(network, [episode], LossWeights(contrastive=1.0))["contrastive"]


def _surely_outside(banks: list[Tensor], owners: list[Sentence], labels: list[str]) -> Tensor:
    """The unmarked words, less those that look like a label their sentence is not complete for."""
    outside = banks[0]
    complete = [[sentence.is_complete_for(label) for label in labels] for sentence in owners]
    if all(map(all, complete)):
        return outside
    to_labels = proml.tag_distances(outside, banks[1:], 1)
    to_labels[torch.tensor(complete, device=outside.device)] = torch.inf
    # The mean over three other words: the nearest of the four is the word itself.
    to_others = proml.tag_distances(outside, [outside], 4)[:, 0] * 4 / 3
    return outside[to_others <= to_labels.amin(1)]


def adapt(network: Network, task: Task) -> State:
    if not any(sentence.mentions for sentence in task.support):
        raise FewshotError("proml_tagger needs examples. For names alone, use prompt_protonet.")
    state = State(network, task.names)
    if task.tune_steps:
        sentences = stream(task.support, random.Random(task.seed), augment=False)
        loss = partial(_loss, task)
        state.tuned = tune(network.trainable_copy(), sentences, loss, task.tune_steps, LEARN_RATE)
    encoder, labels = state.network.encoder, list(task.names)
    parts = [[task.support[i] for i in batch] for batch in batches(task.support, network.device)]
    texts = (proml.Text(part, task.names, is_support=True) for part in parts)
    words = torch.cat([proml.encode(encoder, [text])[0] for text in texts])
    tags = torch.cat([proml.io_tags(part, labels, network.device) for part in parts])
    if not (tags == 0).any():
        raise FewshotError(
            "proml_tagger needs example sentences with some words that are no entity."
        )
    rows = [torch.nonzero(tags == tag)[:, 0] for tag in range(len(labels) + 1)]
    rows = [
        x[:: 1 + len(x) // (BANK_WORDS if tag else 4 * BANK_WORDS)] for tag, x in enumerate(rows)
    ]
    banks = [words[x] for x in rows]
    owners = [sentence for part in parts for sentence in part for _ in sentence.words]
    banks[0] = _surely_outside(banks, [owners[i] for i in rows[0].tolist()], labels)
    state.tensors = {f"bank.{tag}": bank for tag, bank in enumerate(banks)}
    return state


def tag_scores(state: State, sentences: Sequence[Sentence]) -> Tensor:
    """[words, 1 + labels]; the best tag is the nearest neighbour's."""
    network = state.network
    [words] = proml.encode(network.encoder, [proml.Text(sentences, state.names)])
    banks = [state.tensors[f"bank.{tag}"] for tag in range(len(state.names) + 1)]
    distances = proml.tag_distances(words, banks, network.settings.neighbours)
    return (-SHARPNESS * distances / distances.amin(1, keepdim=True).clamp(min=1e-3)).softmax(1)


def find(state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
    """Spans are the longest runs of one tag."""
    sureness, tags = tag_scores(state, sentences).max(1)
    grid, tag = state.network.grid(sentences, 1), tags.cpu().numpy()
    edges = np.union1d(np.flatnonzero(np.diff(tag)) + 1, grid.offsets)
    starts, sizes = edges[:-1], np.diff(edges)
    scores = np.add.reduceat(sureness.cpu().numpy(), starts) / sizes
    keep = (tag[starts] > 0) & (scores >= least)
    columns = (sizes - 1, starts, tag[starts] - 1, scores)
    return by_sentence(grid, *(torch.as_tensor(column[keep]) for column in columns))
