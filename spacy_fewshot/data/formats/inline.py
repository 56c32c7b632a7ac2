"""Text with inline marks: `Stop [ibuprofen](DRUG) today.` A backslash escapes a bracket."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from ...errors import FewshotError, FewshotWarning
from ..labels import clean_label
from ..records import Mark, Record
from .files import Skips, numbered_lines
from .unread import TO_INLINE, UnknownLayout

BRACKET = re.compile(r"(?<!\\)(\\*)([\[\]])")
LABEL = re.compile(r"\(((?:[^()\n]|\([^()\n]*\))*)\)")
DETACHED_LABEL = re.compile(r"\s+\([A-Z][A-Z_]+\)")
# What a Markdown link has in the place of a label: an address, a path, an anchor or a file.
LINK = re.compile(
    r"://|^\s*(?:[#</?]\S|\.\.?/|www\.|(?:mailto|tel|sms|data|file|doi):)|\w@\w|\w[#?]\w|/$"
    r"|\S\s+\".*\"$|\w\.(?i:md|html?|php|aspx?|pdf|txt|rst|docx?|xlsx?|pptx?|csv|json|ya?ml|xml|py"
    r"|ipynb|png|jpe?g|gif|svg|webp|mp[34]|zip)\b|\w\.(?:com|org|net|gov|edu|io)(?:/|$)|/.*\.\w+$"
)
# What lines of other layouts have and sentences seldom do: markup, tags, lists and columns.
NOT_PROSE = re.compile(
    r"[\t<>{}\[\]|_=#@*\\]|\w/[A-Z]+\b|\b[BI]-[A-Z]|[^\d\s][,;]\S|\S[,;][^\d\s]|^- |^\w+:( |$)"
    r"|^[^\s\u0e00-\uffff]+$(?<![.!?])|^\S+ [A-Z\d]\S*$(?<![.!?])|\([A-Z]{3,}\)"
)


def parse(source: str, where: str = "") -> Record:
    """Brackets that are no mark, such as `[1]` and Markdown links, stay text. Marks may nest."""
    parts: list[str] = []
    opened: list[int] = []  # indices of `parts` that hold a bracket which may open a mark
    found: list[tuple[int, int, str]] = []
    done = 0
    while match := BRACKET.search(source, done):
        slashes, bracket = match.groups()
        parts.append(source[done : match.start()] + "\\" * (len(slashes) // 2))
        parts.append(bracket)
        done = match.end()
        if len(slashes) % 2:
            continue
        if bracket == "[":
            opened.append(len(parts) - 1)
            continue
        start = opened.pop() if opened else None
        if not source.startswith("(", done):
            if start is not None and DETACHED_LABEL.match(source, done):
                message = (
                    f"{where}: a space after `]` makes {source[:60]!r} plain text, not a mark."
                )
                warnings.warn(message, FewshotWarning, stacklevel=2)
            continue
        label = LABEL.match(source, done)
        if start is None or label is None:
            missing = "opening `[`" if start is None else "closing `)`"
            raise FewshotError(
                f"{where}: the mark at character {match.start()} has no {missing}. "
                "Write [words](LABEL), or \\] for a plain bracket."
            )
        if not LINK.search(label[1]):
            parts[start] = parts[-1] = ""
            found.append((start, len(parts) - 1, clean_label(label[1], where)))
            done = label.end()
    parts.append(source[done:])
    offsets = [0]
    for part in parts:
        offsets.append(offsets[-1] + len(part))
    marks = sorted(Mark(offsets[start], offsets[end], label) for start, end, label in found)
    return Record("".join(parts), tuple(marks), where)


def read(path: Path, text: str, skips: Skips) -> Iterator[Record]:
    """One example a line. The evidence for this layout is a mark, or else plain sentences."""
    records = []
    for number, line in numbered_lines(text):
        if line.strip():
            with skips.row():
                records.append(parse(line.strip(), f"{path}, line {number}"))
    if records and not skips.faults and not any(record.marks for record in records):
        odd = [record for record in records if NOT_PROSE.search(record.text)]
        if 3 * len(odd) > len(records):
            raise UnknownLayout(
                f"{odd[0].where}: {odd[0].text[:60]!r} is in no layout that we know, and the file "
                f"has no marks. {TO_INLINE} Lines without a mention go in the same file."
            )
        message = f"{path} has no marks, so each line is an example of text without a mention."
        warnings.warn(message, FewshotWarning, stacklevel=2)
    return iter(records)


def write(record: Record) -> str:
    """The inverse of `parse`, for marks that do not overlap."""

    def escape(text: str, before_mark: bool) -> str:
        text = BRACKET.sub(lambda m: f"{m[1] * 2}\\{m[2]}", text)
        return text + "\\" * (len(text) - len(text.rstrip("\\"))) * before_mark

    parts, done = [], 0
    for start, end, label in sorted(record.marks):
        if not LABEL.fullmatch(f"({label})") or LINK.search(label):
            raise FewshotError(f"The label {label!r} cannot be written inline. Write JSONL.")
        before, inside = (escape(record.text[a:b], True) for a, b in ((done, start), (start, end)))
        parts.append(f"{before}[{inside}]({label})")
        done = end
    return "".join(parts) + escape(record.text[done:], False)
