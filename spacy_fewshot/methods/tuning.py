"""Tuning a copy of the network on the support set."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor
from tqdm import tqdm

from ..data.augmentation import hide_words, swap_mentions
from ..data.types import Mention, Sentence
from ..data.windows import sentence_ends, split
from ..networks.optimizer import Optimizer, schedule
from .network import Network

BATCH_WORDS = 200
PASSAGE_WORDS = 80
SWAP_CHANCE = 0.5
HIDE_CHANCE = 0.07
Loss = Callable[[Network, list[Sentence]], Tensor]


def split_long(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Long examples in parts, so that the size of a batch does not depend on theirs."""
    return [
        sentence.slice(window.start, window.end)
        for sentence in sentences
        for window in split([1] * len(sentence), PASSAGE_WORDS, 8, _cuts(sentence))
    ]


def _cuts(sentence: Sentence) -> list[int]:
    inside = {i for m in sentence.mentions for i in range(m.start + 1, m.end)}
    return [i for i in sentence_ends(sentence.words) if i not in inside]


def stream(support: Sequence[Sentence], rng: random.Random, augment: bool) -> Iterator[Sentence]:
    """The support set over and over, shuffled. Bare terms only lend their words to swaps."""
    pool = defaultdict(list)
    for sentence in support:
        for mention in sentence.mentions:
            pool[mention.label].append(sentence.text(mention))
    sentences = split_long([s for s in support if s.coverage] or support)

    def another(mention: Mention) -> tuple[str, ...] | None:
        return rng.choice(pool[mention.label]) if rng.random() < SWAP_CHANCE else None

    while True:
        for sentence in rng.sample(sentences, len(sentences)):
            if augment:
                sentence = hide_words(swap_mentions(sentence, another), HIDE_CHANCE, rng)
            yield sentence


def take_words(sentences: Iterator[Sentence], words: int) -> list[Sentence]:
    batch = []
    while words > 0:
        batch.append(next(sentences))
        words -= len(batch[-1])
    return batch


def tune(
    network: Network, sentences: Iterator[Sentence], loss: Loss, steps: int, learn_rate: float
) -> dict[str, Tensor]:
    """Train `network` in place. Returns the weights that moved, rounded as a save keeps them."""
    optimizer = Optimizer(network.eval(), head_speed=1.0, weight_decay=0.0)
    with torch.enable_grad():
        for step in tqdm(
            range(steps), "Tuning on the examples", disable=None, leave=False, delay=2
        ):
            loss(network, take_words(sentences, BATCH_WORDS)).backward()
            optimizer.step(learn_rate * schedule(step, steps, warmup=0.1, decay=0.6))
    moved = ((name, p) for name, p in network.named_parameters() if p in optimizer.adam.state)
    return {name: p.detach().half().float() for name, p in moved}
