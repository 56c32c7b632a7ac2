"""Values laid out as forms, `key=value` lines, markup, tables and lists."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .pages import Page

# What stands before a key, between key and value, after the value, and between fields.
KEYED = (
    *(
        ("", mark, "", "\n")
        for mark in (": ", ": ", ":", ":  ", "  ", "\t", " - ", " : ", ":\n", " ")
    ),
    *(("", ": ", "", between) for between in ("\n\n", "  ", " | ", ", ", "; ", ". ", " ")),
    *(("", "=", "", between) for between in (" ", " ", "&", ";", ", ", "\n")),
    *(("", " ", "", between) for between in (" ", " ", " ", ", ")),
    ('"', '": "', '"', ", "),
    ("", '="', '"', " "),
    ("<", ">", "</{}>", "\n"),
    ("<td>", "</td><td>", "</td>", "\n"),
    ("**", ":** ", "", "\n"),
    ("- ", ": ", "", "\n"),
    ("", "[", "]", " "),
    ("", " (", ")", ", "),
)
BETWEEN_VALUES = (
    ", ",
    ", ",
    ". ",
    ". ",
    " ",
    " ",
    "; ",
    ": ",
    " - ",
    " / ",
    "\n",
    "\n",
    "\t",
    " | ",
    ",",
)
AROUND_VALUES = (*[("", "")] * 8, ("(", ")"), ('"', '"'), ("[", "]"))
BETWEEN_CELLS = ("\t", "\t", "  ", " | ", ",", ";", "|")
BETWEEN_ITEMS = (
    "\n",
    "\t",
    "\n",
    "\n",
    "\n",
    "\t",
    "\n- ",
    "\n* ",
    "\n• ",
    ", ",
    "; ",
    " / ",
    " | ",
    "  ",
    ",",
)
KEY_CASES: tuple[Callable[[str], str], ...] = (
    str.lower, str.upper, str.title, str.title, str.capitalize,
    lambda key: key.lower().replace(" ", "_"), lambda key: key.title().replace(" ", ""),
)  # fmt: skip


class Cell(NamedTuple):
    key: str
    # The value in parts, each with its label or None: a unit may lie outside the mention.
    parts: Sequence[tuple[str, str | None]]

    def write(self, page: Page) -> None:
        for text, label in self.parts:
            page.write(text, label)


Row = Sequence[Cell]


@dataclass(frozen=True)
class Template:
    """One way to write rows. The same seed gives the same punctuation."""

    seed: float
    shows_keys: bool = True

    def write(self, page: Page, rows: Sequence[Row]) -> None:
        rng = random.Random(self.seed)
        case = rng.choice(KEY_CASES)
        if self.shows_keys and len(rows) > 1:
            return _table(page, rows, case, rng.choice(BETWEEN_CELLS))
        keyed = rng.choice(KEYED)
        for row in rows:
            page.write("\n" * bool(page.text))
            if self.shows_keys:
                _keyed(page, row, case, keyed)
            else:
                _in_order(page, row, self.seed)


def _keyed(page: Page, row: Row, case: Callable[[str], str], marks: Sequence[str]) -> None:
    before, middle, after, between = marks
    for i, cell in enumerate(row):
        page.write(between * (i > 0) + before + case(cell.key) + middle)
        cell.write(page)
        page.write(after.format(case(cell.key)))


def _in_order(page: Page, row: Row, seed: float) -> None:
    """No keys: a field is known by its place and the punctuation around it."""
    for i, cell in enumerate(row):
        rng = random.Random(f"{seed}{cell.key}")
        opens, closes = rng.choice(AROUND_VALUES)
        page.write(rng.choice(BETWEEN_VALUES) * (i > 0) + opens)
        cell.write(page)
        page.write(closes)


def _table(page: Page, rows: Sequence[Row], case: Callable[[str], str], between: str) -> None:
    page.write("\n" * bool(page.text) + between.join(case(cell.key) for cell in rows[0]))
    for row in rows:
        for i, cell in enumerate(row):
            page.write(between if i else "\n")
            cell.write(page)


def write_list(page: Page, cells: Row, rng: random.Random) -> None:
    """Items of one kind, with or without their key as a heading."""
    between = rng.choice(BETWEEN_ITEMS)
    page.write(rng.choice(("\n", "\n\n")) * bool(page.text))
    if rng.random() < 0.4:
        page.write(rng.choice(KEY_CASES)(cells[0].key) + rng.choice((":\n", ": ", "\n")))
    for i, cell in enumerate(cells):
        page.write(between if i else between[1:] * between.startswith("\n"))
        cell.write(page)
