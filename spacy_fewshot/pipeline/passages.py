"""A text as the words that a network reads, in passages of bounded size.

A checkpoint with `raw_text` cuts the text itself and sees its layout. Others read spaCy's tokens.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from spacy.tokens import Doc, Span

from ..data.types import Sentence
from ..data.windows import split
from ..data.words import Words, normalised, split_text
from ..networks.spans import WIDEST

BLANK = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]*")
PARAGRAPH_BREAK = re.compile(r"\n[^\n]*\n|[\f\u2029]")
# The most words in a passage, and how many it shares with the next on each side of the cut.
RAW_PASSAGE, TOKEN_PASSAGE = (4000, WIDEST), (1000, 64)
# A range of characters.
Range = tuple[int, int]


class Passage(NamedTuple):
    """Words that are tagged together."""

    words: Words
    # A span belongs to the passage if it starts at one of these words.
    owned: range

    def holds(self, start: int, end: int) -> bool:
        """Whether these words can be an entity of this passage."""
        return start in self.owned and self.words.sentence.is_one_paragraph(start, end)

    def find(self, ranges: Sequence[Range]) -> dict[Range, tuple[int, int]]:
        """Of sorted ranges, those that can be entities here, each with its range of words."""
        first, last = self.words.starts[0], self.words.ends[-1]
        near = ranges[bisect_left(ranges, (first, 0)) : bisect_left(ranges, (last, 0))]
        covered = ((x, self.words.covering(*x)) for x in near if x[1] <= last)
        return {x: (i, j) for x, (i, j) in covered if 0 < j - i <= WIDEST and self.holds(i, j)}


def token_words(text: Doc | Span) -> tuple[Words, list[int]]:
    """The tokens that are not blank, and the indices of those that follow a blank line."""
    words, starts, ends, breaks = [], [], [], []
    for token in text:
        word = token.text
        if word[0].isalnum() or not BLANK.fullmatch(word):
            words.append(normalised(word) or word)
            starts.append(token.idx)
            ends.append(token.idx + len(word))
        elif PARAGRAPH_BREAK.search(word):
            breaks.append(len(starts))
    return Words(Sentence(tuple(words)), starts, ends), breaks


def read_words(text: Doc | Span, raw_text: bool, ranges: Iterable[Range] = ()) -> Words:
    """Offsets count from the start of the Doc. Raw text is also cut at the edges of `ranges`."""
    if not raw_text:
        return token_words(text)[0]
    written, first = text.text, text.start_char if isinstance(text, Span) else 0
    cuts = (x - first for edges in ranges for x in edges if 0 < x - first < len(written))
    sentence, starts, ends = words = split_text(written, cuts)
    if first:
        return Words(sentence, [x + first for x in starts], [x + first for x in ends])
    return words


def passages(text: Doc | Span, raw_text: bool, ranges: Iterable[Range] = ()) -> Iterator[Passage]:
    """Tokens are read a paragraph at a time. In raw text, context crosses blank lines."""
    words, breaks = (read_words(text, True, ranges), []) if raw_text else token_words(text)
    sentence, starts, ends = words
    size, margin = RAW_PASSAGE if raw_text else TOKEN_PASSAGE
    for start, end, keep_start, keep_end in split([1] * len(sentence), size, margin, breaks):
        part = Words(sentence.slice(start, end), starts[start:end], ends[start:end])
        yield Passage(part, range(keep_start - start, keep_end - start))
