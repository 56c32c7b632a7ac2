"""Reading a text file, and telling the user what was left out of it."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import FewshotError, FewshotWarning
from ..corpus import open_bytes

MAX_FILE_BYTES = 256 * 2**20
LISTED = 5


def read_bytes(path: Path) -> bytes:
    try:
        with open_bytes(path) as file:
            fits = path.stat().st_size <= MAX_FILE_BYTES
            data = file.read(MAX_FILE_BYTES + 1) if fits else b""
    except (OSError, EOFError) as error:
        raise FewshotError(f"{path} cannot be read: {error}") from error
    if not fits or len(data) > MAX_FILE_BYTES:
        raise FewshotError(f"{path} is over the limit of {MAX_FILE_BYTES // 2**20} MB. Split it.")
    return data


def decode(data: bytes, source: object, first_line: int = 1) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + data.count(b"\n", 0, error.start)
        raise FewshotError(
            f"{source}, line {line}: this is not UTF-8. Save it as UTF-8."
        ) from error
    if "\0" in text:
        raise FewshotError(f"{source} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def read_text(path: Path) -> str:
    """Line ends are kept, since offsets may count them."""
    return decode(read_bytes(path), path)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    return enumerate((line.rstrip("\n") for line in io.StringIO(text, newline=None)), 1)


class Skips:
    """What a reader left out, by reason."""

    def __init__(self, source: object) -> None:
        self.source = str(source)
        self.places: dict[str, list[str]] = defaultdict(list)

    def add(self, reason: str, where: str) -> None:
        self.places[reason].append(where.removeprefix(f"{self.source}, "))

    def report(self) -> None:
        parts = [
            f"{reason}: {len(found)} ({'; '.join(found[:LISTED])}{'; …' * (len(found) > LISTED)})"
            for reason, found in self.places.items()
        ]
        if parts:
            message = f"{self.source}: skipped " + ", and ".join(parts)
            warnings.warn(message, FewshotWarning, stacklevel=2)
