"""Choosing among spans that overlap."""

from collections.abc import Iterable, Iterator
from typing import Any


def first_come(spans: Iterable[Any], size: int) -> Iterator[Any]:
    """Each span that overlaps none before it. Their `start` and `end` are at most `size`."""
    taken = bytearray(size)
    for span in spans:
        if 1 not in taken[span.start : span.end]:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            yield span
