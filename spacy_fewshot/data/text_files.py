"""Which of the files and folders that a user names hold texts to tag."""

import codecs
import os
import warnings
from collections.abc import Iterator
from pathlib import Path

from .. import outputs
from ..errors import FewshotError, FewshotWarning
from .corpus import open_bytes
from .formats import COLUMN_SUFFIXES, JSON_SUFFIXES
from .formats.files import listing, reading, suffix
from .formats.tables import TABLE_SUFFIXES

TEXT_SUFFIXES = {".txt", ".text", ".md", ".log"}
# These may well be UTF-8, and yet their lines are not texts.
MARKUP_SUFFIXES = {".pdf", ".rtf", ".html", ".htm", ".xhtml", ".xml", ".svg", ".ipynb", ".ann"}
MARKUP_SUFFIXES |= {".doc", ".docx", ".xls", ".ods", *COLUMN_SUFFIXES}
SAMPLE_BYTES = 2**16
LISTED = 100


def _is_readable(path: Path) -> bool:
    if suffix(path) in TEXT_SUFFIXES | JSON_SUFFIXES | TABLE_SUFFIXES:
        return True
    with reading(path), open_bytes(path) as file:
        sample = file.read(SAMPLE_BYTES)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return False
    return b"\0" not in sample and suffix(path) not in MARKUP_SUFFIXES


def _walk(folder: Path, skipped: list[str]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name == outputs.LEDGER:
            continue
        if path.name.startswith((".", "~$")):  # the latter is Office's lock on an open file
            skipped.append(f"{path} (hidden)")
        elif outputs.is_output(path, folder):
            skipped.append(f"{path} (an output)")
        elif path.is_dir() and not path.is_symlink():
            yield from _walk(path, skipped)
        elif not path.is_file():
            skipped.append(f"{path} (not a file)")
        elif _is_readable(path):
            yield path
        else:
            skipped.append(f"{path} (not plain UTF-8 text)")


def text_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files at any depth. A warning names the others."""
    if path != outputs.STDIN and not os.path.exists(path):
        raise FewshotError(f"{path} does not exist.")
    if not path.is_dir():
        if path.is_file() and not _is_readable(path):
            raise FewshotError(
                f"{path} is not plain UTF-8 text, JSONL, CSV, TSV or xlsx. Save it as one of them."
            )
        return [path]
    skipped: list[str] = []
    files = list(_walk(path, skipped))
    if skipped:
        message = listing(f"{path}: skipped {len(skipped)}:", skipped, LISTED)
        warnings.warn(message, FewshotWarning, stacklevel=2)
    if not files:
        raise FewshotError(f"{path} holds no text file, JSONL or table.")
    return files
