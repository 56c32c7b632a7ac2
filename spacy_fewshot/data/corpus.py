"""Tokenised corpora: one `{"words": [...], "ents": [[start, end, label]]}` a line.

A line may also list the `"unknown"` words, whose tag is missing.
"""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import FewshotError
from .types import Mention, Sentence


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turns a missing, locked, cut or corrupt file into one clear error."""
    try:
        yield
    except (OSError, EOFError, zlib.error) as error:
        raise FewshotError(f"{source} cannot be read: {error}") from error


def open_bytes(path: Path) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb")


def open_text(path: Path) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig")


def json_lines(path: Path) -> Iterator[Any]:
    with reading(path), open_text(path) as file:
        yield from (json.loads(line) for line in file if line.strip())


def read_sentences(path: Path, coverage: float = 1.0) -> list[Sentence]:
    return [
        Sentence(
            tuple(map(sys.intern, row["words"])),
            tuple(Mention(start, end, sys.intern(label)) for start, end, label in row["ents"]),
            coverage,
            unknown=frozenset(row.get("unknown", ())),
        )
        for row in json_lines(path)
    ]
