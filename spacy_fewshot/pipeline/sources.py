"""Examples from anywhere (a list, a file or a folder) as annotated Docs."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from spacy.tokens import Doc, DocBin
from spacy.training import Example
from spacy.vocab import Vocab

from ..data import formats
from ..data.formats.files import Skips, read_bytes
from ..data.labels import Labels
from ..data.records import Record
from ..errors import FewshotError
from .alignment import checked, to_docs
from .docs import gold_spans, missing_tokens, to_record

Examples = Iterable[object] | str | Path
MAX_CHARACTERS = 20_000_000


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


def read_records(examples: Examples) -> list[Record]:
    """Every example of a file, a folder, or a list of strings, records, Docs and Examples."""
    if isinstance(examples, str | Path):
        records: list[Record] = []
        for file in formats.find_files(Path(examples).expanduser()):
            if formats.suffix(file) == ".spacy":
                records += _annotated(enumerate(read_docbin(file), 1), file)
            else:
                records += formats.read_file(file)
        if not records:
            raise FewshotError(f"{examples} holds no examples.")
        return records
    if isinstance(examples, Doc | Example | dict):
        raise FewshotError("Put the example in a list.")
    items = list(enumerate(x.reference if isinstance(x, Example) else x for x in examples))
    return [
        *(item for _, item in items if isinstance(item, Record)),
        *_annotated(((i, item) for i, item in items if isinstance(item, Doc)), "examples"),
        *formats.read_items((i, item) for i, item in items if not isinstance(item, Record | Doc)),
    ]


def read_examples(
    examples: Examples,
    make_doc: Callable[[str], Doc],
    labels: Labels | None = None,
    text_column: str | None = None,
) -> list[Record]:
    """Checked records, whose marks are trimmed and lie on the user's exact characters."""
    records = read_records(examples)
    if (size := sum(len(record.text) for record in records)) > MAX_CHARACTERS:
        raise FewshotError(
            f"The examples have {size:,} characters, and the limit is {MAX_CHARACTERS:,}. "
            "With this much data, use `spacy train`."
        )
    return checked(records, make_doc)


def read_docs(examples: Examples, make_doc: Callable[[str], Doc]) -> list[Doc]:
    """The examples on the tokens that `make_doc` gives, split where a mark ends inside one."""
    return to_docs(read_examples(examples, make_doc), make_doc)
