"""Writing annotated Docs. A file is replaced only once its successor is whole."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from spacy.tokens import Doc, DocBin, Span

from ..data.formats import inline
from ..data.records import Mark, Record
from ..errors import FewshotError

Row = dict[str, Any]
Tagged = Iterable[tuple[Doc, Row]]
FORMATS = ("jsonl", "docbin", "inline", "highlight", "label-studio")
BY_SUFFIX = {".jsonl": "jsonl", ".spacy": "docbin", ".txt": "inline", ".json": "label-studio"}


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path that takes the place of `path`, file or folder, if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as scratch:
        new = Path(scratch, "new")
        yield new
        if path.exists():
            new.chmod(path.stat().st_mode)
        if path.is_dir() and new.is_dir():
            path.rename(Path(scratch, "old"))
        os.replace(new, path)


@contextmanager
def output_file(path: Path | None) -> Iterator[IO[bytes]]:
    """None is stdout."""
    if path is None:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif path.is_dir():
        raise FewshotError(f"{path} is a folder. Name a file.")
    elif path.exists() and not path.is_file():  # a pipe or a device
        with path.open("wb") as file:
            yield file
    else:
        with replacing(path) as new, new.open("wb") as file:
            yield file


def refuse_existing(path: Path | None) -> None:
    """For files that users correct by hand, whose work a second run would destroy."""
    if path is not None and path.is_file():
        raise FewshotError(f"{path} exists and may hold your corrections. Choose another name.")


def _span(span: Span) -> Row:
    score = span._.fewshot_score
    place = {"start": span.start_char, "end": span.end_char, "label": span.label_}
    return place | {"text": span.text} | ({} if score is None else {"score": round(score, 4)})


def to_row(doc: Doc, row: Row) -> Row:
    """The row's own fields, with the entities as Prodigy's `spans`."""
    return {**row, "text": doc.text, "spans": [_span(span) for span in doc.ents]}


def to_label_studio(doc: Doc, row: Row) -> Row:
    """A task with our guesses as predictions. Label Studio counts UTF-16 units."""

    def units(offset: int) -> int:
        return len(doc.text[:offset].encode("utf-16-le")) // 2

    results = [
        {
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": {
                "start": units(span.start_char),
                "end": units(span.end_char),
                "text": span.text,
                "labels": [span.label_],
            },
        }
        for span in doc.ents
    ]
    return {"data": {**row, "text": doc.text}, "predictions": [{"result": results}]}


def to_inline(doc: Doc) -> str:
    one_line = doc.text.replace("\r", " ").replace("\n", " ")
    marks = tuple(Mark(span.start_char, span.end_char, span.label_) for span in doc.ents)
    return inline.write(Record(one_line, marks))


def to_highlighted(doc: Doc) -> str:
    """For a terminal. Control characters in the text are shown and not obeyed."""

    def safe(text: str) -> str:
        return "".join(c if c.isprintable() or c in "\n\t" else " " for c in text)

    parts, done, text = [], 0, doc.text
    for span in doc.ents:
        before, words = safe(text[done : span.start_char]), safe(span.text)
        parts.append(f"{before}\033[1;7m{words}\033[0m \033[2m{safe(span.label_)}\033[0m")
        done = span.end_char
    return "".join(parts) + safe(text[done:])


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _chunks(tagged: Tagged, output_format: str) -> Iterator[bytes]:
    if output_format == "docbin":
        yield DocBin(docs=(doc for doc, _ in tagged)).to_bytes()
    elif output_format == "label-studio":
        yield dumps([to_label_studio(doc, row) for doc, row in tagged]).encode() + b"\n"
    else:
        for doc, row in tagged:
            if output_format == "jsonl":
                yield dumps(to_row(doc, row)).encode(errors="backslashreplace") + b"\n"
            else:
                line = to_inline(doc) if output_format == "inline" else to_highlighted(doc)
                yield line.encode() + b"\n"


def write(
    tagged: Tagged,
    path: Path | None = None,
    output_format: str | None = None,
    default: str = "jsonl",
) -> None:
    """Write (Doc, row) pairs. Without a format, the path's suffix decides, or else `default`."""
    output_format = output_format or BY_SUFFIX.get(path.suffix if path else "", default)
    if output_format not in FORMATS:
        raise FewshotError(
            f"There is no format {output_format!r}. Choose from {', '.join(FORMATS)}."
        )
    with output_file(path) as file:
        file.writelines(_chunks(tagged, output_format))
