"""Word lists: one term a line, or `entity_ruler` patterns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import FewshotError
from ..labels import clean_label
from ..records import check_characters, too_long
from . import JSON_SUFFIXES, json_rows, suffix
from .files import Skips, numbered_lines, read_text

Terms = Mapping[str, Sequence[str] | str | Path] | str | Path
LITERAL_KEYS = {"ORTH", "TEXT", "LOWER", "NORM", "LEMMA"}
MAX_TERMS = 200_000


def _literal(pattern: Any) -> str | None:
    if isinstance(pattern, str):
        return pattern
    pairs = [pair for token in pattern for pair in token.items()]
    plain = all(key.upper() in LITERAL_KEYS and isinstance(value, str) for key, value in pairs)
    return " ".join(value for _, value in pairs) if plain and len(pairs) == len(pattern) else None


def _patterns(path: Path) -> Iterator[tuple[str, str]]:
    skips = Skips(path)
    for where, value in json_rows.values(path, read_text(path)):
        for row in value if isinstance(value, list) else [value]:
            try:
                label, term = clean_label(row["label"], where), _literal(row["pattern"])
            except (AttributeError, LookupError, TypeError) as error:
                raise FewshotError(
                    f'{where}: expected {{"label": ..., "pattern": ...}}.'
                ) from error
            if term is None:
                skips.add("patterns that are not plain words", where)
            else:
                yield label, term
    skips.report()


def _pairs(terms: Terms) -> Iterator[tuple[str, str]]:
    if not isinstance(terms, Mapping):
        yield from _patterns(Path(terms))
        return
    for label, words in terms.items():
        if isinstance(words, str | Path):
            path = Path(words)
            if suffix(path) in JSON_SUFFIXES:
                words = [term for _, term in _patterns(path)]
            else:
                words = [line for _, line in numbered_lines(read_text(path))]
        if not isinstance(words, list | tuple | set) or not all(isinstance(w, str) for w in words):
            raise FewshotError(f"terms[{label!r}] must be a list of strings, or a file's path.")
        yield from ((clean_label(label, "terms"), word) for word in words)


def read_terms(terms: Terms) -> list[tuple[str, str]]:
    """Sorted (label, term) pairs."""
    pairs = sorted({(label, term.strip()) for label, term in _pairs(terms) if term.strip()})
    if not pairs:
        raise FewshotError(f"terms holds no word: {terms}")
    if len(pairs) > MAX_TERMS:
        raise FewshotError(f"There are {len(pairs):,} terms, and the limit is {MAX_TERMS:,}.")
    for label, term in pairs:
        check_characters(term, f"The {label} term {term[:40]!r}")
        if fault := too_long(term):
            raise FewshotError(
                f"The {label} term that starts {term[:40]!r} {fault}. Give one term a line."
            )
    return pairs
