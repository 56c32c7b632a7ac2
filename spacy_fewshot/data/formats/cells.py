"""Several values in one cell of a table: `Red; Navy blue`."""

import re
from collections.abc import Iterable

SEPARATOR = "; "
VALUE = re.compile(r'\s*("(?:[^"]|"")*")\s*(?:;|$)|[^;]+')
# A spreadsheet takes a CSV cell that starts so for a formula, unless an apostrophe comes first.
GUARDED_FORMULA = re.compile(r"'(?='*\s*[=+\-@]|[\t\r])")


def _quoted(value: str) -> str:
    looks_quoted = value.startswith('"') and (value.count('"') % 2 or '""' in value)
    return '"' + value.replace('"', '""') + '"' if ";" in value or looks_quoted else value


def _unquoted(match: re.Match[str]) -> str:
    inner = (match[1] or "")[1:-1]
    if ";" in inner or '""' in inner:
        return inner.replace('""', '"')
    return match[1] or match[0].strip()


def join_values(values: Iterable[str]) -> str:
    """Distinct values in their order, each on one line. One that holds a semicolon is quoted."""
    return SEPARATOR.join(map(_quoted, dict.fromkeys(" ".join(value.split()) for value in values)))


def split_values(cell: str) -> list[str]:
    """The inverse of `join_values`."""
    return [value for value in map(_unquoted, VALUE.finditer(cell)) if value]


def unguarded(cell: str) -> str:
    """A cell without the apostrophe that kept it from being a formula."""
    return cell[1:] if GUARDED_FORMULA.match(cell) else cell
