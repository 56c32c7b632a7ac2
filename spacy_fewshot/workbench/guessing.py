"""Guesses on plain text from one fitted state, which any thread may ask for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from ..data.types import Sentence
from ..data.words import Words, split_text
from ..methods.base import Method, Prediction, State
from ..networks.batching import batches
from ..pipeline.base import FewshotPipe
from ..pipeline.options import Options


def without_overlaps(spans: Iterable[Prediction]) -> list[Prediction]:
    """The best-scoring spans that do not overlap, in the order of the text."""
    taken: set[int] = set()
    kept = []
    for span in sorted(spans, key=lambda span: -span.score):
        if taken.isdisjoint(words := range(span.start, span.end)):
            taken.update(words)
            kept.append(span)
    return sorted(kept)


class Guess(NamedTuple):
    """A range of characters."""

    start: int
    end: int
    label: str
    score: float


@dataclass(frozen=True)
class Guesser:
    method: Method
    state: State
    options: Options
    words_of: Callable[[str], Words]

    @classmethod
    def of(cls, pipe: FewshotPipe, state: State) -> "Guesser":
        return cls(pipe.method, state, pipe.options, split_text)

    @property
    def thresholds(self) -> list[float]:
        return self.options.thresholds(self.state.labels, self.method.threshold)

    @torch.inference_mode()
    def spans(self, sentences: Sequence[Sentence], least: float) -> list[list[Prediction]]:
        """Each sentence's spans that score `least` or more, overlapping ones too."""
        found: list[list[Prediction]] = [[] for _ in sentences]
        for batch in batches(sentences, self.state.base.device):
            predicted = self.method.predict(self.state, [sentences[i] for i in batch], least)
            for i, spans in zip(batch, predicted, strict=True):
                found[i] = [span for span in spans if span.score >= least]
        return found

    def guesses(self, words: Words, spans: Sequence[Prediction]) -> list[Guess]:
        """Those of a text's spans that would be its entities."""
        thresholds, labels = self.thresholds, self.state.labels
        sure = without_overlaps(span for span in spans if span.score >= thresholds[span.label])
        return [Guess(*words.characters(s.start, s.end), labels[s.label], s.score) for s in sure]

    def guess(self, text: str) -> list[Guess]:
        words = self.words_of(text)
        if not words.starts:
            return []
        return self.guesses(words, self.spans([words.sentence], min(self.thresholds))[0])
