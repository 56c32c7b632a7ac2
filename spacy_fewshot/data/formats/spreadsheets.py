"""Examples in a table: by value, a word in each row, or Label Studio's CSV."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..labels import Labels
from ..records import Record, check_size
from ..tags import is_tag
from . import conll, json_rows, label_studio, value_columns
from .cells import unguarded
from .files import Skips, suffix
from .tables import Row, Table, read_table


def _decoded(cell: str) -> Any:
    with suppress(RecursionError, ValueError):
        return json.loads(cell) if re.match(r'\[\s*(\{|\[|"|\]$)', cell) else cell
    return cell


def _word_lines(table: Table, rows: Sequence[Row]) -> list[conll.Line] | None:
    """If there is a word in each row, with its tag, the rows as the lines of a CoNLL file."""
    names = [name.casefold() for name in table.columns]
    word = next((i for i, name in enumerate(names) if name in conll.WORD_HEADINGS), None)
    tags = [
        i
        for i in range(len(names))
        if sum(is_tag(r.cells[i].strip()) for r in rows) > 0.9 * len(rows)
    ]
    if word is None or not tags or 2 * sum(" " in r.cells[word].strip() for r in rows) > len(rows):
        return None
    ids = [i for i, name in enumerate(names) if name.startswith("sent")][:1]
    lines: list[conll.Line] = []
    number, sentence = 0, ""
    for row in rows:
        own = "".join(row.cells[i] for i in ids) or sentence
        if own != sentence or row.number > number + 1:
            lines.append((row.line, []))
        lines.append((row.line, [row.cells[i].strip() for i in (word, *tags)]))
        number, sentence = row.number, own
    return lines


def _rows(table: Table) -> list[Row]:
    rows, size = [], 0
    for row in table.rows:
        check_size(size := size + max(map(len, row.cells)))
        guarded = suffix(table.path) != ".xlsx"
        rows.append(row._replace(cells=list(map(unguarded, row.cells))) if guarded else row)
    return rows


def read(
    path: Path, skips: Skips, labels: Labels | None, text_column: str | None
) -> Iterator[Record]:
    table = read_table(path, text_column)
    rows = _rows(table)
    if not rows:
        return iter(())
    if lines := _word_lines(table, rows):
        return conll.read_lines(path, lines, skips)
    # Label Studio's CSV has its spans as JSON in a cell.
    decoded = [dict(zip(table.columns, map(_decoded, row.cells), strict=True)) for row in rows]
    if any(map(label_studio.matches, decoded)):
        places = (f"{path}, row {row.number}" for row in rows)
        return json_rows.to_records(zip(places, decoded, strict=True), skips, text_column)
    return value_columns.read(table, rows, skips, labels, text_column)
