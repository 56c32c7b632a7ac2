"""Cutting texts into passages that are quick to label: whole paragraphs or whole sentences."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import regex

from ..data.formats.files import suffix
from ..data.rows import Row, SourcedRow
from ..data.text_files import JSON_SUFFIXES

# In characters: a heading, which joins what follows; a few sentences; a paragraph that stays
# whole; and a sentence or a block of lines that stays whole.
HEADING, USUAL, PARAGRAPH, LONGEST = 80, 300, 500, 1200
# A character of Chinese or Japanese says about as much as three of English.
DENSE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]+")
VISIBLE = regex.compile(r"[^\s\p{Cf}\p{Cc}]")
CLOSE = r"""[\p{Pe}\p{Pf}"']*"""
# Each pattern ends where the next part starts.
BLANK_LINE = regex.compile(r"\n[^\S\n]*\n\s*|[\f\u2029]\s*")
# No sentence ends at an initial, a title, "e.g.", a small number, or a word in capitals.
SHORT_FORM = r"\b\p{Lu}\p{Ll}{0,3}|\p{Lu}|\b(?:\p{L}|vs|al|cf|\d\d?)|(?:^|\n|\. ) ?[\d.]{1,6}"
SENTENCE_END = regex.compile(
    rf"(?:\.(?<!(?:{SHORT_FORM})\.)"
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


def _packed(parts: Iterable[str], most: int) -> list[str]:
    """Neighbours joined while they fit in `most`. A heading or a few last words are not alone."""
    packs: list[list[str]] = []
    size = 0
    for part in parts:
        if not packs or (size >= HEADING and size + _size(part) > most):
            packs.append([])
            size = 0
        packs[-1].append(part)
        size += _size(part)
    if len(packs) > 1 and size < HEADING / 2:
        packs[-2:] = [packs[-2] + packs[-1]]
    return ["".join(pack) for pack in packs]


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
    """Whether a file's lines are prose that was broken at a margin, and not one text each.

    Many lines then reach the margin in mid-sentence, and the next one goes on in lower case. Lists
    and logs may do that too, but their lines are of any length, or they have no full stops. In a
    script without capitals, only a line that all but touches the margin counts.
    """
    sizes = sorted(_size(line.rstrip()) for line in lines if line)
    margin = sizes[len(sizes) * 9 // 10]
    pairs = [(line.rstrip(), after) for line, after in pairwise(lines) if line and after]
    full = [(line, after) for line, after in pairs if _size(line) >= 0.75 * margin]
    broken = [(line, after) for line, after in full if not STOP.search(line)]
    running_on = sum(
        bool(RUNS_ON.match(after) or (_size(line) >= 0.94 * margin and CASELESS.match(after)))
        for line, after in broken
    )
    stops = sum(bool(STOP.search(line) or SENTENCE_END.search(line)) for line in lines)
    return (
        30 <= margin <= 250
        and len(broken) >= 0.5 * len(full)
        and running_on >= max(0.4 * len(broken), 0.2 * len(pairs), 1)
        and stops >= 0.1 * len(sizes)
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
            if file and is_wrapped(_joined(block[:JUDGED_LINES]).split("\n")):
                yield Passage(_joined(block), file)
            else:
                yield from (Passage(row["text"], _where(row)) for row in block)


def read_passages(texts: Iterable[str | Row]) -> Iterator[Passage]:
    """The passages of strings, or of the rows that `read_texts` gives."""
    rows = ({"text": text} if isinstance(text, str) else text for text in texts)
    for text, where in _unwrapped(rows):
        yield from (Passage(part, where) for part in split_passages(text))
