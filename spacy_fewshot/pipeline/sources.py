"""Examples from anywhere (a list, a file or a folder) as checked records, or as Docs."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab

from ..data import formats
from ..data.formats.files import Skips, logger, read_bytes
from ..data.formats.unread import UnknownLayout
from ..data.labels import Labels
from ..data.records import Record, check_size
from ..errors import FewshotError
from .alignment import MakeDoc, checked, to_docs
from .docs import gold_spans, missing_tokens, to_record

Examples = Iterable[object] | str | Path
# A folder with more files than this has only its total logged.
LOGGED_FILES = 10


def read_docbin(path: Path) -> Iterator[Doc]:
    data = read_bytes(path)
    try:
        return DocBin().from_bytes(data).get_docs(Vocab())
    except (KeyError, TypeError, ValueError, zlib.error) as error:
        raise FewshotError(f"{path} is not a DocBin, or is damaged.") from error


def _annotated(docs: Iterable[tuple[int, Doc]], source: object) -> Iterator[Record]:
    skips = Skips(source)
    for i, doc in docs:
        if len(missing_tokens(doc)) < len(doc) or gold_spans(doc):
            yield to_record(doc, f"{source}, Doc {i}")
        else:
            skips.add(
                "Docs without entity annotation (for a negative, set doc.ents = [])", f"Doc {i}"
            )
    skips.report()


def _read_file(path: Path, labels: Labels | None, text_column: str | None) -> list[Record]:
    if formats.suffix(path) == ".spacy":
        return list(_annotated(enumerate(read_docbin(path), 1), path))
    return formats.read_file(path, labels, text_column)


def _read_path(
    path: Path, labels: Labels | None, text_column: str | None
) -> dict[Path, list[Record]]:
    files = formats.find_files(path)
    if not path.is_dir():
        by_file = {path: _read_file(path, labels, text_column)}
    else:
        by_file, skips = {}, Skips(path)
        for file in files:
            with skips.row():
                try:
                    by_file[file] = _read_file(file, labels, text_column)
                except UnknownLayout as error:
                    if len(files) == 1:
                        raise
                    skips.add("files in no layout that we read", str(error))
        skips.report(exported=any(formats.suffix(file) == ".ann" for file in by_file))
    if not any(by_file.values()):
        raise FewshotError(f"{path} holds no examples.")
    return by_file


def _read_list(examples: Iterable[object], text_column: str | None) -> list[Record]:
    if isinstance(examples, Doc | Example | dict):
        raise FewshotError("Put the example in a list.")
    items = list(enumerate(x.reference if isinstance(x, Example) else x for x in examples))
    others = ((i, item) for i, item in items if not isinstance(item, Record | Doc))
    return [
        *(item for _, item in items if isinstance(item, Record)),
        *_annotated(((i, item) for i, item in items if isinstance(item, Doc)), "examples"),
        *formats.read_items(others, text_column),
    ]


def _log(source: Path, records: Sequence[Record]) -> None:
    marks = (m for r in records for m in (*r.marks, *(places[0] for places in r.alternatives)))
    counts = sorted(Counter(mark.label for mark in marks).items())
    mentions = ", ".join(f"{label} {count:,}" for label, count in counts) or "none"
    examples = f"{len(records):,} example{'s' * (len(records) != 1)}"
    logger.info(f"{source}: {examples}; mentions: {mentions}")


def read_examples(
    examples: Examples,
    make_doc: MakeDoc | None,
    labels: Labels | None = None,
    text_column: str | None = None,
) -> list[Record]:
    """Checked records, whose marks are trimmed and lie on the user's exact characters.

    `make_doc` is called only on a word that a mark cuts. Without it, nothing is checked.
    `labels` and `text_column` name a table's columns.
    """

    def check(records: list[Record]) -> list[Record]:
        if make_doc is None:
            return records
        check_size(sum(len(record.text) for record in records))
        return checked(records, make_doc)

    if not isinstance(examples, str | Path):
        return check(_read_list(examples, text_column))
    path = Path(examples).expanduser()
    by_file = _read_path(path, labels, text_column)
    records = check(list(chain.from_iterable(by_file.values())))
    if 1 < len(by_file) <= LOGGED_FILES:
        rest = iter(records)
        for file, own in by_file.items():
            _log(file, list(islice(rest, len(own))))
    _log(path, records)
    return records


def read_records(examples: Examples) -> list[Record]:
    """Every example as its source has it, unchecked and of any number."""
    return read_examples(examples, None)


def read_docs(
    examples: Examples,
    make_doc: MakeDoc,
    labels: Labels | None = None,
    text_column: str | None = None,
) -> list[Doc]:
    """The examples on the tokens that `make_doc` gives, split where a mark ends inside one."""
    return to_docs(read_examples(examples, make_doc, labels, text_column), make_doc)
