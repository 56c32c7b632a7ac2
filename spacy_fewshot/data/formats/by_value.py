"""Examples that give each label's values, and not their offsets."""

import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...errors import FewshotError
from ..labels import clean_label
from ..records import Mark, Record
from . import spans
from .files import Skips
from .offsets import cuts_a_word
from .rows import Rows, read_each

Range = tuple[int, int]
# Where a value is only a part of a name or a number: `Red|Bull`, `2.|5`, `2|.5`, `men'|s`.
JOINED = re.compile(r"(?<=[a-z])[A-Z]|(?<=\d[.,:])\d|(?<=\d)[.,:]\d|(?<=\w['’])\w")
# Spreadsheets and editors curl quotes as they are typed.
QUOTES = {**dict.fromkeys("'‘’", "['‘’]"), **dict.fromkeys('"“”', '["“”]')}


def _pattern(value: str) -> str:
    forms = dict.fromkeys([value, *(unicodedata.normalize(form, value) for form in ("NFC", "NFD"))])  # type: ignore[arg-type]
    return "|".join(
        r"\s+".join("".join(QUOTES.get(c) or re.escape(c) for c in word) for word in form.split())
        for form in forms
    )


def places(text: str, value: str, any_case: bool = True) -> list[Range]:
    """Where a value stands as whole words, however the text's lines are wrapped."""
    pattern, found, at = re.compile(_pattern(value), re.IGNORECASE * any_case), [], 0
    while value.strip() and (match := pattern.search(text, at)):
        whole = not any(cuts_a_word(text, edge) for edge in match.span())
        found += [match.span()] * whole
        at = match.end() if whole else match.start() + 1
    return found


def to_record(text: str, values: Iterable[tuple[str, str]], where: str) -> Record:
    """From (label, value) pairs. A value with several likely places becomes alternatives."""
    marks: set[Mark] = set()
    alternatives, unknown = [], set()
    # The length of the longest value that may cover each character.
    taken = [0] * len(text)
    counts = Counter((label, " ".join(value.split())) for label, value in values if value.strip())
    missing = []
    for (label, value), count in sorted(counts.items(), key=lambda item: -len(item[0][1])):
        found, same_case = places(text, value), set(places(text, value, any_case=False))
        if not found:
            missing.append(f"the {label} value {reprlib.repr(value)} is not in its text")
            continue
        free = [(a, b) for a, b in found if max(taken[a:b]) <= len(value)] or found
        apart = [pair for pair in free if not any(JOINED.match(text, at) for at in pair)] or free
        best = [pair for pair in apart if pair in same_case] or apart
        unknown |= set(apart) - set(best)
        for start, end in best:
            taken[start:end] = [max(length, len(value)) for length in taken[start:end]]
        own = tuple(Mark(start, end, label) for start, end in best)
        if len(own) <= count:
            marks.update(own)
        else:
            alternatives.append(own)
    if missing:
        raise FewshotError(f"{where}: {', and '.join(missing)}, {reprlib.repr(text)}.")
    unknown -= {mark[:2] for mark in marks}
    return Record(
        text,
        tuple(sorted(marks)),
        where,
        tuple(sorted(unknown)),
        alternatives=tuple(sorted(set(alternatives))),
    )


def _is_quote(entity: Any) -> bool:
    """An entity as in `{"text": "Red", "label": "colour"}`, which has no offsets."""
    keys = set(entity) if isinstance(entity, Mapping) else set()
    return {"text", "label"} <= keys and not any(start in keys for start, _ in spans.OFFSET_KEYS)


def _entities(row: dict[str, Any]) -> list[tuple[Any, Any]] | None:
    """Labels with their values, if the row gives its entities so."""
    entities = row.get("entities")
    if isinstance(entities, Mapping):
        return list(entities.items())
    if isinstance(entities, list) and entities and all(map(_is_quote, entities)):
        return [(entity["label"], entity["text"]) for entity in entities]
    return None


def matches(row: dict[str, Any]) -> bool:
    return spans.matches(row) and "spans" not in row and _entities(row) is not None


def _values(row: dict[str, Any], where: str) -> Iterator[tuple[str, str]]:
    for label, given in _entities(row) or ():
        for value in given if isinstance(given, list | tuple | set) else [given]:
            if isinstance(value, str | int | float) and not isinstance(value, bool):
                if value == value:  # pandas has NaN for an empty cell
                    yield clean_label(label, where), str(value)
            elif value is not None:
                raise FewshotError(
                    f"{where}: {reprlib.repr(value)} is no value of {label!r}. Give the words "
                    'themselves, as in "entities": {"colour": ["Red"]}.'
                )


def read(rows: Rows, skips: Skips) -> list[Record]:
    return read_each(rows, skips, lambda row, at: [to_record(row["text"], _values(row, at), at)])
