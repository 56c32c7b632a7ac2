"""Reading a text file, and telling the user what was left out of it."""

import io
import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ...errors import FewshotError, FewshotWarning
from ..corpus import open_bytes, reading

logger = logging.getLogger("spacy_fewshot")
MAX_FILE_BYTES = 256 * 2**20
MAX_LINE_CHARACTERS = 20_000_000
LISTED = 5
LISTED_FAULTS = 20
# Up to this share of a file's rows may be bad. More than that has a cause that the user must mend.
BAD_SHARE = 0.15
# A file that someone typed has fewer rows than this, and each of its mistakes is an error.
LARGE_FILE_ROWS = 40


def suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    with reading(path), open_bytes(path) as file:
        fits = path.stat().st_size <= MAX_FILE_BYTES
        data = file.read(MAX_FILE_BYTES + 1) if fits else b""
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


def stream_lines(path: Path) -> Iterator[str]:
    """The lines of a file of any size, with their ends."""
    with reading(path):
        yield from decode_lines(open_bytes(path), path)


def decode_lines(stream: IO[bytes], path: object) -> Iterator[str]:
    # Latin-1 keeps each byte as it is, so that `decode` can name the line of a bad one.
    with io.TextIOWrapper(stream, "latin-1", newline="") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""), 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise FewshotError(f"{path}, line {number} is over {len(line):,} bytes. Split it.")
            yield decode(line.encode("latin-1"), path, number)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    return enumerate((line.rstrip("\n") for line in io.StringIO(text, newline=None)), 1)


def are_slips(bad: int, total: int, rows: int, exported: bool) -> bool:
    """Whether the bad items are few enough to be skipped, and not to refuse the rest."""
    return not bad or (bad <= BAD_SHARE * total and (exported or rows >= LARGE_FILE_ROWS))


class Skips:
    """What a reader left out or mended, by reason, and the rows that it could not read."""

    def __init__(self, source: object) -> None:
        self.source = str(source)
        self.counts: Counter[str] = Counter()
        self.places: dict[str, list[str]] = defaultdict(list)
        self.faults: list[str] = []
        self.rows = 0

    def _note(self, what: str, where: str) -> None:
        self.counts[what] += 1
        if self.counts[what] <= LISTED:
            self.places[what].append(where.removeprefix(f"{self.source}, "))

    def add(self, reason: str, where: str) -> None:
        self._note(f"skipped {reason}", where)

    def mend(self, reason: str, where: str) -> None:
        self._note(f"mended {reason}", where)

    def fail(self, fault: object) -> None:
        """A bad row. `report` decides whether the file is bad."""
        self.rows += 1
        self.faults.append(str(fault))

    @contextmanager
    def row(self) -> Iterator[None]:
        """Reads one row of many."""
        try:
            yield
            self.rows += 1
        except FewshotError as error:
            self.fail(error)

    def report(self, exported: bool = False) -> None:
        if not are_slips(len(self.faults), self.rows, self.rows, exported):
            count = f"{self.source}: {len(self.faults)} of {self.rows} rows cannot be read."
            raise FewshotError(listing(count, self.faults) if self.faults[1:] else self.faults[0])
        parts = [
            f"{what}: {count} ({'; '.join(self.places[what])}{'; …' * (count > LISTED)})"
            for what, count in self.counts.items()
        ]
        if self.faults:
            parts.append(listing(f"skipped bad rows: {len(self.faults)}", self.faults))
        if parts:
            warnings.warn(f"{self.source}: " + ", and ".join(parts), FewshotWarning, stacklevel=2)


def listing(title: str, notes: list[str], most: int = LISTED_FAULTS) -> str:
    more = [f"and {len(notes) - most} more"] * (len(notes) > most)
    return "\n  ".join([title, *notes[:most], *more])
