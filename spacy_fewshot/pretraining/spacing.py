"""Tokenised sentences with the spaces that a writer would have typed."""

import random
import re
from collections.abc import Sequence

CLOSING = re.compile(r"[,.;:!?)\]}%”’»。，、]+|['’](s|re|ve|ll|d|m)|n['’]t|''", re.IGNORECASE)
OPENING = re.compile(r"[(\[{$£€#“‘«¿¡]+|``")
JOINING = frozenset("-/_@=\\–")
APOSTROPHES = frozenset("'’")
UNSPACED = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]")


def _joins(before: str, mark: str, after: str, is_cased: bool) -> bool:
    """The mark has no space on either side, as in `3:30`, `1,500`, `a.org` and `l'eau`."""
    if mark in APOSTROPHES:
        return before.isalpha() and after.isalpha() and min(len(before), len(after)) <= 2
    if before[-1:].isdigit() and after[:1].isdigit():
        return mark in ".:" or (mark == "," and len(after) == 3)
    return mark == "." and is_cased and before.isalnum() and after[:1].islower()


def spaces_before(words: Sequence[str], rng: random.Random) -> list[bool]:
    """A guess for each word. Text in an unspaced script comes as single characters."""
    if all(len(word) == 1 for word in words) and any(map(UNSPACED.match, words)):
        return [False] * len(words)
    spaced, in_quote = [True] * (len(words) + 1), False
    is_cased = not all(word.islower() or not word.isalpha() for word in words)
    for i, word in enumerate(words):
        if word.isalnum():
            continue
        before, after = words[i - 1] if i else "", "".join(words[i + 1 : i + 2])
        if rng.random() < 0.9 if word in JOINING else _joins(before, word, after, is_cased):
            spaced[i] = spaced[i + 1] = False
        elif word == '"':
            spaced[i + (in_quote := not in_quote)] = False
        elif CLOSING.fullmatch(word):
            spaced[i] = False
        elif OPENING.fullmatch(word):
            spaced[i + 1] = False
    return [False, *spaced[1:-1]]
