"""Raw text as the words that a network reads, whatever tokenizer the pipeline has.

A word is a run of letters, a run of digits or one mark, so a mention can start and end at any of
those. In scripts that have no spaces, or whose particles cling to a name, each character is a word.
"""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

from .types import GLUED, LINE, PARAGRAPH, SPACE, START, WIDE, Mention, Sentence, words_in

BY_CHARACTER = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}ー]"
)
UPPER = r"\p{Lu}[\p{Lu}\p{M}]*"
# Soft hyphens and joiners belong to a word only inside it.
LOWER = (
    rf"(?:[[\p{{L}}\p{{M}}]--[\p{{Lu}}\p{{Variation_Selector}}{BY_CHARACTER}]]+"
    r"|[\u00ad\u200c\u200d](?=[\p{L}--\p{Lu}]))"
)
WORD = regex.compile(
    rf"{UPPER}{LOWER}*|(?!\p{{Cf}}){LOWER}+|\d+|([-=_*.#~])\1\1+"
    r"|[^\s\p{Cf}\p{Cc}](?:[\p{M}\p{Emoji_Modifier}\u1160-\u11ff]|\u200d\p{So})*",
    regex.VERSION1,
)
INVISIBLE = regex.compile(r"[\p{Cf}--[\u200c\u200d]]+", regex.VERSION1)
LINE_END = re.compile(r"\r\n|[\n\r\v\x85\u2028]")


class Words(NamedTuple):
    """A text's words, and each one's range of characters."""

    sentence: Sentence
    starts: Sequence[int]
    ends: Sequence[int]

    def covering(self, start: int, end: int) -> tuple[int, int]:
        """The range of the words that touch a range of characters."""
        return bisect_right(self.ends, start), bisect_left(self.starts, end)

    def characters(self, start: int, end: int) -> tuple[int, int]:
        """The range of characters of a range of words."""
        return self.starts[start], self.ends[end - 1]

    def marked(
        self, marks: Iterable[tuple[int, int, str]], unknown: Iterable[tuple[int, int]] = ()
    ) -> Sentence:
        """The sentence with mentions and unknown words, both given in characters."""
        found = {Mention(*self.covering(start, end), label) for start, end, label in marks}
        mentions = tuple(sorted(m for m in found if m.start < m.end))
        missing = {i for start, end in unknown for i in range(*self.covering(start, end))}
        missing.difference_update(words_in(mentions))
        return replace(self.sentence, mentions=mentions, unknown=frozenset(missing))


def normalised(word: str) -> str:
    """One spelling for what looks the same: composed accents, and no invisible characters."""
    return word if word.isascii() else unicodedata.normalize("NFC", INVISIBLE.sub("", word))


@lru_cache(1024)
def gap_kind(blank: str) -> int:
    line_ends = len(LINE_END.findall(blank))
    if line_ends > 1 or "\f" in blank or "\u2029" in blank:
        return PARAGRAPH
    spaces = sum(map(str.isspace, blank))
    return (
        LINE if line_ends else WIDE if spaces > 1 or "\t" in blank else SPACE if spaces else GLUED
    )


def split_text(text: str, cuts: Iterable[int] = ()) -> Words:
    """`cuts` are more places where a word must end, such as the edges of an example's marks."""
    edges = pairwise(sorted({0, *cuts, len(text)}))
    ranges = [match.span() for first, last in edges for match in WORD.finditer(text, first, last)]
    if not ranges:
        return Words(Sentence(()), (), ())
    starts, ends = zip(*ranges, strict=True)
    words = [text[start:end] for start, end in ranges]
    gaps = [gap_kind(text[end:start]) for end, start in zip(ends, starts[1:], strict=False)]
    spelt = tuple(words if text.isascii() else map(normalised, words))
    return Words(Sentence(spelt, gaps=bytes([START, *gaps])), starts, ends)


def split_at_marks(text: str, marks: Iterable[tuple[int, int, str]]) -> Words:
    return split_text(text, (edge for start, end, _ in marks for edge in (start, end)))
