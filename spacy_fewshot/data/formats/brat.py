"""brat's standoff format: a .txt file and the .ann file beside it."""

import re
from collections.abc import Iterator
from pathlib import Path

from ...errors import FewshotError
from ..records import Mark, Record
from .files import Skips, numbered_lines, read_text
from .offsets import Quoted, misquote, settle

ENTITY = re.compile(r"T\S*\s+([^\t]+?)\s(\d{1,9}\s\d{1,9}(?:;\d{1,9} \d{1,9})*)(?:\s(.*))?")
OTHER_LINE = re.compile(r"([REAMN#]\d+|\*)\s")


def read(path: Path, skips: Skips) -> Iterator[Record]:
    notes, text = path.with_suffix(".ann"), read_text(path.with_suffix(".txt"))
    quoted: dict[str, Quoted] = {}
    unknown = []
    for number, line in numbered_lines(read_text(notes)):
        where = f"{notes}, line {number}"
        if OTHER_LINE.match(line):
            skips.add("relation, event, attribute and note lines", where)
        elif match := ENTITY.fullmatch(line.strip()):
            edges = [int(offset) for offset in re.findall(r"\d+", match[2])]
            # brat also splits a span at a line end. Those parts are one span.
            if any(text[a:b].strip() for a, b in zip(edges[1::2], edges[2::2], strict=False)):
                skips.add("spans in several parts, whose words count as unknown", where)
                unknown.append((min(edges), min(max(edges), len(text))))
            else:
                quoted[where] = Mark(edges[0], edges[-1], match[1]), match[3]
        elif line.strip():
            skips.fail(f"{where}: expected a line such as `T1<tab>DRUG 5 14<tab>ibuprofen`.")
    marks = set()
    settled = settle(text, list(quoted.values()))
    for mark, (where, (_, quote)) in zip(settled, quoted.items(), strict=True):
        with skips.row():
            if fault := misquote(text, mark, quote):
                unknown.append(mark[:2])
                raise FewshotError(f"{where}: {fault}")
            marks.add(mark)
    if marks:
        yield Record(text, tuple(sorted(marks)), str(notes), tuple(unknown), exported=True)
    else:
        yield from read_unannotated(path, skips)


def read_unannotated(path: Path, skips: Skips) -> Iterator[Record]:
    skips.add("unannotated documents", path.name)
    return iter(())
