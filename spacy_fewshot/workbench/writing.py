"""Writing tagged texts in the format that the output's name says."""

import gzip
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from spacy.tokens import DocBin

from ..data.formats.files import suffix
from ..data.text_files import TEXT_SUFFIXES
from ..errors import FewshotError
from ..outputs import output_file
from . import rendering
from .tables import write_table
from .tagged import Tagged

TEXT_FORMATS = {
    "inline": rendering.to_inline,
    "masked": rendering.to_masked,
    "highlight": rendering.to_highlighted,
}
ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)
TABLE_FORMATS = ("csv", "tsv", "xlsx")
FORMATS = ("jsonl", "docbin", "label-studio", *TEXT_FORMATS, *TABLE_FORMATS)
# The formats that a name allows. The first is its default.
BY_SUFFIX: Mapping[str, Sequence[str]] = {
    ".jsonl": ["jsonl"],
    ".ndjson": ["jsonl"],
    ".json": ["label-studio"],
    ".spacy": ["docbin"],
    **{f".{name}": [name] for name in TABLE_FORMATS},
    **dict.fromkeys(sorted(TEXT_SUFFIXES), list(TEXT_FORMATS)),
}


def choose_format(
    path: Path | None,
    output_format: str | None = None,
    default: str = "jsonl",
    by_suffix: Mapping[str, Sequence[str]] = BY_SUFFIX,
) -> str:
    """The format that the name and `output_format` agree on. Any suits a name without a suffix."""
    if output_format not in (None, *FORMATS):
        raise FewshotError(
            f"There is no format {output_format!r}. Choose from {', '.join(FORMATS)}."
        )
    if path is not None and path.is_dir():
        raise FewshotError(f"{path} is a folder. Name a file.")
    if path is None or not suffix(path):
        chosen = output_format or default
    elif suffix(path) not in by_suffix:
        raise FewshotError(
            f"{path}: {suffix(path)} files are not written. Use {', '.join(by_suffix)}."
        )
    else:
        chosen = output_format or by_suffix[suffix(path)][0]
        if chosen not in by_suffix[suffix(path)]:
            fitting = [name for name, formats in by_suffix.items() if chosen in formats]
            raise FewshotError(
                f"{path} would not be what its name says. For {chosen}, use {', '.join(fitting)}."
            )
    if chosen in ("docbin", "xlsx") and _is_gzip(path):
        raise FewshotError(f"{path}: {chosen} is compressed already. Leave out the .gz.")
    return chosen


def _is_gzip(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".gz"


@contextmanager
def open_output(path: Path | None) -> Iterator[IO[bytes]]:
    """`outputs.output_file`, compressed if the name ends in .gz."""
    with output_file(path) as file:
        if _is_gzip(path):
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as compressed:
                yield compressed  # type: ignore[misc]
        else:
            yield file


def dumps(value: Any) -> str:
    """JSON that UTF-8 can hold: half an emoji stays an escape. A table's dates become text."""
    return ENCODER.encode(value).encode(errors="backslashreplace").decode()


def write_json(file: IO[bytes], values: Iterable[Any], as_list: bool) -> None:
    """One value a line, as JSONL or as a JSON list."""
    if not as_list:
        file.writelines(f"{dumps(value)}\n".encode() for value in values)
        return
    file.write(b"[")
    file.writelines(f"{',' if i else ''}\n{dumps(x)}".encode() for i, x in enumerate(values))
    file.write(b"\n]\n")


def write(
    tagged: Tagged,
    path: Path | None = None,
    output_format: str | None = None,
    default: str = "jsonl",
    *,
    labels: Iterable[str] = (),
    best: bool = False,
) -> None:
    """Write (Doc, row) pairs. Without a format, the path's suffix decides, or else `default`.

    A table has a column for each of `labels`, found or not, and with `best` one value in a cell.
    """
    output_format = choose_format(path, output_format, default)
    with open_output(path) as file:
        if output_format in TABLE_FORMATS:
            write_table(file, tagged, output_format, labels, best, bom=path is not None)
        elif output_format in TEXT_FORMATS:
            lines = (TEXT_FORMATS[output_format](doc) for doc, _ in tagged)
            file.writelines((x if x.endswith("\n") else x + "\n").encode() for x in lines)
        elif output_format == "docbin":
            file.write(DocBin(docs=(doc for doc, _ in tagged)).to_bytes())
        else:
            as_list = output_format == "label-studio"
            render = rendering.to_label_studio if as_list else rendering.to_row
            write_json(file, (render(doc, row) for doc, row in tagged), as_list)
