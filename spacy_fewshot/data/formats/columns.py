"""Telling which of a CoNLL file's columns hold the words and the tags."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..tags import BARE, PREFIXED, is_io, is_tag

BLANKS = {"_", "-", "*"}
NUMBER = re.compile(r"\d+([-.]\d+)?")
CHUNK = re.compile(r"[BIES]-(NP|VP|PP|ADJP|ADVP|SBAR|PRT|CONJP|INTJ|LST|UCP|NC|VC|PC)")
# In fewer rows than this, a column of words may look like tags or ids by chance.
MANY_ROWS = 20
Column = Sequence[str]


class Layout(NamedTuple):
    width: int
    word: int
    # The columns of entity tags, and whether each is in the IO scheme.
    tags: list[int]
    io: list[bool]
    # The first column numbers the words.
    numbered: bool


def _share(column: Column) -> float:
    return sum(count for cell, count in Counter(column).items() if is_tag(cell)) / len(column)


def _is_all_tags(column: Column) -> bool:
    filled = [cell for cell in column if cell not in BLANKS]
    named = any(cell == "O" or PREFIXED.fullmatch(cell) for cell in filled)
    return (named or len(filled) == len(column)) and _share(filled) >= 0.9


def _is_about_entities(column: Column) -> bool:
    """Chunk tags are not, nor is a bare B and I beside tags with labels."""
    named = [cell for cell in column if cell != "O" and cell not in BLANKS]
    return 2 * sum(cell in BARE or bool(CHUNK.fullmatch(cell)) for cell in named) <= len(named)


def _tag_columns(columns: Sequence[Column]) -> list[int]:
    sure = [i for i, column in enumerate(columns) if _is_all_tags(column)]
    # The IO scheme's labels look like any word, and so do mistyped tags.
    likely = [
        (_share(column), i)
        for i, column in enumerate(columns)
        if i not in sure and (4 * column.count("O") >= len(column) or _share(column) > 0.6)
    ]
    if likely and (
        len(columns[0]) >= MANY_ROWS or not any(_is_about_entities(columns[i]) for i in sure)
    ):
        sure = sorted([*sure, max(likely)[1]])
    if len(sure) == len(columns):
        sure.remove(min(sure, key=lambda i: _share(columns[i])))
    named = [i for i in sure if _is_about_entities(columns[i]) and set(columns[i]) != {"O"}]
    return named or [i for i in sure if not any(map(CHUNK.fullmatch, columns[i]))] or sure


def _is_numbers(column: Column) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in column) > 0.75 * len(column)


def _is_id(column: Column) -> bool:
    """It numbers the words, or names their sentence or document."""
    repeats = sum(a == b for a, b in pairwise(column))
    return _is_numbers(column) or (repeats > 1 and 2 * repeats > len(column))


def find_layout(rows: Sequence[Sequence[str]]) -> Layout | None:
    """None unless one column holds tags and another holds single words."""
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda n: (widths[n], n), default=0)
    if width < 2:
        return None
    columns = list(zip(*(cells for cells in rows if len(cells) == width), strict=True))
    tags = _tag_columns(columns)
    others = [i for i in range(width) if i not in tags]
    word = next((i for i in others if not _is_id(columns[i])), others[0])
    if not tags or 2 * sum(" " in cell for cell in columns[word]) > len(columns[word]):
        return None
    io = [is_io(cell for cell in columns[i] if cell not in BLANKS) for i in tags]
    return Layout(width, word, tags, io, word > 0 and _is_numbers(columns[0]))
