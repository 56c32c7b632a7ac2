"""Tagged texts as a table: the input's rows and cells, with a column for each label."""

import codecs
import json
import pickle
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

from spacy.language import Language
from spacy.tokens import Doc
from spacy.util import minibatch

from ..data.formats.cells import join_values
from ..data.rows import Layout, Origin, Row, SourcedRow, free_name
from ..data.texts import read_texts
from ..errors import FewshotError, FewshotWarning
from .pipelines import entity_labels
from .spreadsheets import XLSX_CELL_CHARACTERS, check_xlsx, write_delimited, write_xlsx
from .tagged import Tagged, entities
from .tagging import tag

SPOOLED_ROWS = 1000


class Answers(NamedTuple):
    """One row of the table, before its columns are known."""

    fields: Row
    found: dict[str, str]
    place: tuple[str, int] | tuple[()]
    gap: int


def _found(doc: Doc, best: bool) -> dict[str, str]:
    """Each label's distinct values, best first. An entity without a score, a rule's, is sure."""
    values = defaultdict(list)
    found = entities(doc, doc.text) if doc.ents else []
    for entity in sorted(found, key=lambda x: -1 if x.score is None else -x.score):
        values[entity.label].append(entity.text)
    return {label: join_values(texts[:1] if best else texts) for label, texts in values.items()}


class Columns:
    """The columns of all the rows added so far: their own, the labels', then file and line."""

    def __init__(self, labels: Iterable[str], best: bool) -> None:
        self.best = best
        self.fields: dict[str, Any] = {}
        self.labels: dict[str, Any] = dict.fromkeys(labels)
        self.has_places = False
        # Of the first row's file, if that is a table.
        self.layout: Layout | None = None

    def add(self, doc: Doc, row: Row) -> Answers:
        if not isinstance(row, SourcedRow):
            answers = Answers(row or {"text": doc.text}, _found(doc, self.best), (), 0)
        else:
            origin = row.origin
            place = (origin.file, origin.line) if origin.file else ()
            answers = Answers(_shown(origin), _found(doc, self.best), place, origin.gap)
            self.layout = self.layout if self.fields else origin.layout
        self.fields |= answers.fields
        self.labels |= answers.found
        self.has_places |= bool(answers.place)
        return answers

    def names(self) -> list[str]:
        """Distinct names. The input's columns keep theirs."""
        names = dict.fromkeys(self.fields)
        for name in (*self.labels, *("file", "line") * self.has_places):
            names[free_name(name, names)] = None
        return list(names)

    def cells(self, answers: Answers) -> list[Any]:
        return [
            *(answers.fields.get(name, "") for name in self.fields),
            *(answers.found.get(label, "") for label in self.labels),
            *(answers.place or ("", "") * self.has_places),
        ]


def _shown(origin: Origin) -> Row:
    """A document that is too long for a cell is left in its file, and not cut."""
    if origin.is_document and len(origin.fields["text"]) > XLSX_CELL_CHARACTERS:
        message = f"Texts of over {XLSX_CELL_CHARACTERS:,} characters are tagged whole, and their"
        warnings.warn(f"{message} `text` cell is left empty.", FewshotWarning, stacklevel=1)
        return {"text": ""}
    return origin.fields


def _given_rows(rows: Iterable[Mapping[str, Any] | str], key: str) -> Iterator[Row]:
    for number, row in enumerate(rows):
        fields = {key: row} if isinstance(row, str) else dict(row)
        if key not in fields:
            raise FewshotError(
                f"Row {number} has no {key!r}, only {list(fields)}. Name one with text_column."
            )
        text = fields[key]
        is_missing = text is None or text != text  # NaN, as pandas has for an empty cell
        yield SourcedRow("" if is_missing else str(text), Origin("", number, fields))


def tag_table(
    nlp: Language,
    source: str | Path | Iterable[Mapping[str, Any] | str],
    *,
    text_column: str | None = None,
    best: bool = False,
    whole_files: bool | None = None,
    n_process: int = 1,
) -> list[Row]:
    """The rows that `tag -o out.csv` writes, as dicts for `pandas.DataFrame`.

    `source` is a file, a folder, a DataFrame, or rows as dicts or strings.
    """
    if isinstance(source, str | Path):
        rows = read_texts([source], whole_files, text_column)
    else:
        given = source.to_dict("records") if hasattr(source, "columns") else source  # type: ignore
        rows = _given_rows(given, text_column or "text")
    columns = Columns(entity_labels(nlp), best)
    table = [columns.add(doc, row) for doc, row in tag(nlp, rows, n_process)]
    names = columns.names()
    return [dict(zip(names, columns.cells(answers), strict=True)) for answers in table]


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _sheet(columns: Columns, table: Iterable[Answers]) -> Iterator[list[Any]]:
    """With the titles and empty rows of the input, so that each row keeps its number."""
    layout, names = columns.layout or Layout([], {}, ","), columns.names()
    yield from layout.titles
    yield [layout.header.get(name, name) for name in names]
    for answers in table:
        yield from [[""] * len(names)] * answers.gap
        yield list(map(_flat, columns.cells(answers)))


def write_table(
    file: IO[bytes], tagged: Tagged, kind: str, labels: Iterable[str], best: bool, bom: bool
) -> None:
    """`kind` is csv, tsv or xlsx. Rows wait on disk, since the last may bring a new column."""
    columns, batches, count = Columns(labels, best), 0, 1
    with tempfile.TemporaryFile() as spool:
        for batch in minibatch((columns.add(doc, row) for doc, row in tagged), SPOOLED_ROWS):
            for answers in batch if kind == "xlsx" else ():  # now, and not after hours of tagging
                where = "{}, line {}".format(*answers.place) if answers.place else f"Text {count}"
                check_xlsx(count := count + 1, answers.fields.values(), where)
            pickle.dump(batch, spool)
            batches += 1
        spool.seek(0)
        rows = _sheet(columns, (answers for _ in range(batches) for answers in pickle.load(spool)))
        if kind == "xlsx":
            write_xlsx(file, rows)
        else:
            # A spreadsheet that saved with semicolons expects them, and needs the BOM for UTF-8.
            comma = ";" if columns.layout and columns.layout.delimiter == ";" else ","
            file.write(codecs.BOM_UTF8 * bom)
            write_delimited(file, rows, "\t" if kind == "tsv" else comma)
