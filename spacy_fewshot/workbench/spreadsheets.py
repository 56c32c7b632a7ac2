"""Rows of cells as CSV, TSV or xlsx. No text becomes a formula."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

lazy from openpyxl import Workbook
lazy from openpyxl.cell import WriteOnlyCell

from ..errors import FewshotError

Cells = Iterable[Sequence[Any]]
XLSX_ROWS, XLSX_CELL_CHARACTERS = 2**20, 32_767
# What a spreadsheet would take for a formula in a CSV, but for a lone sign or a plain number.
FORMULA = re.compile(r"[\t\r]|\s*(?![+-][\d.,]*(?:\d[eE][+-]?\d+)?%?\s*\Z)[=+\-@]")
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def _guarded(value: Any) -> Any:
    if isinstance(value, str):
        return "'" + value if FORMULA.match(value) else value
    return str(value).upper() if isinstance(value, bool) else value


def write_delimited(file: IO[bytes], rows: Cells, delimiter: str) -> None:
    text = codecs.getwriter("utf-8")(file, "backslashreplace")
    csv.writer(text, delimiter=delimiter).writerows(map(_guarded, row) for row in rows)


def check_xlsx(count: int, cells: Iterable[Any], where: str) -> None:
    """Excel would cut what is over its limits. `count` is the rows so far."""
    longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
    if count > XLSX_ROWS or longest > XLSX_CELL_CHARACTERS:
        raise FewshotError(
            f"{where} does not fit in an xlsx, which holds {XLSX_ROWS:,} rows and "
            f"{XLSX_CELL_CHARACTERS:,} characters in a cell. Write a .csv."
        )


def write_xlsx(file: IO[bytes], rows: Cells) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")

    def cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if value == "" else value
        text = WriteOnlyCell(sheet, value)
        text.data_type = "s"  # or else `=...` is a formula and `#N/A` an error
        return text

    def escaped(value: Any) -> Any:
        is_text = isinstance(value, str)
        return NOT_XML.sub(lambda m: f"_x{ord(m[0]):04X}_", value) if is_text else value

    try:
        for number, row in enumerate(rows, 1):
            values = [escaped(value) for value in row]
            check_xlsx(number, values, f"Row {number:,}")
            sheet.append([cell(value) for value in values])
    finally:
        sheet.close()
    book.save(file)
