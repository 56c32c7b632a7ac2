"""Examples as users give them: a text and character offsets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from ..errors import FewshotError
from .labels import SURROGATE
from .types import Mention, Sentence
from .words import split_text

MAX_MENTION_WORDS = 256
MAX_CHARACTERS = 20_000_000


class Mark(NamedTuple):
    """A labelled range of characters. `end` is exclusive."""

    start: int
    end: int
    label: str


@dataclass(frozen=True)
class Record:
    text: str
    marks: tuple[Mark, ...] = ()
    # The file and line, or the place in a list, for messages.
    where: str = field(default="", compare=False)
    # Ranges whose tags are missing.
    unknown: tuple[tuple[int, int], ...] = ()
    # Selected with a mouse in a labelling tool, where a few spans slip by a letter.
    exported: bool = field(default=False, compare=False)
    # The file's own tokens, where it has them.
    sentence: Sentence | None = field(default=None, compare=False)
    # For each value that occurs several times, its places. At least one of them is a mention.
    alternatives: tuple[tuple[Mark, ...], ...] = ()
    # The labels that the text was checked for, if not all.
    checked: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        check_characters(self.text, self.where)

    def to_json(self) -> dict:
        record: dict = {"text": self.text, "spans": [mark._asdict() for mark in self.marks]}
        if self.unknown:
            record["unknown"] = [list(pair) for pair in self.unknown]
        if self.alternatives:
            record["alternatives"] = [[m._asdict() for m in marks] for marks in self.alternatives]
        if self.checked is not None:
            record["checked"] = list(self.checked)
        return record


def check_characters(text: str, where: str) -> None:
    if match := SURROGATE.search(text):
        raise FewshotError(
            f"{where}: {match[0]!r} at character {match.start()} is half of an emoji (a lone "
            "surrogate), left where the text was cut. Remove it."
        )


def check_size(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise FewshotError(
            f"The examples have more characters than the limit of {MAX_CHARACTERS:,}. "
            "With this much data, use `spacy train`."
        )


def too_long(mention: str) -> str | None:
    """Words for the user, if a mention or a term is longer than any that can be found."""
    words = len(split_text(mention).starts) if len(mention) > MAX_MENTION_WORDS else 0
    if words <= MAX_MENTION_WORDS:
        return None
    return f"has {words:,} words, and the limit is {MAX_MENTION_WORDS}"


def from_words(
    words: Sequence[str], mentions: Iterable[Sequence], where: str = "", unknown: Iterable[int] = ()
) -> Record:
    """Words joined by spaces, with (start, end, label) in words turned into characters."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    found = tuple(Mention(*mention) for mention in mentions)
    sentence = Sentence(tuple(words), found, unknown=frozenset(unknown))
    marks = tuple(Mark(starts[start], starts[end] - 1, label) for start, end, label in found)
    ranges = tuple((starts[i], starts[i + 1] - 1) for i in sorted(sentence.unknown))
    return Record(" ".join(words), marks, where, ranges, sentence=sentence)
