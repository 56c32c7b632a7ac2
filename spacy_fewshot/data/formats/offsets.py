"""Whether offsets fit their text, also where a program counted UTF-16 units or other line ends."""

import reprlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product

import regex

from ..records import Mark
from ..words import BY_CHARACTER

# A mark, and the words that its file quotes for it, if any.
Quoted = tuple[Mark, str | None]
BLANK = regex.compile(r"[\s\p{Cc}\p{Cf}]")
LETTER = rf"[[\p{{L}}\p{{M}}]--[\p{{Variation_Selector}}\u20e3{BY_CHARACTER}]]"
INSIDE_A_WORD = regex.compile(rf"\d\d|(?!\p{{Ll}}\p{{Lu}}){LETTER}{{2}}", regex.VERSION1)


def cuts_a_word(text: str, at: int) -> bool:
    """Whether `at` lies between two letters or two digits of what anyone would call one word."""
    return at > 0 and INSIDE_A_WORD.match(text[at - 1 : at + 1]) is not None


def whole_words(text: str, start: int, end: int) -> tuple[int, int]:
    while cuts_a_word(text, start):
        start -= 1
    while cuts_a_word(text, end):
        end += 1
    return start, end


def trimmed(text: str, mark: Mark) -> Mark:
    start, end, label = mark
    while start < end and BLANK.match(text[start]):
        start += 1
    while start < end and BLANK.match(text[end - 1]):
        end -= 1
    return Mark(start, end, label)


def _countings(text: str) -> Iterator[Callable[[int], int]]:
    """Ways to turn an offset into an index of `text`, the plain one first."""
    yield lambda offset: offset
    astral = (1, 2) if max(text, default="") > "\uffff" else (1,)
    line_ends = [{}, {"\r": 0} if "\r\n" in text else {"\n": 2}] if "\n" in text else [{}]
    for wide, sizes in product(astral, line_ends):
        counts = [0, *accumulate(sizes.get(c, wide if c > "\uffff" else 1) for c in text)]
        yield lambda offset, counts=counts: bisect_left(counts, offset)  # type: ignore[misc]


def _fits(text: str, mark: Mark, quote: str | None) -> bool:
    covered = text[mark.start : mark.end]
    if quote is not None:
        return covered.split() == quote.replace("\\n", "\n").split() or covered == quote
    within = mark.start >= 0 and mark.end <= len(text)
    return within and covered == covered.strip() and not any(cuts_a_word(text, x) for x in mark[:2])


def settle(text: str, marks: Sequence[Quoted]) -> list[Mark]:
    """The marks under the first way of counting that fits them all, or else the most quotes."""
    best, most = [mark for mark, _ in marks], 0
    # Without a quote to check, only emoji and CRLF are reason enough to move an offset.
    has_quotes = any(quote is not None for _, quote in marks)
    if has_quotes or "\r\n" in text or max(text, default="") > "\uffff":
        for index in _countings(text):
            moved = [Mark(index(m.start), index(m.end), m.label) for m, _ in marks]
            fitting = sum(_fits(text, m, quote) for m, (_, quote) in zip(moved, marks, strict=True))
            if fitting == len(marks):
                return moved
            if has_quotes and fitting > most:
                best, most = moved, fitting
    return best


def misquote(text: str, mark: Mark, quote: str | None) -> str | None:
    """What is wrong, if a mark does not cover its quote or the whole words around that."""
    covered = text[mark.start : mark.end]
    if quote is None or _fits(text, mark, quote):
        return None
    # Label Studio has widened spans to whole words and kept the quote of what was selected.
    at = covered.find(quote)
    widened = at >= 0 and whole_words(covered, at, at + len(quote)) == (0, len(covered))
    if widened and _fits(text, mark, None):
        return None
    return (
        f"the span at {mark.start} to {mark.end} quotes {reprlib.repr(quote)}, and the text there "
        f"is {reprlib.repr(covered)}. Was the text edited after labelling?"
    )
