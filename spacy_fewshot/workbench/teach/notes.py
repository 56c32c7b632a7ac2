"""What a session needs to go on where it was, apart from the answers. It is kept beside them."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ...data.records import Mark
from ...errors import FewshotError
from ...outputs import output_file

RECENT_ANSWERS, RECENT_GUESSES = 200, 20


@dataclass
class Notes:
    # Label to plain words, in the order of their keys on the page.
    names: dict[str, str] = field(default_factory=dict)
    aim: str | None = None
    current: str | None = None
    skipped: list[str] = field(default_factory=list)
    # For each recent answer's text: the label of each guess or mark, and whether it was both.
    outcomes: dict[str, list[tuple[str, bool]]] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> Notes:
        try:
            return cls(**json.loads(path.read_bytes())) if path.exists() else cls()
        except (TypeError, ValueError) as error:
            raise FewshotError(f"{path} is damaged. Delete it: it holds no answer.") from error

    def write(self, path: Path) -> None:
        with output_file(path) as file:
            file.write(json.dumps(asdict(self)).encode())

    def compare(self, text: str, guesses: Collection[Mark], marks: Collection[Mark]) -> None:
        """A guess that the user moved is one mistake, and so is a mention that we missed."""
        missed = [
            mark
            for mark in marks
            if not any(
                x.label == mark.label and x.start < mark.end and mark.start < x.end for x in guesses
            )
        ]
        self.outcomes[text] = [(x.label, x in marks and x in guesses) for x in (*guesses, *missed)]
        self.outcomes = dict(list(self.outcomes.items())[-RECENT_ANSWERS:])

    def recent(self, label: str) -> list[bool]:
        """Whether each of the label's latest guesses needed no change."""
        pairs = (pair for outcome in self.outcomes.values() for pair in outcome)
        return [right for own, right in pairs if own == label][-RECENT_GUESSES:]

    def rename(self, label: str, name: str, words: str) -> None:
        self.names = dict((name, words) if x == label else (x, w) for x, w in self.names.items())
        self.aim = name if self.aim == label else self.aim
        for outcome in self.outcomes.values():
            outcome[:] = [(name if own == label else own, right) for own, right in outcome]
