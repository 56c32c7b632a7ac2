"""Several values in one cell of a table: `Red; Navy blue`."""

import re
from collections.abc import Iterable

SEPARATOR = "; "
QUOTED = r'"((?:[^"]|"")*;(?:[^"]|"")*)"'
VALUE = re.compile(rf"\s*(?:{QUOTED}\s*(?:;|$)|([^;]+))")
# A spreadsheet takes a CSV cell that starts so for a formula, unless an apostrophe comes first.
GUARDED_FORMULA = re.compile(r"'(?='*\s*[=+\-@]|[\t\r])")


def join_values(values: Iterable[str]) -> str:
    """Distinct values in their order, each on one line. One that holds a semicolon is quoted."""
    distinct = dict.fromkeys(" ".join(value.split()) for value in values)
    return SEPARATOR.join(
        '"' + value.replace('"', '""') + '"' if ";" in value else value for value in distinct
    )


def split_values(cell: str) -> list[str]:
    """The inverse of `join_values`."""
    values = (quoted.replace('""', '"') or plain.strip() for quoted, plain in VALUE.findall(cell))
    return [value for value in values if value]


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that kept it from being a formula."""
    return cell[1:] if GUARDED_FORMULA.match(cell) else cell
