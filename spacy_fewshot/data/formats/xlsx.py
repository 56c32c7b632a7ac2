"""The cells of an Excel workbook, as text."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

lazy import openpyxl

from ...errors import FewshotError, FewshotWarning

SAMPLE_ROWS = 20
FIXED_DIGITS = re.compile(r"(0+)(?:\.(0+))?(%?)")
ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
DAMAGE = (OSError, EOFError, LookupError, SyntaxError, ValueError, zipfile.BadZipFile, zlib.error)


def _number(value: float, number_format: str) -> str:
    if not (match := FIXED_DIGITS.fullmatch(number_format)):
        return str(value) if isinstance(value, int) else f"{value:.15g}"
    whole, decimals, percent = len(match[1]), len(match[2] or ""), match[3]
    width = whole + decimals + bool(decimals)
    return f"{value * (100 if percent else 1):0{width}.{decimals}f}{percent}"


def _cell(cell: Any) -> tuple[str, Any]:
    """A cell's text, and its value to write back."""
    value = cell.value
    if value is None or isinstance(value, str):
        text = ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value or "")
        return text, text
    if isinstance(value, bool):
        return str(value).upper(), value
    if isinstance(value, int | float):
        text = _number(value, cell.number_format or "")
        return text, text if re.match(r"0\d", text) else value
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    return str(value), value


def _likeness(sheet: Any, column: str) -> tuple[bool, int]:
    """How like the table a sheet starts: whether it names the column, and has rows and columns."""
    rows = [[x for x in row if x is not None] for row in islice(sheet.values, SAMPLE_ROWS)]
    named = any(str(x).strip().casefold() == column.casefold() for row in rows for x in row)
    return named, min(sum(len(row) > 1 for row in rows), 3)


def sheet_rows(path: Path, column: str) -> Iterator[tuple[int, tuple[list[str], list[Any]]]]:
    """The numbered rows of the first visible sheet with a table. A formula gives its result."""
    try:
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            filled = [sheet for sheet in visible if any(map(any, sheet.values))]
            filled.sort(key=lambda sheet: _likeness(sheet, column), reverse=True)
            if others := [sheet.title for sheet in filled[1:]]:
                message = f"{path}: only the sheet {filled[0].title!r} is read, and not {others}."
                warnings.warn(message, FewshotWarning, stacklevel=1)
            for number, row in enumerate(filled[0].rows if filled else (), 1):
                cells = [_cell(cell) for cell in row]
                yield number, ([text for text, _ in cells], [value for _, value in cells])
    except DAMAGE as error:
        raise FewshotError(f"{path} cannot be read as an xlsx workbook: {error}") from error
