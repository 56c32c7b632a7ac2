"""Examples as users give them: a text and character offsets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from .types import Mention, Sentence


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

    def to_json(self) -> dict:
        record: dict = {"text": self.text, "spans": [mark._asdict() for mark in self.marks]}
        if self.unknown:
            record["unknown"] = [list(pair) for pair in self.unknown]
        if self.alternatives:
            record["alternatives"] = [[m._asdict() for m in marks] for marks in self.alternatives]
        return record


def from_words(words: Sequence[str], mentions: Iterable[Sequence], where: str = "") -> Record:
    """Words joined by spaces, with (start, end, label) in words turned into characters."""
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    sentence = Sentence(tuple(words), tuple(Mention(*mention) for mention in mentions))
    marks = (Mark(starts[start], starts[end] - 1, label) for start, end, label in sentence.mentions)
    return Record(" ".join(words), tuple(marks), where, sentence=sentence)
