"""Guesses on plain text from one fitted state, which any thread may ask for."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from ..data.overlaps import first_come
from ..data.types import Sentence
from ..data.words import Words
from ..methods.base import Prediction, State
from ..networks.batching import batches
from ..pipeline.annotations import Scored
from ..pipeline.pipe import FewshotPipe
from ..pipeline.support_set import SupportExample


@dataclass(frozen=True)
class Guesser:
    """The pipe lends its method and settings. Its own state plays no part."""

    pipe: FewshotPipe
    state: State

    @property
    def thresholds(self) -> list[float]:
        return self.pipe.options.thresholds(self.state.labels, self.pipe.method.threshold)

    def words(self, text: str) -> Words:
        return SupportExample(text, ()).words(self.pipe.tokenizer)

    @torch.inference_mode()
    def spans(self, sentences: Sequence[Sentence], least: float) -> list[list[Prediction]]:
        """Each sentence's spans that score `least` or more, best first, overlapping ones too."""
        found: list[list[Prediction]] = [[] for _ in sentences]
        for batch in batches(sentences, self.state.base.device):
            predicted = self.pipe.method.predict(self.state, [sentences[i] for i in batch], least)
            for i, spans in zip(batch, predicted, strict=True):
                possible = (x for x in spans if sentences[i].is_one_paragraph(x.start, x.end))
                found[i] = sorted((x for x in possible if x.score >= least), key=lambda x: -x.score)
        return found

    def entities(self, words: Words, spans: Sequence[Prediction]) -> list[Scored]:
        """Those of a text's `spans` that would be its entities, in characters."""
        thresholds, labels = self.thresholds, self.state.labels
        sure = [span for span in spans if span.score >= thresholds[span.label]]
        kept = sorted(first_come(sorted(sure, key=self.state.rank), len(words.sentence)))
        return [Scored(*words.characters(x.start, x.end), labels[x.label], x.score) for x in kept]

    def guess(self, text: str) -> list[Scored]:
        words = self.words(text)
        if not words.starts:
            return []
        return self.entities(words, self.spans([words.sentence], min(self.thresholds))[0])
