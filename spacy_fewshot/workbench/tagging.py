"""Tagging a stream of texts, and writing Docs in the formats that other tools load."""

import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from spacy.language import Language
from spacy.tokens import Doc

from ..data.corpus import open_bytes
from ..data.formats import JSON_SUFFIXES, TEXT_SUFFIXES, suffix
from ..data.formats.files import decode
from ..errors import FewshotError

Row = dict[str, Any]
STDIN = Path("-")
MAX_LINE_BYTES = 20_000_000


def _lines(file: IO[bytes], source: object) -> Iterator[tuple[int, str]]:
    for number, data in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
        if len(data) == MAX_LINE_BYTES:
            raise FewshotError(f"{source}, line {number}: over {MAX_LINE_BYTES:,} bytes. Split it.")
        if (line := decode(data, source, number).rstrip("\r\n")).strip():
            yield number, line


def _rows(file: IO[bytes], source: object, is_json: bool | None) -> Iterator[Row]:
    for number, line in _lines(file, source):
        is_json = line.lstrip().startswith('{"') if is_json is None else is_json
        if not is_json:
            yield {"text": line}
            continue
        try:
            row = json.loads(line)
            row["text"].encode()
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise FewshotError(
                f'{source}, line {number}: expected a JSON object with a string under "text".'
            ) from error
        yield row


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = [p for p in sorted(path.rglob("*")) if suffix(p) in TEXT_SUFFIXES | JSON_SUFFIXES]
    files = [p for p in files if not any(part[0] == "." for part in p.relative_to(path).parts)]
    if not files:
        raise FewshotError(f"{path} holds no .txt or .jsonl file.")
    return files


def read_texts(paths: Iterable[Path], whole_files: bool = False) -> Iterator[Row]:
    """Stream `{"text": ...}` rows from text files, JSONL, folders, and stdin as `-`.

    A text file gives one row a line or, with `whole_files`, one in all.
    """
    for path in (file for given in paths for file in _files(Path(given))):
        is_json = suffix(path) in JSON_SUFFIXES or None
        opened = sys.stdin.buffer if path == STDIN else None
        with opened or open_bytes(path) as file:
            source = "stdin" if opened else path
            if whole_files and not is_json:
                yield {
                    "text": decode(file.read(MAX_LINE_BYTES), source),
                    "meta": {"file": str(source)},
                }
            else:
                yield from _rows(file, source, is_json)


def tag(nlp: Language, rows: Iterable[Row | str], n_process: int = 1) -> Iterator[tuple[Doc, Row]]:
    """Each row's Doc, with the row."""

    def pairs() -> Iterator[tuple[str, Row]]:
        for number, row in enumerate(rows, 1):
            row = {"text": row} if isinstance(row, str) else row
            if len(row["text"]) > nlp.max_length:
                raise FewshotError(
                    f"Text {number} has {len(row['text']):,} characters, and the pipeline's "
                    f"max_length is {nlp.max_length:,}. Split it."
                )
            yield row["text"], row

    return nlp.pipe(pairs(), as_tuples=True, n_process=n_process, batch_size=256)
