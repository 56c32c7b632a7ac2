"""JSON and JSONL: ours, Prodigy's, Doccano's, Label Studio's and spaCy's offsets."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...errors import FewshotError
from ..labels import clean_label
from ..records import Mark, Record, from_words
from ..tags import tags_to_mentions
from . import inline
from .files import Skips
from .offsets import Quoted, settle

SPAN_KEYS = ("spans", "entities", "ents", "label", "labels")
NOT_SPACE = re.compile(r"[^\s\ufeff]")
Rows = Iterable[tuple[str, Any]]


def values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each JSON value of a file, whether it has one or one a line, and where it starts."""
    decoder, at, line = json.JSONDecoder(), 0, 1
    while match := NOT_SPACE.search(text, at):
        line += text.count("\n", at, match.start())
        try:
            value, at = decoder.raw_decode(text, match.start())
        except json.JSONDecodeError as error:
            where = f"{path}, line {error.lineno}"
            if error.colno == 1 and error.lineno == line + 1:  # the line before was cut short
                where = f"{path}, line {line}"
            raise FewshotError(f"{where}: this is not JSON ({error.msg}).") from error
        except RecursionError as error:
            raise FewshotError(f"{path}, line {line}: the JSON is nested too deeply.") from error
        yield f"{path}, line {line}", value
        line += text.count("\n", match.start(), at)


def _is_pair(row: Any) -> bool:
    """spaCy's `[text, {"entities": [...]}]`."""
    is_two = isinstance(row, list | tuple) and len(row) == 2
    return is_two and isinstance(row[0], str) and isinstance(row[1], dict) and "text" not in row[1]


def _rows(path: Path, text: str) -> Rows:
    for where, value in values(path, text):
        if isinstance(value, dict) and "annotations" in value and "data" not in value:
            value = value["annotations"]
        if isinstance(value, list) and not _is_pair(value):
            yield from ((f"{where}, item {i}", row) for i, row in enumerate(value, 1))
        else:
            yield where, value


def read(path: Path, text: str, skips: Skips) -> Iterator[Record]:
    return to_records(_rows(path, text), skips)


def to_records(rows: Rows, skips: Skips) -> Iterator[Record]:
    by_annotators: dict[str, dict[str, Record]] = defaultdict(dict)
    for where, row in rows:
        try:
            for record in _records(row, where, skips):
                record.text.encode()  # spaCy cannot hold half an emoji
                who = isinstance(row, dict) and (row.get("_annotator_id") or row.get("_session_id"))
                if who:
                    by_annotators[record.text][str(who)] = record
                else:
                    yield record
        except FewshotError:
            raise
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise FewshotError(
                f"{where}: this record is in no layout that we know ({error!r}). Ours is "
                '{"text": "...", "spans": [{"start": 0, "end": 4, "label": "DRUG"}]}.'
            ) from error
    for versions in by_annotators.values():
        yield _agreement(list(versions.values()), skips)


def _records(row: Any, where: str, skips: Skips) -> Iterator[Record]:
    if _is_pair(row):
        row = {"text": row[0], "entities": row[1]["entities"]}
    if row is None:
        skips.add("unannotated tasks", where)
    elif isinstance(row, str):
        yield inline.parse(row, where)
    elif "pattern" in row:
        raise FewshotError(f"{where}: this is an entity_ruler pattern. Give the file as `terms`.")
    elif "words" in row:
        yield from_words(row["words"], row["ents"], where)
    elif "support" in row:
        for part in (row["support"], row["query"]):
            for words, tags in zip(part["word"], part["label"], strict=True):
                yield from_words(words, tags_to_mentions(tags), where)
    elif isinstance(row.get("data"), dict):
        yield from _label_studio(row, where, skips)
    else:
        yield from _offsets(row, where, skips)


def _offset(value: Any) -> int:
    if isinstance(value, bool) or int(value) != float(value):
        raise ValueError(f"{value!r} is no offset")
    return int(value)


def _marks(span: Any, where: str) -> list[Quoted]:
    if isinstance(span, Mapping):
        start, end = (span[k] if k in span else span[f"{k}_offset"] for k in ("start", "end"))
        labels, quote = span.get("labels") or [span["label"]], span.get("text")
    else:
        start, end, label = span
        labels, quote = [label], None
    marks = (Mark(_offset(start), _offset(end), clean_label(label, where)) for label in labels)
    return [(mark, quote, where) for mark in marks]


def _record(text: str, spans: Iterable[Any], where: str) -> Record:
    quoted = [mark for span in spans for mark in _marks(span, where)]
    return Record(text, tuple(sorted(set(settle(text, quoted)))), where)


def _offsets(row: dict[str, Any], where: str, skips: Skips) -> Iterator[Record]:
    text = row["data"] if "data" in row and "text" not in row else row["text"]
    answer = row.get("answer")
    key = next((key for key in SPAN_KEYS if isinstance(row.get(key), list | tuple)), None)
    if answer in ("reject", "ignore"):
        skips.add("rejected and ignored tasks", where)
    # Doccano exports a document that nobody opened just as one without entities.
    elif answer != "accept" and (key is None or (key != "spans" and "id" in row and not row[key])):
        skips.add("unannotated tasks", where)
    else:
        spans = [s for s in row.get(key or "", ()) if not _is_refused(s)]
        record = _record(text, spans, where)
        unknown = tuple((_offset(start), _offset(end)) for start, end in row.get("unknown", ()))
        if row.get("_is_binary") or row.get("_view_id") == "ner":  # a yes to one span only
            unknown = ((0, len(text)),)
        yield Record(text, record.marks, where, unknown, exported=key != "spans" or bool(answer))


def _is_refused(span: Any) -> bool:
    return isinstance(span, Mapping) and span.get("answer") in ("reject", "ignore")


def _label_studio(task: dict[str, Any], where: str, skips: Skips) -> Iterator[Record]:
    notes = task.get("annotations") or task.get("completions") or []
    done = [note for note in notes if not (note.get("was_cancelled") or note.get("skipped"))]
    if not done:
        skips.add("cancelled tasks" if notes else "unannotated tasks", where)
        return
    done = [note for note in done if note.get("ground_truth")] or done
    results = [[r["value"] for r in note["result"] if r.get("type") == "labels"] for note in done]
    quotes = [span.get("text", "") for spans in results for span in spans]
    fields = {key: value for key, value in task["data"].items() if isinstance(value, str)}
    # An export does not say which field was shown: take the one that holds the quoted words.
    key = max(
        fields, key=lambda k: (sum(q in fields[k] for q in quotes), k == "text", len(fields[k]))
    )
    yield _agreement([_record(fields[key], spans, where) for spans in results], skips)


def _agreement(versions: Sequence[Record], skips: Skips) -> Record:
    """What most annotators marked. Words that the others marked count as unknown."""
    first = versions[0]
    marks = {mark for version in versions for mark in version.marks}
    agreed = {m for m in marks if 2 * sum(m in v.marks for v in versions) > len(versions)}
    if marks != agreed:
        skips.add("tasks' spans on which annotators disagree", first.where)
    unknown = (*first.unknown, *sorted(mark[:2] for mark in marks - agreed))
    return Record(first.text, tuple(sorted(agreed)), first.where, unknown, exported=True)
