"""Examples in a table: a column of texts, and a column of values for each label."""

import re
from collections.abc import Iterator, Sequence

from ..labels import Labels, label_names
from ..records import Record
from . import by_value, inline
from .cells import SEPARATOR, split_values
from .files import Skips, logger
from .tables import Row, Table
from .unread import UnknownLayout

IDS = {"id", "row", "index", "#"}
NOTHING = {"n/a", "na", "none", "null", "nan"}
CLAUSE_WORDS = 6
SAMPLE_ROWS = 200


def _values(cell: str, text: str) -> list[str]:
    values = [value for value in split_values(cell) if value != "-"]
    # A semicolon is part of a pasted clause, or of a code such as `a;b`.
    is_clause = any(len(value.split()) >= CLAUSE_WORDS for value in values)
    if values[1:] and (is_clause or SEPARATOR not in cell) and by_value.places(text, cell):
        return [cell]
    # What is not in the text may stand for no value, or be one value a line.
    return [
        part
        for value in values
        for part in ([value] if by_value.places(text, value) else value.splitlines())
        if part.strip() and (part.casefold() not in NOTHING or part in text)
    ]


def _found(rows: Sequence[Row], column: int, text: int) -> list[tuple[bool, str, Row]]:
    """Each value of a column, and whether it is a part of its row's text."""
    return [
        (bool(by_value.places(row.cells[text], value)), value, row)
        for row in [row for row in rows if row.cells[column].strip()][:SAMPLE_ROWS]
        for value in _values(row.cells[column], row.cells[text])
    ]


def _text_column(table: Table, rows: Sequence[Row], name: str | None) -> int:
    """Without a name or a `text` column, the one that holds most of the other cells."""
    if name is None and table.find("text") is None:
        held = [
            sum(
                len(value) < len(row.cells[i]) and value.casefold() in row.cells[i].casefold()
                for row in rows[:SAMPLE_ROWS]
                for cell in row.cells
                for value in split_values(cell)
                if len(value) > 1 and cell is not row.cells[i]
            )
            for i in range(len(table.columns))
        ]
        if max(held):
            return held.index(max(held))
    return table.text_index(name)


def _headings(table: Table, text: int) -> dict[int, str]:
    """The other columns' names. `tag` writes `colour (2)` after an input's own `colour`."""
    headings = {i: " ".join(cell.split()) for i, cell in enumerate(table.header)}
    for i, heading in list(headings.items()):
        stem = re.sub(r" \(\d+\)$", "", heading)
        if stem != heading and stem in headings.values():
            headings = {j: name for j, name in headings.items() if name != stem} | {i: stem}
    return {i: name for i, name in headings.items() if name and i != text}


def _label_columns(table: Table, rows: Sequence[Row], text: int, skips: Skips) -> dict[int, str]:
    """The columns in which at least half of the values are in their texts."""
    labels, ignored = {}, []
    for i, heading in _headings(table, text).items():
        is_place = heading in ("file", "line") or (i < text and heading.casefold() in IDS)
        is_copy = 2 * sum(row.cells[i] == row.cells[text] for row in rows) > len(rows)
        found = [] if is_place or is_copy else _found(rows, i, text)
        misses = [(value, row) for hit, value, row in found if not hit]
        # A quantity or a running number is often in its text by chance.
        numbers = all(re.fullmatch(r"\d{1,2}", value) for _, value, _ in found)
        if found and (4 if numbers else 2) * len(misses) <= len(found):
            labels[i] = heading
        elif found:
            value, row = misses[0]
            ignored.append(f"the {heading} value {value[:40]!r} in row {row.number}")
            sparse = not all(row.cells[i].strip() for row in rows)
            if re.search(r"[^\W\d]", value) and (sparse or len(misses) < len(found)):
                skips.add("columns whose values are mostly not in their texts", ignored[-1])
    if ignored:
        logger.info(f"{table.path}: not in its text, so no label: {', '.join(ignored)}")
    if not labels and not any("](" in row.cells[text] for row in rows):
        raise UnknownLayout(
            f"{table.path}: no column holds words from the texts under {table.columns[text]!r}. "
            "Give each label a column, with a semicolon between its values."
            + "".join(f"\n  Not in its text: {miss}." for miss in ignored)
        )
    return labels


def read(
    table: Table, rows: Sequence[Row], skips: Skips, labels: Labels | None, text_column: str | None
) -> Iterator[Record]:
    text = _text_column(table, rows, text_column)
    names = label_names(labels or ())
    given = {name.casefold(): name for name in names} | {name: name for name in names}
    columns = {
        i: label
        for i, heading in _headings(table, text).items()
        if (label := given.get(heading) or given.get(heading.casefold()))
    } or _label_columns(table, rows, text, skips)
    logger.info(f"{table.path}: the texts are in the column {table.columns[text]!r}")
    for row in rows:
        where, own = f"{table.path}, row {row.number}", row.cells[text]
        if not own.strip():
            skips.add("rows without a text", where)
            continue
        with skips.row():
            values = [
                (label, x) for i, label in columns.items() for x in _values(row.cells[i], own)
            ]
            yield (
                by_value.to_record(own, values, where)
                if columns
                else inline.parse(own.strip(), where)
            )
