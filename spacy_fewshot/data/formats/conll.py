"""CoNLL columns with the tag in any column, and spaCy's `word|POS|tag` sentences."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ...errors import FewshotError
from ..records import Record, from_words
from ..tags import PREFIXED, tags_to_mentions
from .files import Skips, numbered_lines

Row = tuple[int, list[str]]
PIPED = re.compile(r"\S+\|(O|[BIESLU]-\S+)")
SAMPLE_CHARACTERS = 20_000


def _cells(line: str) -> list[str]:
    if "\t" in line.strip():
        return [cell.strip() for cell in line.strip().split("\t") if cell.strip()]
    return line.split()


def _is_tag(cell: str) -> bool:
    return cell == "O" or PREFIXED.fullmatch(cell) is not None


def _sentences(text: str) -> Iterator[list[Row]]:
    rows: list[Row] = []
    for number, line in numbered_lines(text + "\n\n"):
        cells = _cells(line)
        if cells and not rows and all(map(PIPED.fullmatch, cells)):
            yield [(number, [cell.rsplit("|", 2)[0], cell.rsplit("|")[-1]]) for cell in cells]
        elif not cells or cells[0] == "-DOCSTART-":
            if rows:
                yield rows
            rows = []
        elif rows or not re.match(r"# [^\t]*$", line) or any(map(_is_tag, cells)):  # no comment
            rows.append((number, cells))


def _tag_column(rows: list[Row]) -> int | None:
    """The column with the most O tags or, with none, prefixed tags. Chunk tags have fewer O's."""
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    columns = list(zip(*(cells for _, cells in rows if len(cells) == width), strict=True))
    counts = [(column.count("O"), sum(map(_is_tag, column)), i) for i, column in enumerate(columns)]
    plausible = [count for count in counts if 4 * count[1] >= len(rows)]
    return max(plausible)[2] if width > 1 and plausible else None


def looks_like(text: str) -> bool:
    sample = text[:SAMPLE_CHARACTERS]
    rows = [row for rows in _sentences(sample) for row in rows]
    marked = sum("](" in " ".join(cells) for _, cells in rows)
    return len(rows) > 1 and 20 * marked < len(rows) and _tag_column(rows) is not None


def read(path: Path, text: str, skips: Skips) -> Iterator[Record]:
    sentences = list(_sentences(text))
    rows = [row for sentence in sentences for row in sentence]
    if not rows:
        return
    tag = _tag_column(rows)
    if tag is None:
        raise FewshotError(f"{path}, line {rows[0][0]}: no column holds tags such as O and B-DRUG.")
    width = Counter(len(cells) for _, cells in rows).most_common(1)[0][0]
    others = [i for i in range(width) if i != tag]
    numbered = len(others) > 1 and all(cells[0].isdigit() for _, cells in rows)
    word = others[numbered]
    tags = [cells[tag] for _, cells in rows if len(cells) == width]
    prefixed = any(map(PREFIXED.fullmatch, tags))
    for sentence in sentences:
        for number, cells in sentence:
            if len(cells) != width:
                raise FewshotError(
                    f"{path}, line {number}: {len(cells)} columns, where other lines have {width}."
                )
            if prefixed and not _is_tag(cells[tag]):
                raise FewshotError(
                    f"{path}, line {number}: {cells[tag]!r} is not a tag such as O or B-DRUG."
                )
        mentions = tags_to_mentions([cells[tag] for _, cells in sentence])
        words = [cells[word] for _, cells in sentence]
        yield from_words(words, mentions, f"{path}, line {sentence[0][0]}")
