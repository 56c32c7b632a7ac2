"""Streaming texts from files, and tagging them."""

import json
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext
from itertools import chain
from multiprocessing import cpu_count
from pathlib import Path

from spacy.language import Language
from spacy.tokens import Doc

from ..data.formats import JSON_SUFFIXES
from ..data.formats.files import decode_lines, stream_lines, suffix
from ..data.formats.tables import TABLE_SUFFIXES, read_table
from ..errors import FewshotError
from ..outputs import STDIN
from .rows import Layout, Origin, Row, SourcedRow, Tagged
from .text_files import text_files
from .workers import tag_in_workers

MAX_TEXT_CHARACTERS = 20_000_000
BATCH_CHARACTERS = 200_000
WORKER_BATCH_ROWS = 256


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


def _batches(rows: Iterable[Row | str], max_length: int, size: int) -> Iterator[list[Row]]:
    batch, characters = [], 0
    for number, row in enumerate(rows, 1):
        row = {"text": row} if isinstance(row, str) else row
        if len(row["text"]) > max_length:
            place = f"Text {number}"
            if isinstance(row, SourcedRow):
                place = f"{row.origin.file}, line {row.origin.line}: the text"
            raise FewshotError(
                f"{place} has {len(row['text']):,} characters, and the pipeline's "
                f"max_length is {max_length:,}. Split it."
            )
        batch.append(row)
        characters += len(row["text"])
        if len(batch) == size or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


def tag(
    nlp: Language, rows: Iterable[Row | str], n_process: int = 1, *, transient: bool = False
) -> Generator[tuple[Doc, Row], None, None]:
    """Each row's Doc, with the row.

    With `transient`, memory stays flat, as the vocabulary forgets each batch's new words. A Doc is
    then valid only until the next is asked for, and nothing else may use `nlp` meanwhile.
    """
    if n_process == 1:
        batches = _batches(rows, nlp.max_length, nlp.batch_size)
        pairs = ([(row["text"], row) for row in batch] for batch in batches)
        tagged: Generator[Tagged, None, None] = (nlp.pipe(x, as_tuples=True) for x in pairs)
    else:
        batches = _batches(rows, nlp.max_length, WORKER_BATCH_ROWS)
        tagged = tag_in_workers(nlp, batches, n_process if n_process > 0 else cpu_count())
    with closing(tagged):
        for i, batch in enumerate(tagged):
            # The first batch's words stay, since the tokenizer fills its cache only outside a zone.
            with nlp.memory_zone() if transient and i else nullcontext():
                yield from batch
