"""A text to tag, with the file, line and other fields that it came with."""

from collections.abc import Container
from typing import Any, NamedTuple

Row = dict[str, Any]


class Layout(NamedTuple):
    """What it takes to write a table again as it was."""

    titles: list[list[Any]]  # the rows above the header
    header: dict[str, str]  # from each column's distinct name to its heading as written
    delimiter: str


class Origin(NamedTuple):
    file: str
    line: int
    # What the file has there: a table's cells by column, a JSON object, or just the text.
    fields: Row
    layout: Layout | None = None
    # The empty rows above this one, in a table.
    gap: int = 0
    is_document: bool = False


class SourcedRow(Row):
    """The origin's fields, with the text as `text` and the file and line in `meta`."""

    def __init__(self, text: str, origin: Origin) -> None:
        super().__init__(origin.fields)
        self.origin = origin
        if self.get("text", text) != text:
            self._set_aside("text")
        if origin.layout and "spans" in self:
            self._set_aside("spans")
        if not isinstance(self.get("meta", {}), dict):
            self._set_aside("meta")
        meta = dict(self.get("meta", ()))
        meta[free_name("file", meta)] = origin.file
        meta[free_name("line", meta)] = origin.line
        self.update(text=text, meta=meta)

    def _set_aside(self, key: str) -> None:
        name = free_name(key, self)
        self[name] = self.pop(key)


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, or else the first of `name (2)`, `name (3)` and so on that is not taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name} ({number})"
    return candidate
