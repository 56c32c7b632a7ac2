"""Checking a record's character offsets, and putting them on a pipeline's tokens."""

import reprlib
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import cast

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..data.formats.files import are_slips, listing
from ..data.formats.offsets import cuts_a_word, trimmed, whole_words
from ..data.records import Mark, Record, too_long
from ..errors import FewshotError, FewshotWarning
from .docs import MENTIONS
from .tokens import split_tokens

MakeDoc = Callable[[str], Doc]
LISTED_IN_ERRORS = 200
NEARBY_CHARACTERS = 50


def _is_token_edge(text: str, at: int, make_doc: MakeDoc) -> bool:
    """As in `can|not`. The tokenizer sees one word, since its vocabulary keeps what it sees."""
    before = text[max(at - NEARBY_CHARACTERS, 0) : at].split()[-1]
    after = text[at : at + NEARBY_CHARACTERS].split()[0]
    return any(token.idx == len(before) for token in make_doc(before + after))


def _fault(record: Record, mark: Mark, make_doc: MakeDoc) -> str | None:
    text = record.text
    if not 0 <= mark.start <= mark.end <= len(text):
        return f"does not lie within the text, which has {len(text)} characters"
    start, end, _ = trimmed(text, mark)
    if start == end:
        return "covers no word"
    covers = f"covers {reprlib.repr(text[start:end])}"
    if length := too_long(text[start:end]):
        return f"{covers}, which {length}"
    if any(cuts_a_word(text, at) and not _is_token_edge(text, at, make_doc) for at in (start, end)):
        start, end = whole_words(text, start, end)
        nearest = f"{reprlib.repr(text[start:end])} ({start} to {end})"
        return f"{covers}, which cuts a word; the nearest whole words are {nearest}"
    return None


def _ends_look_inclusive(records: Sequence[Record]) -> bool:
    """Most spans stop one character short of the end of a word."""
    short = [
        cuts_a_word(r.text, m.end) and not cuts_a_word(r.text, m.end + 1)
        for r in records
        for m in r.marks
    ]
    return len(short) > 1 and sum(short) > len(short) / 2


def checked(records: Sequence[Record], make_doc: MakeDoc) -> list[Record]:
    """The records with trimmed marks. Marks that do not fit raise, unless they are a few slips."""
    result, faults, exported = [], [], True
    for record in records:
        text, fitting, unknown = record.text, {}, list(record.unknown)
        for mark in dict.fromkeys([*record.marks, *chain(*record.alternatives)]):
            start, end, label = mark
            if fault := _fault(record, mark, make_doc):
                faults.append(f"{record.where}: {label} at {start} to {end} {fault}")
                exported &= record.exported
                within = 0 <= start <= end <= len(text)
                unknown.append(whole_words(text, start, end) if within else (0, len(text)))
            else:
                fitting[mark] = trimmed(text, mark)
        marks, *alternatives = (
            tuple(sorted({fitting[mark] for mark in group if mark in fitting}))
            for group in (record.marks, *record.alternatives)
        )
        ranges = ((max(start, 0), min(end, len(text))) for start, end in unknown)
        unknown = [(start, end) for start, end in ranges if start < end]
        result.append(
            replace(
                record,
                marks=marks,
                unknown=tuple(unknown),
                alternatives=tuple(filter(None, alternatives)),
            )
        )
    if not are_slips(
        len(faults), sum(len(record.marks) for record in records), len(records), exported
    ):
        if _ends_look_inclusive(records):
            faults.insert(0, "The ends look inclusive. Ours are exclusive: add 1 to every end.")
        raise FewshotError(listing("Some spans do not fit their text.", faults, LISTED_IN_ERRORS))
    if faults:
        title = "Some spans do not fit their text, and were skipped. Their words count as unknown."
        warnings.warn(listing(title, faults), FewshotWarning, stacklevel=3)
    return result


def to_doc(record: Record, make_doc: MakeDoc) -> Doc:
    """Its `ents` are the longest marks. Where marks overlap, a span group has them all."""
    doc = make_doc(record.text)
    unknown = [*record.unknown, *(m[:2] for places in record.alternatives for m in places)]
    split_tokens(doc, (edge for mark in record.marks for edge in mark[:2]))
    spans = [cast(Span, doc.char_span(*mark, alignment_mode="expand")) for mark in record.marks]
    longest = filter_spans(spans)
    if len(longest) < len(spans):
        doc.spans[MENTIONS] = spans
    marked = {i for span in longest for i in range(span.start, span.end)}
    ranges = (doc.char_span(*pair, alignment_mode="expand") or () for pair in unknown)
    missing = {token.i for span in ranges for token in span} - marked
    doc.set_ents(longest, missing=[doc[i : i + 1] for i in missing])
    return doc


def to_docs(records: Sequence[Record], make_doc: MakeDoc) -> list[Doc]:
    return [to_doc(record, make_doc) for record in records]
