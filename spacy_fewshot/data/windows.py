"""Cutting a long run of words into windows that fit a budget."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

SENTENCE_ENDS = frozenset(".!?。")


class Window(NamedTuple):
    """Words `start:end` are read; the window answers for `keep_start:keep_end`."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def split(
    costs: Sequence[int], budget: int, margin: int, words: Sequence[str] = ()
) -> list[Window]:
    """Windows that cost at most `budget` and whose kept parts tile the words.

    Given `words`, a window stops at its last sentence end. Any other cut has `margin` worth of
    context on both sides. No single cost may pass `budget - 2 * margin`.
    """
    if sum(costs) <= budget:
        return [Window(0, len(costs), 0, len(costs))] if costs else []
    total = [0, *accumulate(costs)]
    windows: list[Window] = []
    start = keep_start = 0
    while keep_start < len(costs):
        end = bisect_right(total, total[start] + budget) - 1
        keep_end = next_start = end
        if end < len(costs):
            stops = (i for i in range(end, keep_start, -1) if words[i - 1] in SENTENCE_ENDS)
            if words and (stop := next(stops, 0)):
                end = keep_end = next_start = stop
            else:
                keep_end = max(bisect_right(total, total[end] - margin) - 1, keep_start + 1)
                next_start = bisect_right(total, total[keep_end] - margin - 1)
        windows.append(Window(start, end, keep_start, keep_end))
        start, keep_start = next_start, keep_end
    return windows
