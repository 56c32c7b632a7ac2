"""The answers, in our JSONL. Each change is on disk before it is in memory."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from spacy.tokens import Doc

from ...data.formats.files import numbered_lines, read_text
from ...data.records import Mark, Record
from ...errors import FewshotError
from ...outputs import output_file
from ...pipeline.sources import read_examples

OWN_KEYS = {"text", "spans", "unknown", "alternatives", "entities", "checked", "answer"}


class Answer(NamedTuple):
    record: Record
    # Fields that are not ours, such as `meta`.
    others: Mapping[str, Any] = {}

    def line(self) -> str:
        return json.dumps({**self.record.to_json(), **self.others}, ensure_ascii=False)

    def renamed(self, names: Mapping[str, str]) -> Answer:
        def marks(old: Iterable[Mark]) -> tuple[Mark, ...]:
            return tuple(sorted({m._replace(label=names.get(m.label, m.label)) for m in old}))

        alternatives = tuple(map(marks, self.record.alternatives))
        record = replace(self.record, marks=marks(self.record.marks), alternatives=alternatives)
        checked = record.checked and tuple(sorted(names.get(x, x) for x in record.checked))
        return Answer(replace(record, checked=checked), self.others)

    def checked_for(self, labels: Iterable[str]) -> Answer:
        return Answer(replace(self.record, checked=tuple(sorted(labels))), self.others)

    @property
    def checked(self) -> frozenset[str] | None:
        """The labels that there were when it was given, if more have been added since."""
        return None if self.record.checked is None else frozenset(self.record.checked)

    @property
    def labels(self) -> set[str]:
        return {m.label for marks in (self.record.marks, *self.record.alternatives) for m in marks}


class AnswerFile:
    """Answers by their text, oldest first. Lines that the user does not change stay as they are."""

    def __init__(self, path: Path, make_doc: Callable[[str], Doc]) -> None:
        self.path, self._make_doc = path, make_doc
        self.answers: dict[str, Answer] = {}
        self._lines: dict[str, list[str]] = {}
        self._stamp: tuple[int, int] | None = None
        self.reload()

    def _current_stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return status and (status.st_mtime_ns, status.st_size)

    def reload(self) -> bool:
        """Takes in what another program has written, if any. A file that has gone is no news."""
        if (stamp := self._current_stamp()) in (None, self._stamp):
            return False
        lines: dict[str, list[str]] = {}
        rows = {}
        for number, line in numbered_lines(read_text(self.path)):
            if line.strip():
                row = self._row(line, number)
                lines.setdefault(row["text"], []).append(line)
                rows[row["text"]] = row
        answers = {}
        for record in read_examples(self.path, self._make_doc) if rows else ():
            row = rows[record.text]
            others = {key: value for key, value in row.items() if key not in OWN_KEYS}
            answers[record.text] = Answer(record, others)
        self.answers, self._lines, self._stamp = answers, lines, stamp
        return True

    def _row(self, line: str, number: int) -> dict[str, Any]:
        try:
            row = json.loads(line)
            if isinstance(row["text"], str) and row.keys() & {"spans", "entities", "answer"}:
                return row
        except KeyError, RecursionError, TypeError, ValueError:
            pass
        raise FewshotError(
            f'{self.path}, line {number}: this is not an example with "text" and "spans". Mend it, '
            "or choose another output. Give examples in another format as --base."
        )

    def write(self, changes: Mapping[str, Answer | None]) -> None:
        """Adds or replaces answers. None removes one."""
        answers, lines = dict(self.answers), dict(self._lines)
        for text, answer in changes.items():
            if answer is None:
                answers.pop(text, None)
                lines.pop(text, None)
            else:
                answers[text], lines[text] = answer, [answer.line()]
        with output_file(self.path) as file:
            file.write("".join(f"{line}\n" for group in lines.values() for line in group).encode())
        self.answers, self._lines, self._stamp = answers, lines, self._current_stamp()

    def rename(self, label: str, name: str) -> None:
        renamed = {text: answer.renamed({label: name}) for text, answer in self.answers.items()}
        if changes := {text: new for text, new in renamed.items() if new != self.answers[text]}:
            self.write(changes)

    def note_checked(self, labels: Collection[str]) -> None:
        """Before a label is added: the answers so far say nothing about it."""
        plain = {text: x for text, x in self.answers.items() if x.checked is None}
        if plain:
            self.write({text: x.checked_for(labels) for text, x in plain.items()})
