"""Altered copies of a labelled sentence, which make a few examples go further."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace

from .types import Mention, Sentence

UNREADABLE = "\u200b"  # has no word piece, so it is read as unknown


def swap_mentions(
    sentence: Sentence, new_words: Callable[[Mention], Sequence[str] | None]
) -> Sentence:
    """Give mentions new words. None keeps a mention's own."""
    if sentence.unknown or sentence.has_overlaps():
        return sentence
    words: list[str] = []
    mentions, done = [], 0
    for m in sentence.mentions:
        words += sentence.words[done : m.start]
        new = new_words(m) or sentence.text(m)
        mentions.append(Mention(len(words), len(words) + len(new), m.label))
        words += new
        done = m.end
    return replace(sentence, words=(*words, *sentence.words[done:]), mentions=tuple(mentions))


def hide_words(sentence: Sentence, chance: float, rng: random.Random) -> Sentence:
    """Hide some words, so that neither a mention nor its context is relied on alone."""
    words = (UNREADABLE if rng.random() < chance else word for word in sentence.words)
    return replace(sentence, words=tuple(words))


def recase(sentence: Sentence, case: Callable[[str], str]) -> Sentence:
    return replace(sentence, words=tuple(map(case, sentence.words)))
