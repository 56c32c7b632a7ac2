"""Putting a record's character offsets on the pipeline's own tokens."""

import unicodedata
import warnings
from collections.abc import Callable, Sequence

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..data.records import Mark, Record
from ..errors import FewshotError, FewshotWarning
from .docs import BLANK, MENTIONS

INFIX_HINT = (
    "To split a token such as SKU:88213, add an infix rule before adding the examples: "
    "nlp.tokenizer.infix_finditer = "
    "spacy.util.compile_infix_regex([*nlp.Defaults.infixes, ':']).finditer"
)
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "HANGUL")
LISTED_WIDENINGS = 20


def _splits_a_word(text: str, at: int) -> bool:
    """Whether `at` lies between two letters or two digits of what anyone would call one word."""
    if not 0 < at < len(text):
        return False
    left, right = text[at - 1], text[at]
    if any(unicodedata.name(c, "").startswith(UNSPACED_SCRIPTS) for c in (left, right)):
        return False
    letters = left.isalpha() and right.isalpha() and not (left.islower() and right.isupper())
    return letters or (left.isdigit() and right.isdigit())


def _trim(text: str, mark: Mark) -> Mark:
    start, end = mark.start, mark.end
    while start < end and BLANK.fullmatch(text[start]):
        start += 1
    while start < end and BLANK.fullmatch(text[end - 1]):
        end -= 1
    return Mark(start, end, mark.label)


def _ends_look_inclusive(records: Sequence[Record]) -> bool:
    """Most spans stop one character short of the end of a word."""
    short = [
        _splits_a_word(r.text, m.end) and not _splits_a_word(r.text, m.end + 1)
        for r in records
        for m in r.marks
    ]
    return len(short) > 1 and sum(short) > len(short) / 2


def _place(doc: Doc, text: str, mark: Mark) -> tuple[Span | None, str]:
    """The mark's span, or None, and what was wrong with the mark if anything."""
    name = f"{mark.label} at {mark.start} to {mark.end}"
    if not 0 <= mark.start <= mark.end <= len(text):
        return None, f"{name} does not lie within the text, which has {len(text)} characters"
    start, end, label = _trim(text, mark)
    span = doc.char_span(start, end, label, alignment_mode="expand") if start < end else None
    if span is None:
        return None, f"{name} covers no word"
    if (span.start_char, span.end_char) == (start, end):
        return span, ""
    cuts = {start, end} - {span.start_char, span.end_char}
    if any(_splits_a_word(text, at) for at in cuts):
        covers = f"covers {text[start:end]!r}, which cuts a word"
        nearest = f"{span.text!r} ({span.start_char} to {span.end_char})"
        return None, f"{name} {covers}; the nearest whole tokens are {nearest}"
    return span, f"{text[start:end]!r} became {span.text!r}"


def to_docs(records: Sequence[Record], make_doc: Callable[[str], Doc]) -> list[Doc]:
    """Docs whose `ents` are the longest marks. Where marks overlap, a span group has them all."""
    docs, faults, widened = [], [], []
    for record in records:
        doc, spans = make_doc(record.text), []
        for mark in record.marks:
            span, note = _place(doc, record.text, mark)
            if span is None:
                faults.append(f"{record.where}: {note}")
                continue
            spans.append(span)
            if note:
                widened.append(f"{record.where}: {note}")
        longest = filter_spans(spans)
        if len(longest) < len(spans):
            doc.spans[MENTIONS] = spans
        marked = {i for span in longest for i in range(span.start, span.end)}
        ranges = (doc.char_span(*pair, alignment_mode="expand") or () for pair in record.unknown)
        missing = {token.i for span in ranges for token in span} - marked
        doc.set_ents(longest, missing=[doc[i : i + 1] for i in missing])
        docs.append(doc)
    if faults:
        if _ends_look_inclusive(records):
            faults.insert(0, "The ends look inclusive. Ours are exclusive: add 1 to every end.")
        raise FewshotError("Some spans do not fit their text.\n  " + "\n  ".join(faults))
    if widened:
        more = len(widened) - LISTED_WIDENINGS
        listed = widened[:LISTED_WIDENINGS] + [f"and {more} more"] * (more > 0)
        lines = "\n  ".join(["Some spans were widened to whole tokens.", *listed])
        warnings.warn(f"{lines}\n{INFIX_HINT}", FewshotWarning, stacklevel=2)
    return docs
