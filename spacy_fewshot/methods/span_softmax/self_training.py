"""Unlabelled text as more examples, marked with a first fit's surer guesses."""

from collections.abc import Sequence
from dataclasses import replace

from ...data.types import Mention, Sentence
from ...networks.batching import batches
from ..base import without_overlaps
from ..tuning import split_long
from .state import SpanSoftmaxState

# From the first score up a span is a mention. From the second up, its words are unknown.
SURE, POSSIBLE = 0.45, 0.15


def guesses(state: SpanSoftmaxState, unlabelled: Sequence[Sentence]) -> list[Sentence]:
    passages, labels, marked = split_long(unlabelled), state.labels, []
    for batch in batches(passages, state.base.device):
        chosen = [passages[i] for i in batch]
        for passage, found in zip(chosen, state.find(chosen, POSSIBLE), strict=True):
            spans = without_overlaps(found)
            sure = [Mention(x.start, x.end, labels[x.label]) for x in spans if x.score >= SURE]
            unknown = {i for x in spans if x.score < SURE for i in range(x.start, x.end)}
            marked.append(replace(passage, mentions=tuple(sure), unknown=frozenset(unknown)))
    return marked
