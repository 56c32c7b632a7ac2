"""Cutting a long run of words into windows that fit a budget."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from .types import GLUED, PARAGRAPH, Sentence

SENTENCE_ENDS = frozenset(".!?。")
SHORTEST_SENTENCE = 4


class Window(NamedTuple):
    """Words `start:end` are read; the window answers for `keep_start:keep_end`."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def sentence_ends(words: Sequence[str]) -> list[int]:
    """Where a sentence seems to end before the last word: not after an initial or a title."""
    ends = [0]
    if not SENTENCE_ENDS.isdisjoint(words[:-1]):
        for i in range(1, len(words) - 1):
            if words[i] in SENTENCE_ENDS and words[i + 1] not in SENTENCE_ENDS:
                abbreviated = len(words[i - 1]) <= 2 and words[i - 1].istitle()
                if not abbreviated and min(i + 1 - ends[-1], len(words) - i) >= SHORTEST_SENTENCE:
                    ends.append(i + 1)
    return ends[1:]


def is_break(words: Sequence[str], gap: int, i: int) -> bool:
    """Word `i` surely starts a sentence, unlike the 3 of `Vol. 3` or a name after `Mr.`."""
    if words[i - 1] not in SENTENCE_ENDS or not words[i].isalpha() or words[i].islower():
        return gap == PARAGRAPH
    abbreviated = len(words[i - 2]) <= 4 and words[i - 2].istitle()
    return words[i - 1] == "。" or gap == PARAGRAPH or (gap != GLUED and not abbreviated)


def breaks(sentence: Sentence, costs: Sequence[int], budget: int) -> list[int]:
    """As few ends of sentences and paragraphs as cut a text into parts that fit the budget.

    No part but the last is under a third of it, so a part without such an end may be longer.
    """
    total, cuts, best = [0, *accumulate(costs)], [0], 0
    if total[-1] > budget:
        for i, gap in enumerate(sentence.layout()[1:], 1):
            if total[i] - total[cuts[-1]] > budget / 3 and is_break(sentence.words, gap, i):
                best = i
            if total[i + 1] - total[cuts[-1]] > budget and best > cuts[-1]:
                cuts.append(best)
    return cuts[1:]


def split(costs: Sequence[int], budget: int, margin: int, cuts: Sequence[int] = ()) -> list[Window]:
    """Windows that cost at most `budget`, stop at `cuts`, and whose kept parts tile the words.

    Any other cut has `margin` worth of context on both sides. No single cost may pass
    `budget - 2 * margin`.
    """
    if not cuts and sum(costs) <= budget:
        return [Window(0, len(costs), 0, len(costs))] if costs else []
    total = [0, *accumulate(costs)]
    windows: list[Window] = []
    for first, last in pairwise([0, *cuts, len(costs)]):
        start = keep_start = first
        while keep_start < last:
            end = keep_end = min(bisect_right(total, total[start] + budget) - 1, last)
            if end < last:
                keep_end = max(bisect_right(total, total[end] - margin) - 1, keep_start + 1)
            windows.append(Window(start, end, keep_start, keep_end))
            start = max(bisect_right(total, total[keep_end] - margin - 1), first)
            keep_start = keep_end
    return windows
