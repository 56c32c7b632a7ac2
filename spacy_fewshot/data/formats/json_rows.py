"""JSON and JSONL: parsing a file into rows, and handing each row to its layout's reader."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from ...errors import FewshotError
from ..records import Record
from . import by_value, inline, label_studio, prodigy, spans, tokenised, unread
from .files import Skips, numbered_lines
from .rows import Rows, no_layout, read_each

START = re.compile(r'[\s\[]*\{\s*"|\s*\[[\s\[]*"(?:[^"\\]|\\.)*"\s*,\s*[{"]')
BETWEEN_VALUES = re.compile(r"[\s\ufeff,]*")
TEXT_KEYS = ("text", "data", "sentence", "content", "source_text", "full_text")
# The keys under which a file may hold its list of rows.
WRAPPERS = ("annotations", "examples", "data")
Reader = Callable[[Rows, Skips], Iterable[Record]]


def looks_like(text: str) -> bool:
    return START.match(text) is not None


def values(path: Path, text: str, line: int = 1) -> Iterator[tuple[str, Any]]:
    """Each JSON value of a text that starts at `line`, and where the value starts."""
    decoder, at, first = json.JSONDecoder(), 0, line
    while (start := BETWEEN_VALUES.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", at, start)
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"{path}, line {first + error.lineno - 1}"
            raise FewshotError(f"{where}: this is not JSON ({error.msg}).") from error
        except (RecursionError, ValueError) as error:
            raise FewshotError(
                f"{path}, line {line}: the JSON is nested too deeply, or a number is too long."
            ) from error
        yield f"{path}, line {line}", value
        line += text.count("\n", start, at)


def _values_by_line(path: Path, text: str, skips: Skips) -> Iterator[tuple[str, Any]]:
    for number, line in numbered_lines(text):
        try:
            yield from list(values(path, line, number))
        except FewshotError as error:
            skips.fail(error)


def _is_pair(row: Any) -> bool:
    """spaCy's `[text, {"entities": [...]}]`."""
    is_two = isinstance(row, list | tuple) and len(row) == 2
    return is_two and isinstance(row[0], str) and isinstance(row[1], dict) and "text" not in row[1]


def _unwrapped(value: Any) -> Any:
    if not isinstance(value, dict) or "id" in value or isinstance(value.get("data"), dict):
        return value
    if any(isinstance(value.get(key), str) for key in TEXT_KEYS):
        return value
    return next((value[key] for key in WRAPPERS if isinstance(value.get(key), list)), value)


def rows(path: Path, text: str, skips: Skips) -> Iterator[tuple[str, Any]]:
    try:
        parsed = list(values(path, text))
    except FewshotError:
        lines = [line for line in text.splitlines() if line.strip()]
        if 2 * sum(line[0] in "{[" and line.rstrip()[-1] in "}]" for line in lines) < len(lines):
            raise
        parsed = list(_values_by_line(path, text, skips))
    for where, value in parsed:
        value = _unwrapped(value)
        if isinstance(value, list) and not _is_pair(value):
            yield from ((f"{where}, item {i}", row) for i, row in enumerate(value, 1))
        else:
            yield where, value


def _with_text(row: Any, text_key: str | None) -> Any:
    """The row with its text, if it has one, under `text`."""
    if _is_pair(row):
        return {**row[1], "text": row[0]}
    if not isinstance(row, dict) or label_studio.matches(row):
        return row
    key = next((key for key in (text_key, *TEXT_KEYS) if isinstance(row.get(key), str)), None)
    return {**row, "text": row[key]} if key else row


def _read_others(rows: Rows, skips: Skips) -> list[Record]:
    def read(row: Any, where: str) -> Iterator[Record]:
        if isinstance(row, str):
            yield inline.parse(row, where)
        elif row is None:
            skips.add("unannotated tasks", where)
        else:
            raise FewshotError(no_layout(row, where))

    return read_each(rows, skips, read)


def _reader(row: Any, where: str, from_label_studio: bool) -> Reader:
    if not isinstance(row, dict):
        return _read_others
    if "pattern" in row and "text" not in row:
        raise FewshotError(f"{where}: this is an entity_ruler pattern. Give the file as `terms`.")
    for layout in (label_studio, tokenised, by_value, prodigy, spans):
        if layout.matches(row):
            return layout.read
    return label_studio.read if from_label_studio and "id" in row else _read_others


def to_records(
    given: Iterable[tuple[str, Any]], skips: Skips, text_key: str | None = None
) -> Iterator[Record]:
    """The rows of one layout are read together, since tasks on one text are merged."""
    rows = list(given)
    dicts = [(where, row) for where, row in rows if isinstance(row, dict)]
    for where, row in dicts:
        unread.check_row(row, where)
    from_label_studio = any(label_studio.matches(row) for _, row in dicts)
    by_reader: dict[Reader, Rows] = defaultdict(list)
    for where, row in rows:
        row = _with_text(row, text_key)
        by_reader[_reader(row, where, from_label_studio)].append((where, row))
    if len(by_reader.get(_read_others, ())) == len(dicts) == len(rows) > 0:
        raise unread.UnknownLayout(no_layout(dicts[0][1], dicts[0][0]))
    order = {where: i for i, (where, _) in enumerate(rows)}
    records = [record for read, own in by_reader.items() for record in read(own, skips)]
    return iter(sorted(records, key=lambda record: order[record.where]))
