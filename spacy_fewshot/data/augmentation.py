"""Altered copies of a labelled sentence, which make a few examples go further."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from .types import Mention, Sentence

UNREADABLE = "\u200b"  # has no word piece, so it is read as unknown


def swap_mentions(sentence: Sentence, other: Callable[[Mention], Sentence | None]) -> Sentence:
    """Give mentions the words of other sentences. None keeps a mention's own."""
    if sentence.unknown or sentence.has_overlaps():
        return sentence
    words: list[str] = []
    layout, gaps, mentions, done = sentence.layout(), b"", [], 0
    for m in sentence.mentions:
        new = other(m) or sentence.slice(m.start, m.end)
        words += sentence.words[done : m.start]
        mentions.append(Mention(len(words), len(words) + len(new), m.label))
        words += new.words
        gaps += layout[done : m.start + 1] + new.layout()[1:]
        done = m.end
    return replace(
        sentence,
        words=(*words, *sentence.words[done:]),
        mentions=tuple(mentions),
        gaps=sentence.gaps and gaps + layout[done:],
    )


def change_digits(sentence: Sentence, rng: random.Random) -> Sentence:
    """Other numbers of the same size, so that a value is known by its context."""
    table = str.maketrans("123456789", "".join(rng.sample("123456789", 9)))

    def changed(word: str) -> str:
        kept = 2 * (len(word) == 4)  # a year keeps its century
        return word[:kept] + word[kept:].translate(table) if word.isdigit() else word

    return replace(sentence, words=tuple(map(changed, sentence.words)))


def hide_words(sentence: Sentence, chance: float, rng: random.Random) -> Sentence:
    """Hide some words, so that neither a mention nor its context is relied on alone."""
    words = (UNREADABLE if rng.random() < chance else word for word in sentence.words)
    return replace(sentence, words=tuple(words))


def recase(sentence: Sentence, case: Callable[[str], str]) -> Sentence:
    return replace(sentence, words=tuple(map(case, sentence.words)))


def cropped(sentence: Sentence, rng: random.Random) -> Sentence:
    """Its middle, with every mention whole, so that a mention is not known by its position."""
    inside = {i for m in sentence.mentions for i in range(m.start + 1, m.end)}
    edges = [i for i in range(len(sentence) + 1) if i not in inside]
    start = rng.choice([i for i in edges if i <= 0.4 * len(sentence)])
    return sentence.slice(start, rng.choice([i for i in edges if i >= 0.6 * len(sentence)]))


def drop_words(sentence: Sentence, chance: float, rng: random.Random) -> Sentence:
    """The first word stays, as do the first and last of each mention."""
    firm = {0, *(i for m in sentence.mentions for i in (m.start, m.end - 1))}
    kept = [i for i in range(len(sentence)) if i in firm or rng.random() >= chance]
    new = {old: i for i, old in enumerate(kept)}
    return replace(
        sentence,
        words=tuple(sentence.words[i] for i in kept),
        gaps=sentence.gaps and bytes(sentence.gaps[i] for i in kept),
        mentions=tuple(Mention(new[a], new[b - 1] + 1, x) for a, b, x in sentence.mentions),
        unknown=frozenset(new[i] for i in sentence.unknown if i in new),
    )


def replace_words(
    sentence: Sentence, others: Sequence[str], chance: float, rng: random.Random
) -> Sentence:
    words = (
        rng.choice(others) if word.isalpha() and rng.random() < chance else word
        for word in sentence.words
    )
    return replace(sentence, words=tuple(words))
