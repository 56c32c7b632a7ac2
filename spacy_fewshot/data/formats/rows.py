"""What the readers of JSON layouts share."""

import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ...errors import FewshotError
from ..records import Record
from .files import Skips

# Each row with its place, for messages.
Rows = list[tuple[str, Any]]
OURS = '{"text": "...", "spans": [{"start": 0, "end": 4, "label": "DRUG"}]}'


def no_layout(row: Any, where: str) -> str:
    shown = f"with the keys {list(row)[:12]}" if isinstance(row, dict) else reprlib.repr(row)
    return f"{where}: this record, {shown}, is in no layout that we know. Ours is {OURS}."


def read_each[Found](
    rows: Rows, skips: Skips, read: Callable[[Any, str], Iterable[Found]]
) -> list[Found]:
    """What `read` finds in each row. A row that it cannot read goes to `skips`, whole."""
    found: list[Found] = []
    for where, row in rows:
        with skips.row():
            try:
                found += list(read(row, where))
            except FewshotError:
                raise
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise FewshotError(no_layout(row, where)) from error
    return found


def agreement(versions: Sequence[Record], skips: Skips) -> Record:
    """What most annotators marked. Words that the others marked count as unknown."""
    first, each = versions[0], [set(version.marks) for version in versions]
    marks = set().union(*each)
    agreed = {mark for mark in marks if 2 * sum(mark in own for own in each) > len(each)}
    if marks != agreed:
        skips.add("tasks' spans on which annotators disagree", first.where)
    unknown = {pair for v in versions for pair in v.unknown} | {m[:2] for m in marks - agreed}
    return Record(first.text, tuple(sorted(agreed)), first.where, tuple(sorted(unknown)), True)
