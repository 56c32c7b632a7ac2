"""CoNLL and CoNLL-U with tags in any columns, and spaCy's `word|POS|tag` sentences."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from ...errors import FewshotError
from ..records import Record
from ..tags import PREFIXED, is_tag, prefixed
from .columns import BLANKS, Layout, find_layout
from .files import Skips, numbered_lines
from .tokenised import NO_TAG, from_tags
from .unread import UnknownLayout

# A line's number and cells. One without cells ends a sentence.
Line = tuple[int, list[str]]
PIPED = re.compile(r"\S+\|(O|[BIESLU]-\S+)")
# CoNLL-U's id of several words written as one, or of a word that is only implied.
NO_WORD = re.compile(r"\d+[-.][1-9]\d*")
MISC = 9
TAG_IN_MISC = re.compile(r"(?:^|\|)(?:(?i:name|ner?|entity)=)?(O|[BIESLU][-_][^|=]+)(?:\||$)")
METADATA = re.compile(r"#\s*[\w.:-]+( id)?\s*=\s|# \w+=")
WORD_HEADINGS = {"word", "words", "token", "tokens", "form", "text"}
SAMPLE_CHARACTERS = 20_000


def _cells(line: str) -> list[str]:
    cells = line.split("\t") if "\t" in line.strip() else re.split(r"[ \t]+", line)
    return [cell.strip() for cell in cells if cell.strip()]


def _join_labels(lines: Sequence[Line]) -> None:
    """Between spaces, a label such as `B-First name` spills into more cells."""
    width = min((len(cells) for _, cells in lines if cells[1:] and cells[-1] == "O"), default=0)
    for _, cells in lines:
        spilt = 0 < width < len(cells) and not any(map(is_tag, cells[width:]))
        if spilt and PREFIXED.fullmatch(cells[width - 1]) and not cells[0].startswith("#"):
            cells[width - 1 :] = [" ".join(cells[width - 1 :])]


def _lines(text: str) -> list[Line]:
    lines: list[Line] = []
    tabbed = 2 * text.count("\t") > text.strip().count("\n")
    for number, line in numbered_lines(text):
        cells = _cells(line)
        if cells and all(map(PIPED.fullmatch, cells)):
            lines += [(number, [x.rsplit("|", 2)[0], x.rsplit("|")[-1]]) for x in cells]
            lines.append((number, []))
        elif not (METADATA.match(line) or (tabbed and line.startswith("#") and "\t" not in line)):
            lines.append((number, [] if cells[:1] == ["-DOCSTART-"] else cells))
    if not tabbed:
        _join_labels(lines)
    misc = [cells for _, cells in lines if len(cells) > MISC and cells[0].isdigit()]
    if any(TAG_IN_MISC.search(cells[MISC]) for cells in misc):
        for cells in misc:
            cells[MISC] = match[1] if (match := TAG_IN_MISC.search(cells[MISC])) else "O"
    return lines


def _layout(lines: Iterable[Line]) -> Layout | None:
    rows = [cells for _, cells in lines if cells]
    rows = [cells for cells in rows if not cells[0].startswith("#")] or rows
    return find_layout(rows[1:] if rows[1:] and _is_header(rows[0]) else rows)


def _is_header(cells: Sequence[str]) -> bool:
    names = {cell.lower() for cell in cells}
    return (
        bool(names & WORD_HEADINGS)
        and not any(map(is_tag, cells))
        and any(re.search("tag|label|^ne|bio|iob|entity", name) for name in names)
    )


def looks_like(text: str, least_rows: int) -> bool:
    lines = _lines(text[:SAMPLE_CHARACTERS])
    rows = [cells for _, cells in lines if cells]
    marked = sum("](" in " ".join(cells) for cells in rows if not cells[0].startswith("#"))
    return len(rows) >= least_rows and 20 * marked < len(rows) and _layout(lines) is not None


def _fault(cells: Sequence[str], layout: Layout) -> str | None:
    if len(cells) <= max(layout.word, *layout.tags) or (
        len(cells) != layout.width and not all(is_tag(cells[i]) for i in layout.tags)
    ):
        return f"{len(cells)} columns, where other lines have {layout.width}."
    for tag, io in zip((cells[i] for i in layout.tags), layout.io, strict=True):
        if not (prefixed(tag, io) or tag in BLANKS or NO_TAG.fullmatch(tag)):
            return f"{tag!r} is not a tag such as O or B-DRUG."
    return None


def _is_no_word(cells: Sequence[str], layout: Layout) -> bool:
    """A comment, a row for several words, or the tags of a token that was only white space."""
    if layout.numbered:
        return cells[0].startswith("#") or NO_WORD.fullmatch(cells[0]) is not None
    if cells[0].startswith("#"):
        fits = layout.word == 0 and len(cells) == layout.width and not _fault(cells, layout)
        return not fits or (cells[0] == "#" and not is_tag(cells[layout.tags[0]]))
    return len(cells) == layout.width - 1 and cells[0] == "O" and len(set(cells)) == 1


def _sentence(path: Path, lines: Sequence[Line], layout: Layout) -> Record:
    rows = [cells for _, cells in lines]
    for (number, _), cells in zip(lines, rows, strict=True):
        if fault := _fault(cells, layout):
            raise FewshotError(f"{path}, line {number}: {fault}")
    # A dash is spaCy's missing tag, but in the columns after the first it is only a blank.
    columns = [
        [
            "O" if cells[i] in BLANKS and (cells[i], i) != ("-", layout.tags[0]) else cells[i]
            for cells in rows
        ]
        for i in layout.tags
    ]
    words = [cells[layout.word] for cells in rows]
    return from_tags(words, columns, layout.io, f"{path}, line {lines[0][0]}")


def read_lines(path: Path, lines: list[Line], skips: Skips) -> Iterator[Record]:
    filled = [line for line in lines if line[1]]
    if not filled:
        return
    layout = _layout(lines)
    if layout is None:
        raise UnknownLayout(
            f"{path}, line {filled[0][0]}: no column holds tags such as O and B-DRUG, beside "
            "one of words. Tags that are integers need their names."
        )
    header = next((line for line in filled if not line[1][0].startswith("#")), filled[0])
    if _is_header(header[1]):
        lines.remove(header)
    kept = (line for line in lines if not (line[1] and _is_no_word(line[1], layout)))
    for has_words, sentence in groupby(kept, key=lambda line: bool(line[1])):
        if has_words:
            with skips.row():
                yield _sentence(path, list(sentence), layout)


def read(path: Path, text: str, skips: Skips) -> Iterator[Record]:
    return read_lines(path, _lines(text), skips)
