"""Examples as users give them: a text and character offsets."""

from dataclasses import dataclass, field
from typing import NamedTuple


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

    def to_json(self) -> dict:
        record: dict = {"text": self.text, "spans": [mark._asdict() for mark in self.marks]}
        if self.unknown:
            record["unknown"] = [list(pair) for pair in self.unknown]
        return record
