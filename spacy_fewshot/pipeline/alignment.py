"""Putting a record's character offsets on the pipeline's own tokens."""

import reprlib
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from enum import Enum, auto

from spacy.tokens import Doc, Span
from spacy.util import filter_spans

from ..data.records import Mark, Record
from ..errors import FewshotError, FewshotWarning
from .docs import BLANK, MENTIONS

INFIX_HINT = (
    "To split a token such as SKU:88213, add an infix rule before adding the examples: "
    "nlp.tokenizer.infix_finditer = "
    "spacy.util.compile_infix_regex([*nlp.Defaults.infixes, ':']).finditer . "
    "For text without spaces, use its language's tokenizer, as in spacy.blank('zh')."
)
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "HANGUL")
LISTED = 20
# Up to this share of an export's spans may cut a word. More than that is no slip of the mouse.
SLIPS = 0.15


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


class Fit(Enum):
    EXACT = auto()
    WIDENED = auto()
    CUTS_A_WORD = auto()
    NOWHERE = auto()


def _place(doc: Doc, text: str, mark: Mark) -> tuple[Fit, Span | None, str]:
    """How the mark fits the tokens, the tokens nearest to it, and words for the user."""
    name = f"{mark.label} at {mark.start} to {mark.end}"
    if not 0 <= mark.start <= mark.end <= len(text):
        return (
            Fit.NOWHERE,
            None,
            f"{name} does not lie within the text, which has {len(text)} characters",
        )
    start, end, label = _trim(text, mark)
    span = doc.char_span(start, end, label, alignment_mode="expand") if start < end else None
    if span is None:
        return Fit.NOWHERE, None, f"{name} covers no word"
    if (span.start_char, span.end_char) == (start, end):
        return Fit.EXACT, span, ""
    cuts = {start, end} - {span.start_char, span.end_char}
    if any(_splits_a_word(text, at) for at in cuts):
        covers = f"covers {text[start:end]!r}, which cuts a word"
        nearest = f"{span.text!r} ({span.start_char} to {span.end_char})"
        return Fit.CUTS_A_WORD, span, f"{name} {covers}; the nearest whole tokens are {nearest}"
    return Fit.WIDENED, span, f"{text[start:end]!r} became {reprlib.repr(span.text)}"


def _annotate(doc: Doc, spans: list[Span], unknown: Sequence[tuple[int, int]]) -> None:
    longest = filter_spans(spans)
    if len(longest) < len(spans):
        doc.spans[MENTIONS] = spans
    marked = {i for span in longest for i in range(span.start, span.end)}
    ranges = (doc.char_span(*pair, alignment_mode="expand") or () for pair in unknown)
    missing = {token.i for span in ranges for token in span} - marked
    doc.set_ents(longest, missing=[doc[i : i + 1] for i in missing])


def _warn(title: str, notes: list[str], advice: str) -> None:
    if notes:
        more = [f"and {len(notes) - LISTED} more"] * (len(notes) > LISTED)
        message = "\n  ".join([title, *notes[:LISTED], *more])
        warnings.warn(f"{message}\n{advice}", FewshotWarning, stacklevel=3)


def to_docs(records: Sequence[Record], make_doc: Callable[[str], Doc]) -> list[Doc]:
    """Docs whose `ents` are the longest marks. Where marks overlap, a span group has them all."""
    docs, faults, widened, only_slips = [], [], [], True
    for record in records:
        doc, spans, unknown = make_doc(record.text), [], list(record.unknown)
        for mark in record.marks:
            fit, span, note = _place(doc, record.text, mark)
            if span is None or fit is Fit.CUTS_A_WORD:
                faults.append(f"{record.where}: {note}")
                only_slips &= record.exported and span is not None
                unknown += [] if span is None else [(span.start_char, span.end_char)]
                continue
            spans.append(span)
            if fit is Fit.WIDENED:
                widened.append(f"{record.where}: {note}")
        _annotate(doc, spans, unknown)
        docs.append(doc)
    if not only_slips or len(faults) > SLIPS * sum(len(record.marks) for record in records):
        if _ends_look_inclusive(records):
            faults.insert(0, "The ends look inclusive. Ours are exclusive: add 1 to every end.")
        raise FewshotError("\n  ".join(["Some spans do not fit their text.", *faults]))
    _warn("Some spans cut a word, and were skipped.", faults, "Their words count as unknown.")
    _warn("Some spans were widened to whole tokens.", widened, INFIX_HINT)
    return docs
