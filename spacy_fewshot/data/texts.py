"""Streaming unlabelled texts from text files, JSONL, tables, folders and stdin."""

import json
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from ..errors import FewshotError
from ..outputs import STDIN
from .formats import JSON_SUFFIXES
from .formats.files import decode_lines, stream_lines, suffix
from .formats.tables import TABLE_SUFFIXES, read_table
from .rows import Layout, Origin, Row, SourcedRow
from .text_files import text_files

MAX_TEXT_CHARACTERS = 20_000_000


def _table_rows(path: Path, text_column: str | None) -> Iterator[Row]:
    table = read_table(path, text_column)
    index, file, last = table.text_index(text_column), str(path), table.header_number
    titles = {row.number: row.values for row in table.titles}
    header = dict(zip(table.columns, table.header, strict=True))
    layout = Layout([titles.get(number, []) for number in range(1, last)], header, table.delimiter)
    for number, line, cells, values in table.rows:
        fields = dict(zip(table.columns, values, strict=True))
        gap, last = number - last - 1, number
        yield SourcedRow(cells[index], Origin(file, line, fields, layout, gap))


def _json_row(data: str, file: str, line: int, key: str) -> Row:
    try:
        fields = json.loads(data)
        fields[key].encode()
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise FewshotError(
            f'{file}, line {line}: expected a JSON object with a string under "{key}". '
            "Each line must hold one. --text-column names another key."
        ) from error
    return SourcedRow(fields[key], Origin(file, line, fields))


def _whole(lines: Iterable[str], file: str) -> Row:
    parts, size = [], 0
    for line in lines:
        parts.append(line)
        if (size := size + len(line)) > MAX_TEXT_CHARACTERS:
            raise FewshotError(f"{file} has over {MAX_TEXT_CHARACTERS:,} characters. Split it.")
    text = "".join(parts)
    return SourcedRow(text, Origin(file, 1, {"text": text}, is_document=True))


def _file_rows(path: Path, whole: bool, text_column: str | None) -> Iterator[Row]:
    if suffix(path) in TABLE_SUFFIXES:
        yield from _table_rows(path, text_column)
        return
    file = "stdin" if path == STDIN else str(path)
    lines = decode_lines(sys.stdin.buffer, file) if path == STDIN else stream_lines(path)
    is_json = suffix(path) in JSON_SUFFIXES
    if whole and not is_json:
        yield _whole(lines, file)
        return
    is_undecided = path == STDIN or not path.is_file()  # a pipe has no name to go by
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if is_undecided:
            is_json, is_undecided = bool(text_column) or line.lstrip().startswith('{"'), False
        if is_json:
            yield _json_row(line, file, number, text_column or "text")
        else:
            text = line.rstrip("\r\n")
            yield SourcedRow(text, Origin(file, number, {"text": text}))


def read_texts(
    paths: Iterable[Path | str], whole_files: bool | None = False, text_column: str | None = None
) -> Iterator[Row]:
    """Stream `{"text": ..., "meta": {"file": ..., "line": ...}}` rows, with any other fields.

    The paths are text files, JSONL, tables, folders, and stdin as `-`. A text file gives one row
    a line or, with `whole_files`, one in all. With None, only a folder's files are whole.
    """
    files = [
        (file, given.is_dir() if whole_files is None else whole_files)
        for given in map(Path, paths)
        for file in text_files(given)
    ]
    return chain.from_iterable(_file_rows(file, whole, text_column) for file, whole in files)
