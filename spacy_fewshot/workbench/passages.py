"""Cutting texts into passages that are quick to label: whole paragraphs or whole sentences."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import regex

from ..data.formats.files import suffix
from .rows import Row, SourcedRow
from .text_files import JSON_SUFFIXES

# In characters: a heading, which joins what follows; a few sentences; a paragraph that stays
# whole; and a sentence or a block of lines that stays whole.
HEADING, USUAL, PARAGRAPH, LONGEST = 80, 300, 500, 1200
# A character of Chinese or Japanese says about as much as three of English.
DENSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")
VISIBLE = regex.compile(r"[^\s\p{Cf}\p{Cc}]")
CLOSE = r"""[\p{Pe}\p{Pf}"']*"""
# Each pattern ends where the next part starts.
BLANK_LINE = regex.compile(r"\n[^\S\n]*\n\s*|[\f\u2029]\s*")
# Not after an initial, a title, "e.g.", a clause's number or a word in capitals.
SENTENCE_END = regex.compile(
    r"(?:\.(?<!(?:\b\p{Lu}\p{Ll}{0,3}|\p{Lu}|\b\p{L}|\b(?:vs|al|cf)|(?:^|\n|\. ) ?[\d.]{1,6})\.)"
    rf"""|[!?؟।]){CLOSE}(?:\s+(?=[\p{{Ps}}\p{{Pi}}"'¿¡]?[\p{{Lu}}\p{{Lo}}])|\s*\n\s*(?=[\d(]))"""
    rf"|[。！？]+{CLOSE}\s*"
)
# For what is too long and has no sure end of a sentence, best first.
WEAK_ENDS = [
    regex.compile(pattern)
    for pattern in (r"[.!?;]\s*\n\s*", r"\n\s*", r"[.!?;]\s+|；", r"\s+|[，、]", r"(?s).{100}")
]
STOP = regex.compile(rf"[\p{{L}}\d\p{{Pe}}][.!?؟।。！？]{CLOSE}\s*$")
RUNS_ON = regex.compile(r"\s*\p{Ll}+[,.;]?(?:\s|$)")
CASELESS = regex.compile(r"\s*\p{Lo}")
# A file is taken this many lines at a time, and their wrapping is judged on the first few.
JOINED_LINES, JUDGED_LINES = 20_000, 500


class Passage(NamedTuple):
    text: str
    # The file and line, for the reader.
    where: str = ""


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text) + 2 * sum(map(len, DENSE.findall(text)))


def _cut(text: str, end: regex.Pattern) -> list[str]:
    edges = [0, *(match.end() for match in end.finditer(text)), len(text)]
    return [text[first:last] for first, last in pairwise(edges) if first < last]


def _packed(parts: Iterable[str], most: int) -> Iterator[str]:
    """Neighbours joined, while they fit in `most` or the first is only a heading."""
    pack, size = "", 0
    for part in parts:
        if size >= HEADING and size + _size(part) > most:
            yield pack
            pack, size = "", 0
        pack, size = pack + part, size + _size(part)
    if pack:
        yield pack


def _shortened(text: str, ends: Sequence[regex.Pattern]) -> Iterable[str]:
    if _size(text) <= LONGEST or not ends:
        return [text]
    parts = (short for part in _cut(text, ends[0]) for short in _shortened(part, ends[1:]))
    return _packed(parts, PARAGRAPH)


def split_passages(text: str) -> list[str]:
    """Consecutive parts of `text`, which lose nothing but the white space between them."""
    parts: Iterable[str] = [text]
    if _size(text) > USUAL:
        parts = []
        for paragraph in _packed(_cut(text, BLANK_LINE), 0):
            whole = _size(paragraph) <= PARAGRAPH
            for part in [paragraph] if whole else _packed(_cut(paragraph, SENTENCE_END), USUAL):
                parts += _shortened(part, WEAK_ENDS)
    return [part.strip() for part in parts if VISIBLE.search(part)]


def is_wrapped(lines: Sequence[str]) -> bool:
    """Whether lines are prose that was broken at a margin, and not one text each.

    Many lines then reach the margin in mid-sentence, and the next one goes on in lower case. Lists
    and logs may do that too, but their lines are of any length, or they have no full stops. In a
    script without capitals, only a line that all but touches the margin counts.
    """
    sizes = [_size(line.rstrip()) for line in lines]
    margin = sorted(sizes)[len(sizes) * 9 // 10]
    full = [i for i, size in enumerate(sizes[:-1]) if size >= 0.75 * margin]
    broken = [i for i in full if not STOP.search(lines[i])]
    running_on = sum(
        bool(
            RUNS_ON.match(lines[i + 1])
            or sizes[i] >= 0.94 * margin
            and CASELESS.match(lines[i + 1])
        )
        for i in broken
    )
    stops = sum(bool(STOP.search(line) or SENTENCE_END.search(line)) for line in lines)
    return (
        30 <= margin <= 250
        and len(broken) >= 0.6 * len(full)
        and running_on >= max(0.4 * len(broken), 0.2 * len(lines))
        and stops >= 0.1 * len(lines)
    )


def _text_file(row: Row) -> str | None:
    """The row's file, if the row is one line of plain text."""
    if not isinstance(row, SourcedRow):
        return None
    file, _, fields, layout, _, is_document = row.origin
    is_line = fields.keys() == {"text"} and not layout and not is_document
    return file if is_line and suffix(Path(file)) not in JSON_SUFFIXES else None


def _where(row: Row) -> str:
    if not isinstance(row, SourcedRow):
        return ""
    origin = row.origin
    return origin.file if origin.is_document else f"{origin.file}, line {origin.line}"


def _joined(rows: Sequence[SourcedRow]) -> str:
    """Lines as their file has them. A jump in their numbers is a blank line."""
    gaps = [after.origin.line - row.origin.line for row, after in pairwise(rows)]
    pairs = zip(rows, [*gaps, 0], strict=True)
    return "".join(row["text"] + "\n" * min(gap, 2) for row, gap in pairs)


def _unwrapped(rows: Iterable[Any]) -> Iterator[Passage]:
    """Each row's text, or the whole text of a hard-wrapped file."""
    for file, lines in groupby(rows, _text_file):
        while block := list(islice(lines, JOINED_LINES if file else 1)):  # noqa: B031
            if file and is_wrapped([row["text"] for row in block[:JUDGED_LINES]]):
                yield Passage(_joined(block), file)
            else:
                yield from (Passage(row["text"], _where(row)) for row in block)


def read_passages(texts: Iterable[str | Row]) -> Iterator[Passage]:
    """The passages of strings, or of the rows that `tagging.read_texts` gives."""
    rows = ({"text": text} if isinstance(text, str) else text for text in texts)
    for text, where in _unwrapped(rows):
        yield from (Passage(part, where) for part in split_passages(text))
