"""A text with character offsets: our JSONL, Doccano's, spaCy's offsets and `Doc.to_json()`."""

import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...errors import FewshotError
from ..labels import clean_label
from ..records import Mark, Record
from .files import Skips
from .offsets import Quoted, misquote, settle
from .rows import OURS, Rows, no_layout, read_each

SPAN_KEYS = ("spans", "entities", "ents", "label", "labels", "annotations", "ner", "mentions")
OFFSET_KEYS = (("start_char", "end_char"), ("start_offset", "end_offset"), ("start", "end"))
LABEL_KEYS = ("labels", "label", "type", "entity_type", "entity_group", "entity", "tag")
# Lists of objects that a row may have though nobody has annotated it.
UNANNOTATED_KEYS = {"tokens", "sents", "options", "comments", "Comments"}


def matches(row: dict[str, Any]) -> bool:
    return isinstance(row.get("text"), str)


def has_items(value: Any) -> bool:
    """Whether it is a list of objects or of lists, as spans are."""
    return isinstance(value, list | tuple) and any(
        isinstance(item, Mapping | list | tuple) for item in value[:1]
    )


def span_key(row: dict[str, Any]) -> str | None:
    lists = [key for key in SPAN_KEYS if isinstance(row.get(key), list | tuple)]
    return max(lists, key=lambda key: (has_items(row[key]), not row[key]), default=None)


def offset(value: Any, where: str) -> int:
    try:
        if not isinstance(value, bool) and int(value) == float(value):
            return int(value)
    except OverflowError, TypeError, ValueError:
        pass
    raise FewshotError(f"{where}: {reprlib.repr(value)} is no offset. It must be a whole number.")


def parts(span: Any, where: str) -> tuple[int, int, list[Any], str | None]:
    """A span's start, end, labels and quoted words."""
    if isinstance(span, list | tuple) and len(span) in (3, 4):
        return offset(span[0], where), offset(span[1], where), [span[2]], None
    for start, end in OFFSET_KEYS if isinstance(span, Mapping) else ():
        if start in span and end in span:
            label = next((span[key] for key in LABEL_KEYS if key in span), None)
            labels = (label or [None]) if isinstance(label, list) else [label]
            quote = span["text"] if isinstance(span.get("text"), str) else None
            return offset(span[start], where), offset(span[end], where), labels, quote
    raise FewshotError(
        f"{where}: the span {reprlib.repr(span)} is in no layout that we know. Ours is {OURS}."
    )


def to_record(text: str, spans: Iterable[Any], where: str, skips: Skips, exported: bool) -> Record:
    quoted: list[Quoted] = []
    for span in spans:
        start, end, labels, quote = parts(span, where)
        for label in labels:
            unnamed = exported and (label is None or not str(label).strip())
            quoted.append((Mark(start, end, "" if unnamed else clean_label(label, where)), quote))
    marks = settle(text, quoted)
    for mark, (_, quote) in zip(marks, quoted, strict=True):
        if fault := misquote(text, mark, quote):
            raise FewshotError(f"{where}: {fault}")
    if unknown := tuple(mark[:2] for mark in marks if not mark.label):
        skips.add("spans without a label, whose words count as unknown", where)
    return Record(text, tuple(sorted({m for m in marks if m.label})), where, unknown, exported)


def from_row(row: dict[str, Any], spans: Iterable[Any], where: str, skips: Skips) -> Record:
    """The row's text with `spans`, and with what our own keys add."""
    exported = span_key(row) != "spans" or "answer" in row
    record = to_record(row["text"], spans, where, skips, exported)
    unknown = ((offset(start, where), offset(end, where)) for start, end in row.get("unknown", ()))
    alternatives = tuple(
        to_record(row["text"], places, where, skips, False).marks
        for places in row.get("alternatives", ())
    )
    if isinstance(labels := row.get("checked"), list):
        record = replace(record, checked=tuple(sorted(clean_label(x, where) for x in labels)))
    return replace(record, unknown=(*record.unknown, *unknown), alternatives=alternatives)


def read(rows: Rows, skips: Skips) -> list[Record]:
    def read_row(row: dict[str, Any], where: str) -> Iterator[Record]:
        key = span_key(row)
        spans = list(row[key]) if key else []
        if isinstance(groups := row.get("spans"), Mapping) and "sc" in groups:  # `doc.spans`
            key, spans = "spans", [*spans, *groups["sc"]]
        others = (value for name, value in row.items() if name not in UNANNOTATED_KEYS)
        unread = any(isinstance(row.get(name), Mapping | str) and row[name] for name in SPAN_KEYS)
        if key is None and (unread or any(map(has_items, others))):
            raise FewshotError(no_layout(row, where))
        # Doccano exports a document that nobody opened just as one without entities.
        unopened = "id" in row and key != "spans" and not (spans or row.get("annotation_approver"))
        if key is None or unopened:
            skips.add("unannotated tasks", where)
        else:
            yield from_row(row, spans, where, skips)

    return read_each(rows, skips, read_row)
