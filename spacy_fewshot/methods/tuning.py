"""Tuning a copy of the network on the support set."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import torch
from torch import Tensor

from ..data.augmentation import (
    change_digits,
    cropped,
    drop_words,
    hide_words,
    recase,
    replace_words,
    swap_mentions,
)
from ..data.types import Mention, Sentence
from ..data.windows import is_break
from ..networks.optimizer import Optimizer, schedule
from ..networks.settings import Settings
from ..progress import Progress
from .network import Network

PASSAGE_WORDS = 110
# A cut this near to a mention would take away its context.
CONTEXT_WORDS = 6
# In tuning, passages without mentions take at most this share of the words of those with.
NEGATIVE_SHARE = 0.6
Loss = Callable[[Network, list[Sentence]], Tensor]


def _passages(sentence: Sentence) -> Iterator[Sentence]:
    start, gaps = 0, sentence.layout()
    inside = {i for m in sentence.mentions for i in range(m.start + 1, m.end)}
    near = {i for m in sentence.mentions for i in range(m.start - CONTEXT_WORDS, m.end + 2)}

    def merit(i: int) -> tuple[bool, bool, bool, int, int]:
        return i not in inside, is_break(sentence.words, gaps[i], i), i not in near, gaps[i], i

    while len(sentence) - start > PASSAGE_WORDS:
        end = max(range(start + PASSAGE_WORDS // 2, start + PASSAGE_WORDS), key=merit)
        while end in inside:
            end += 1
        yield sentence.slice(start, end)
        start = end
    if start < len(sentence):
        yield sentence.slice(start, len(sentence))


def split_long(sentences: Sequence[Sentence]) -> list[Sentence]:
    """Long examples in passages, so that the size of a batch does not depend on theirs."""
    return [passage for sentence in sentences for passage in _passages(sentence)]


def _forever(sentences: Sequence[Sentence], rng: random.Random) -> Iterator[Sentence]:
    while True:
        yield from rng.sample(sentences, len(sentences))


def _balanced(passages: Sequence[Sentence], rng: random.Random) -> Iterator[Sentence]:
    """Shuffled, over and over. Any number of negatives cannot drown the mentions."""
    positive = [passage for passage in passages if passage.mentions] or passages
    negative = [passage for passage in passages if not passage.mentions]
    share = min(sum(map(len, negative)) / sum(map(len, positive)), NEGATIVE_SHARE)
    negatives, owed = _forever(negative, rng), 0.0
    for passage in _forever(positive, rng):
        yield passage
        owed += share * len(passage)
        while owed > 0:
            yield (passage := next(negatives))
            owed -= len(passage)


def _noisy(passage: Sentence, words: Sequence[str], noise: float, rng: random.Random) -> Sentence:
    """Without this, long tuning learns the examples' own templates and finds little else."""
    if len(passage) > 8 and rng.random() < 0.6 * noise:
        passage = cropped(passage, rng)
    if rng.random() < 0.3 * noise:
        passage = change_digits(passage, rng)
    passage = replace_words(drop_words(passage, 0.06 * noise, rng), words, 0.05 * noise, rng)
    if rng.random() < 0.1 * noise:
        passage = recase(passage, rng.choice((str.lower, str.upper, str.title)))
    return passage


def stream(
    support: Sequence[Sentence], rng: random.Random, augment: Settings | None = None
) -> Iterator[Sentence]:
    """Passages to tune on, altered as `augment` says. Bare terms only lend their words to swaps."""
    passages = _balanced(split_long([s for s in support if s.coverage] or support), rng)
    if augment is None:
        yield from passages
        return
    pool = defaultdict(list)
    for sentence in support:
        for m in sentence.mentions:
            span = slice(m.start, m.end)
            pool[m.label].append(Sentence(sentence.words[span], gaps=sentence.gaps[span]))

    def another(mention: Mention) -> Sentence | None:
        return rng.choice(pool[mention.label]) if rng.random() < augment.swap_chance else None

    words = [word for sentence in support for word in sentence.words if word.isalpha()]
    for passage in passages:
        passage = hide_words(swap_mentions(passage, another), augment.hide_chance, rng)
        yield _noisy(passage, words, augment.noise, rng) if augment.noise else passage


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
        for step in Progress(range(steps), "Tuning on the examples"):
            loss(network, take_words(sentences, network.settings.tune_words)).backward()
            optimizer.step(learn_rate * schedule(step, steps, warmup=0.1, decay=0.6))
    moved = ((name, p) for name, p in network.named_parameters() if p in optimizer.adam.state)
    return {name: p.detach().half().float() for name, p in moved}
