"""Reading examples from the files that users have. A layout is told by positive evidence."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...errors import FewshotError
from ...outputs import is_output
from ..labels import Labels
from ..records import Record
from . import brat, conll, inline, json_rows, python_rows, spreadsheets, unread
from .files import Skips, read_text, suffix
from .tables import TABLE_SUFFIXES

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
COLUMN_SUFFIXES = {".conll", ".conllu", ".conllup", ".iob", ".iob2", ".bio", ".bioes", ".bmes"}
TEXT_SUFFIXES = {".txt", ".text", ".md"}
KNOWN_SUFFIXES = (
    {".spacy", ".ann"} | JSON_SUFFIXES | COLUMN_SUFFIXES | TEXT_SUFFIXES | TABLE_SUFFIXES
)


def find_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth."""
    if not os.path.exists(path):
        raise FewshotError(
            f"{path} does not exist. To give examples directly, put the strings in a list."
        )
    if not path.is_dir():
        return [path]
    skips, files = Skips(path), []
    for file in sorted(path.rglob("*")):
        relative = file.relative_to(path)
        if not file.is_file() or any(part.startswith((".", "~$")) for part in relative.parts):
            continue
        if is_output(file, path):
            continue
        if suffix(file) not in KNOWN_SUFFIXES:
            skips.add("files of no known format", str(relative))
        elif not (suffix(file) == ".txt" and file.with_suffix(".ann").exists()):
            files.append(file)
    skips.report()
    if not files:
        raise FewshotError(
            f"{path} holds no file that ends in {', '.join(sorted(KNOWN_SUFFIXES))}."
        )
    return files


def _read(
    path: Path, skips: Skips, labels: Labels | None, text_column: str | None
) -> Iterator[Record]:
    kind = suffix(path)
    unread.check_suffix(path)
    if kind == ".ann" or (kind == ".txt" and path.with_suffix(".ann").exists()):
        return brat.read(path, skips)
    if kind in (".csv", ".xlsx"):
        return spreadsheets.read(path, skips, labels, text_column)
    text = read_text(path)
    if kind in JSON_SUFFIXES or json_rows.looks_like(text):
        return json_rows.to_records(json_rows.rows(path, text, skips), skips, text_column)
    unread.check_text(path, text)
    if kind in COLUMN_SUFFIXES or conll.looks_like(text, 1 if kind == ".tsv" else 2):
        return conll.read(path, text, skips)
    if kind == ".tsv":
        return spreadsheets.read(path, skips, labels, text_column)
    if path.with_name("annotation.conf").exists():
        return brat.read_unannotated(path, skips)
    if kind == ".py" or python_rows.looks_like(text):
        return json_rows.to_records(python_rows.rows(path, text), skips, text_column)
    return inline.read(path, text, skips)


def _reported(found: Iterable[Record], skips: Skips) -> list[Record]:
    records = list(found)
    skips.report(exported=any(record.exported for record in records))
    return records


def read_file(
    path: Path, labels: Labels | None = None, text_column: str | None = None
) -> list[Record]:
    """Any format but DocBin. One warning says what was skipped or mended, and why."""
    skips = Skips(path)
    return _reported(_read(path, skips, labels, text_column), skips)


def read_items(items: Iterable[tuple[int, object]], text_column: str | None = None) -> list[Record]:
    """Numbered strings with inline marks, or records in any of the JSON layouts."""
    skips = Skips("examples")
    rows = (
        (f"examples[{i}]", {**item, "spans": []} if item == {"text": item.get("text")} else item)
        if isinstance(item, dict)
        else (f"examples[{i}]", item)
        for i, item in items
    )
    return _reported(json_rows.to_records(rows, skips, text_column), skips)
