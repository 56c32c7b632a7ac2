"""Prodigy's tasks. Those on one text become one example."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any, NamedTuple

from ..records import Record
from . import spans
from .files import Skips
from .rows import Rows, agreement, read_each

REFUSALS = ("reject", "ignore")
# A session without a name is named for the time at which it began.
UNNAMED_SESSION = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


class Task(NamedTuple):
    record: Record
    annotator: str
    # A yes to its own spans only.
    binary: bool


def matches(row: dict[str, Any]) -> bool:
    answered = row.get("answer") in ("accept", *REFUSALS)
    return spans.matches(row) and (answered or "_annotator_id" in row or "_session_id" in row)


def _tokens_agree(span: Mapping[str, Any], row: dict[str, Any]) -> bool:
    """Whether the task's tokens start and end where the span does, and spell what it covers."""
    tokens = [t for t in row.get("tokens", ()) if span["start"] <= t["start"] < span["end"]]
    edges = (tokens[0]["start"], tokens[-1]["end"]) if tokens else None
    spelt, covered = "".join(t["text"] for t in tokens), row["text"][span["start"] : span["end"]]
    return (
        edges == (span["start"], span["end"])
        and tokens[0] is row["tokens"][span.get("token_start", row["tokens"].index(tokens[0]))]
        and "".join(spelt.split()) == "".join(covered.split())
    )


def _accepted_spans(row: dict[str, Any], where: str, skips: Skips) -> Iterator[Any]:
    for span in row.get(spans.span_key(row) or "spans") or ():
        if not isinstance(span, Mapping):
            yield span
        elif span.get("answer") not in REFUSALS:
            start, end, _, quote = spans.parts(span, where)
            if quote not in (None, row["text"][start:end]) and _tokens_agree(span, row):
                skips.mend("spans whose `text` is stale, by their offsets and tokens", where)
                span = {**span, "text": None}
            yield span


def _task(row: dict[str, Any], where: str, skips: Skips) -> Iterator[Task]:
    has_spans = spans.span_key(row) is not None
    if row.get("answer") in REFUSALS:
        skips.add("rejected and ignored tasks", where)
    elif not has_spans and row.get("answer") != "accept":
        skips.add("unannotated tasks", where)
    elif not has_spans and row.get("_view_id") in ("classification", "choice", "text_input"):
        skips.add("tasks that do not ask for spans", where)
    else:
        record = spans.from_row(row, _accepted_spans(row, where, skips), where, skips)
        who = str(row.get("_annotator_id") or row.get("_session_id") or "")
        binary = bool(row.get("_is_binary")) or row.get("_view_id") in ("ner", "classification")
        yield Task(record, UNNAMED_SESSION.sub("", who), binary)


def _union(records: Sequence[Record]) -> Record:
    marks = {mark for record in records for mark in record.marks}
    unknown = {pair for record in records for pair in record.unknown}
    return replace(records[0], marks=tuple(sorted(marks)), unknown=tuple(sorted(unknown)))


def _are_passes(versions: Sequence[Record]) -> bool:
    """Each marks something, and no two mark the same words: they answer different questions."""
    pairs = (pair for a, b in combinations(versions, 2) for pair in product(a.marks, b.marks))
    return all(v.marks for v in versions) and not any(
        a.start < b.end and b.start < a.end for a, b in pairs
    )


def _merged(tasks: Sequence[Task], skips: Skips) -> Record:
    by_annotator = defaultdict(list)
    for task in tasks:
        if not task.binary:
            by_annotator[task.annotator].append(task.record)
    versions = [_union(records) for records in by_annotator.values()]
    if not versions:
        first = tasks[0].record
        versions = [replace(first, unknown=((0, len(first.text)),))]
    elif len(versions) > 1 and not _are_passes(versions):
        versions = [agreement(versions, skips)]
    return _union([*versions, *(task.record for task in tasks if task.binary)])


def read(rows: Rows, skips: Skips) -> list[Record]:
    by_text = defaultdict(list)
    for task in read_each(rows, skips, lambda row, where: _task(row, where, skips)):
        by_text[task.record.text].append(task)
    return [_merged(tasks, skips) for tasks in by_text.values()]
