"""Label Studio's exports: JSON, and JSON-MIN, which has one flat row for each annotation."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ...errors import FewshotError
from ..records import Record
from . import spans
from .files import Skips
from .rows import Rows, agreement, read_each

FLAT_KEYS = {"id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time"}
ADDRESS = re.compile(r"(\w+://|www\.|/data/|[\w.-]+\.[a-z]{2,}/)\S+")
Span = dict[str, Any]
# One annotation: its spans, each with the name under which its text was shown.
Answer = list[tuple[str, Span]]


def _is_span(value: Any) -> bool:
    labelled = isinstance(value, dict) and any(
        str(key).endswith(("labels", "taxonomy")) for key in value
    )
    return labelled and "start" in value


def _has_span(result: dict[str, Any]) -> bool:
    return result.get("type") == "labels" or _is_span(result.get("value"))


def _flat_spans(row: dict[str, Any]) -> list[Span]:
    return [x for value in row.values() if spans.has_items(value) for x in value if _is_span(x)]


def matches(row: dict[str, Any]) -> bool:
    if isinstance(row.get("data"), dict) and "text" not in row:
        return True
    if "spans" in row:
        return False
    flat = "annotation_id" in row and not any(spans.has_items(row.get(k)) for k in spans.SPAN_KEYS)
    return flat or any(spans.has_items(value) and _is_span(value[0]) for value in row.values())


def _labelled(values: list[Span], where: str) -> Iterator[Span]:
    """A taxonomy gives its last level as the label, unless it only adds detail to a label."""
    named = {(value["start"], value["end"]) for value in values if value.get("labels")}
    for value in values:
        if "startOffset" in value:
            raise FewshotError(
                f"{where}: Label Studio's spans on HyperText and Paragraphs are not read. "
                "Label the plain text, with the Text tag."
            )
        if "taxonomy" not in value:
            yield value
        elif (value["start"], value["end"]) not in named:
            yield {**value, "labels": [path[-1] for path in value["taxonomy"]]}


def _answers(row: dict[str, Any]) -> list[Answer]:
    """The annotations that count: those marked as ground truth, or else all that were finished."""
    if not isinstance(row.get("data"), dict):
        found = _flat_spans(row)
        return [[("text", span) for span in found]] if found or row.get("annotation_id") else []
    notes = row.get("annotations") or row.get("completions") or []
    done = [note for note in notes if not (note.get("was_cancelled") or note.get("skipped"))]
    return [
        [(r.get("to_name", "text"), r["value"]) for r in note["result"] if _has_span(r)]
        for note in [note for note in done if note.get("ground_truth")] or done
    ]


def _fields(row: dict[str, Any]) -> dict[str, str]:
    """The task's texts by name, the likeliest to have been labelled first."""
    data = row["data"] if isinstance(row.get("data"), dict) else row
    texts = [(k, v) for k, v in data.items() if isinstance(v, str) and k not in FLAT_KEYS]
    texts = [(key, text) for key, text in texts if text.strip() and not ADDRESS.fullmatch(text)]
    return dict(sorted(texts, key=lambda x: (x[0] != "text", -len(x[1].split()), -len(x[1]))))


def _by_field(answer: Answer, fields: dict[str, str], where: str) -> dict[str, list[Span]]:
    """An export does not say which field was shown: take the one that holds the quoted words."""
    by_name: dict[str, list[Span]] = defaultdict(list)
    by_field: dict[str, list[Span]] = defaultdict(list)
    for name, span in answer:
        by_name[name].append(span)
    for name, values in by_name.items():
        labelled = list(_labelled(values, where))
        quotes = [spans.parts(span, where) for span in labelled]
        evidence = {
            key: (
                sum(text[start:end] == quote for start, end, _, quote in quotes),
                sum(quote in text for *_, quote in quotes if quote),
                key == name,
            )
            for key, text in fields.items()
        }
        by_field[max(fields, key=evidence.__getitem__)] += labelled
    return by_field


def _usual_fields(rows: Rows) -> list[str]:
    """The fields that have spans anywhere in the export, from the most often labelled."""

    def labelled(row: dict[str, Any], where: str) -> Iterator[str]:
        return (key for answer in _answers(row) for key in _by_field(answer, _fields(row), where))

    return [key for key, _ in Counter(read_each(rows, Skips(""), labelled)).most_common()]


def read(rows: Rows, skips: Skips) -> list[Record]:
    usual = _usual_fields(rows)

    def read_task(row: dict[str, Any], where: str) -> Iterator[tuple[object, Record]]:
        answers, fields = _answers(row), _fields(row)
        if not answers:
            cancelled = row.get("annotations") or row.get("completions")
            skips.add("cancelled tasks" if cancelled else "unannotated tasks", where)
            return
        if not fields:
            raise FewshotError(
                f"{where}: this Label Studio task holds no text. One that was imported by its "
                "address is not exported: import the text itself."
            )
        marked = [_by_field(answer, fields, where) for answer in answers]
        shown = [key for key in fields if any(key in by_field for by_field in marked)]
        for key in shown or [next(key for key in (*usual, *fields) if key in fields)]:
            for by_field in marked:
                record = spans.to_record(fields[key], by_field.get(key, ()), where, skips, True)
                yield (str(row.get("id", where)), record.text), record

    by_task = defaultdict(list)
    for task, record in read_each(rows, skips, read_task):
        by_task[task].append(record)
    return [agreement(versions, skips) for versions in by_task.values()]
