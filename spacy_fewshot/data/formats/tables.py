"""CSV, TSV and xlsx as spreadsheets save them, streamed as a header and numbered rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple

from ...errors import FewshotError
from .files import Skips, stream_lines, suffix
from .xlsx import sheet_rows

TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx"}
DELIMITERS = ",;\t|"
DECLARED_DELIMITER = re.compile(r'"?sep=(.)"?\W*', re.IGNORECASE)
SAMPLE_ROWS = 50
MAX_TITLE_ROWS = 10
MAX_CELL_CHARACTERS = 20_000_000


class Row(NamedTuple):
    # The row's number in a spreadsheet, and the line of the file on which it starts.
    number: int
    line: int
    # One string for each column.
    cells: list[str]
    # The same cells to write back. In an xlsx, numbers and dates keep their type.
    values: list[Any]


@dataclass(frozen=True)
class Table:
    path: Path
    # The header's cells as they are written, and a distinct name for each column.
    header: list[str]
    columns: list[str]
    # The rows below the header, but for the empty ones.
    rows: Iterator[Row]
    delimiter: str
    # The rows above the header.
    titles: list[Row]
    header_number: int

    def find(self, name: str) -> int | None:
        """A column's index by its name, in another case if need be."""
        if name in self.columns:
            return self.columns.index(name)
        folded = [_folded(column) for column in self.columns]
        return folded.index(_folded(name)) if _folded(name) in folded else None

    def text_index(self, name: str | None = None) -> int:
        """The column of texts: the one named, or else `text`, or else the only one."""
        index = self.find(name or "text")
        if index is None and (name or len(self.columns) > 1):
            raise FewshotError(
                f"{self.path} has no column {name or 'text'!r}. Its columns are {self.columns}. "
                "Name the one that holds the texts with --text-column."
            )
        return index or 0


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


def _reach(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    end = len(row.cells)
    while end and not row.cells[end - 1].strip():
        end -= 1
    return end


def _csv_rows(path: Path, **dialect: Any) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    reader, line = csv.reader(stream_lines(path), **dialect), 1
    try:
        for number, cells in enumerate(reader, 1):
            yield Row(number, line, cells, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(
            f"{path}, line {line}: a quoted cell does not end where it should ({error}). "
            "Put the whole cell in quotes, and double each quote inside it."
        ) from error


def _xlsx_rows(path: Path, column: str) -> Iterator[Row]:
    return (Row(number, number, *row) for number, row in sheet_rows(path, column))


def _sample(rows: Iterator[Row]) -> list[Row]:
    filled = (row for row in rows if _reach(row))
    return [r for r in islice(filled, SAMPLE_ROWS) if not DECLARED_DELIMITER.fullmatch(_line(r))]


def _line(row: Row) -> str:
    return ",".join(row.cells).strip()


def _names(row: Row, column: str) -> bool:
    return _folded(column) in map(_folded, row.cells)


def _header(sample: Sequence[Row], column: str) -> Row:
    """The first row that names `column`, or else the first that is too wide for a title."""
    first = sample[:MAX_TITLE_ROWS]
    width = median_low(map(_reach, sample[len(sample) // 2 :]))
    if named := next((row for row in first if _names(row, column)), None):
        return named
    for row, following in zip(first, sample[1:], strict=False):
        filled = sum(bool(cell.strip()) for cell in row.cells)
        stands_apart = following.number > row.number + 1 and _reach(row) < _reach(following)
        if _reach(row) >= width or (2 * filled > width and not stands_apart):
            return row
    return sample[0]


def _fit(path: Path, column: str, delimiter: str) -> tuple[bool, bool, float]:
    """How well a delimiter explains the start of a file. More is better."""
    sample: list[Row] = []
    with suppress(csv.Error):
        sample = _sample(_csv_rows(path, delimiter=delimiter))
    if not sample:
        return False, False, 0
    header = _header(sample, column)
    width, below = len(header.cells), [len(r.cells) for r in sample if r.number >= header.number]
    share = sum(1 if n == width else (1 < n < width) / 2 for n in below) / len(below)
    return _names(header, column), width > 1 and share > 0.5, share


def _dialect(path: Path, column: str) -> dict[str, Any]:
    if declared := DECLARED_DELIMITER.fullmatch(next(stream_lines(path), "")):
        delimiter = declared[1]
    else:
        usual = "\t" if suffix(path) == ".tsv" else ","
        delimiter = max(usual + DELIMITERS.replace(usual, ""), key=partial(_fit, path, column))
    sample = _sample(_csv_rows(path, delimiter=delimiter))
    later = _header(sample, column).cells[1:] if sample else []
    spaced = bool(later) and all(cell.startswith(" ") for cell in later)
    return {"delimiter": delimiter, "skipinitialspace": spaced, "strict": True}


def _distinct(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for i, cell in enumerate(header, 1):
        name = stem = " ".join(cell.split()) or f"column {i}"
        while name in names:
            copies[stem] += 1
            name = f"{stem} ({copies[stem] + 1})"
        names[name] = None
    return list(names)


def _table(path: Path, read: Callable[[], Iterator[Row]], delimiter: str, column: str) -> Table:
    sample = _sample(read())
    if not sample:
        raise FewshotError(f"{path} is empty. A table starts with a row of column names.")
    header = _header(sample, column)

    def body() -> Iterator[Row]:
        return (row for row in islice(read(), header.number, None) if _reach(row))

    # A first pass finds the width, and any damage before work is spent on the rows above it.
    width, skips = _reach(header), Skips(path)
    for row in body():
        width = max(width, _reach(row))
        if _reach(row) > len(header.cells) and suffix(path) != ".xlsx":
            skips.mend(
                f"rows with more cells than the header (does a cell with {delimiter!r} lack its "
                "quotes?), which got columns without a name",
                f"line {row.line}",
            )
    skips.report()

    def padded(row: Row) -> Row:
        if len(row.cells) == width:
            return row
        blanks = [""] * (width - len(row.cells))
        return row._replace(cells=row.cells[:width] + blanks, values=row.values[:width] + blanks)

    names = padded(header).cells
    titles = [row for row in sample if row.number < header.number]
    return Table(
        path, names, _distinct(names), map(padded, body()), delimiter, titles, header.number
    )


def read_table(path: Path, text_column: str | None = None) -> Table:
    """An xlsx or a delimited file. `text_column` helps to find the sheet and the header."""
    path, column = Path(path), text_column or "text"
    if suffix(path) == ".xlsx":
        return _table(path, partial(_xlsx_rows, path, column), ",", column)
    try:
        dialect = _dialect(path, column)
        delimiter = dialect["delimiter"]
        try:
            return _table(path, partial(_csv_rows, path, **dialect), delimiter, column)
        except csv.Error:
            if delimiter != "\t":
                raise
            # Databases and scripts write TSV in which a quote is a character like any other.
            unquoted = partial(_csv_rows, path, **dialect, quoting=csv.QUOTE_NONE)
            return _table(path, unquoted, delimiter, column)
    except csv.Error as error:
        raise FewshotError(str(error)) from error
