"""Reading examples from the files that users have. The format is told from name and content."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ...errors import FewshotError
from ...outputs import is_output
from ..records import Record
from . import brat, conll, inline, json_rows
from .files import Skips, numbered_lines, read_text, suffix

JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
COLUMN_SUFFIXES = {".conll", ".conllu", ".tsv", ".iob", ".iob2", ".bio"}
TEXT_SUFFIXES = {".txt", ".text", ".md"}
KNOWN_SUFFIXES = {".spacy", ".ann", *JSON_SUFFIXES, *COLUMN_SUFFIXES, *TEXT_SUFFIXES}
TABLE_SUFFIXES = {".csv", ".xls", ".xlsx", ".ods"}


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
        if not file.is_file() or any(part.startswith(".") for part in relative.parts):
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


def _reader(path: Path, text: str) -> Callable[[Path, str, Skips], Iterator[Record]]:
    if suffix(path) in JSON_SUFFIXES or text.lstrip().startswith(('{"', '[{"')):
        return json_rows.read
    if suffix(path) in COLUMN_SUFFIXES or conll.looks_like(text):
        return conll.read
    if path.with_name("annotation.conf").exists():
        return brat.read_unannotated
    return _read_inline


def _read_inline(path: Path, text: str, skips: Skips) -> Iterator[Record]:
    for number, line in numbered_lines(text):
        if line.strip():
            yield inline.parse(line.strip(), f"{path}, line {number}")


def read_file(path: Path) -> list[Record]:
    """Any format but DocBin. One warning says what was skipped, and why."""
    if suffix(path) in TABLE_SUFFIXES:
        raise FewshotError(
            f"{path}: spreadsheets are not read. Save one example a line in a .txt file, with "
            "marks such as [ibuprofen](DRUG)."
        )
    skips = Skips(path)
    if suffix(path) in (".ann", ".txt") and path.with_suffix(".ann").exists():
        records = list(brat.read(path, skips))
    else:
        text = read_text(path)
        records = list(_reader(path, text)(path, text, skips))
    skips.report()
    return records


def read_items(items: Iterable[tuple[int, object]]) -> list[Record]:
    """Numbered strings with inline marks, or records in any of the JSON layouts."""
    skips = Skips("examples")
    rows = (
        (f"examples[{i}]", {**item, "spans": []} if item == {"text": item.get("text")} else item)
        if isinstance(item, dict)
        else (f"examples[{i}]", item)
        for i, item in items
    )
    records = list(json_rows.to_records(rows, skips))
    skips.report()
    return records
