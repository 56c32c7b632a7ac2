"""Why a span was found or missed."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from spacy.tokens import Doc
from torch import Tensor

from ..data.types import Sentence
from ..methods.tuning import split_long
from ..networks.batching import batches
from ..networks.encoder import Encoder
from .passages import Range, passages

# The words on each side of a mention that are shown, and that are read to compare it.
SHOWN_CONTEXT, READ_CONTEXT = 12, 48


class Similar(NamedTuple):
    """A mention in the examples, with the words around it."""

    mention: str
    label: str
    context: str
    similarity: float


class Explanation(NamedTuple):
    # Each label's score for exactly this span, best first.
    scores: dict[str, float]
    # The most similar mentions in the examples, nearest first.
    examples: list[Similar]


class Place(NamedTuple):
    """A range of a sentence's words."""

    sentence: Sentence
    start: int
    end: int

    def within(self, context: int) -> Place:
        """The same words, with no more than `context` on each side."""
        first, last = max(self.start - context, 0), min(self.end + context, len(self.sentence))
        return Place(self.sentence.slice(first, last), self.start - first, self.end - first)


def locate(spans: Sequence[tuple[Doc, Range]], raw_text: bool) -> list[Place | None]:
    """The passage in which each span is tagged and its words there, if it can be an entity."""
    by_doc = defaultdict(list)
    for doc, chars in spans:
        by_doc[doc].append(chars)
    places = {}
    for doc, ranges in by_doc.items():
        ranges.sort()
        for passage in passages(doc, raw_text, ranges):
            for chars, words in passage.find(ranges).items():
                places[doc, chars] = Place(passage.words.sentence, *words)
    return [places.get(span) for span in spans]


@torch.inference_mode()
def span_vectors(encoder: Encoder, places: Sequence[Place]) -> Tensor:
    """[places, size], of unit length. A sentence is read once for all its places."""
    rows = defaultdict(list)
    for row, place in enumerate(places):
        rows[id(place.sentence)].append(row)
    sentences = [places[group[0]].sentence for group in rows.values()]
    vectors = torch.zeros(len(places), encoder.size)
    for batch in batches(sentences, encoder.device):
        chosen = [sentences[i] for i in batch]
        for sentence, words in zip(
            chosen, encoder(chosen).cpu().split([*map(len, chosen)]), strict=True
        ):
            for row in rows[id(sentence)]:
                vectors[row] = words[places[row].start : places[row].end].mean(0)
    return torch.nn.functional.normalize(vectors)


class ExampleIndex:
    """The examples' mentions, for looking up those most like a span."""

    def __init__(self, encoder: Encoder, support: Sequence[Sentence]) -> None:
        self.encoder = encoder
        self.mentions = [(s, mention) for s in split_long(support) for mention in s.mentions]
        self.vectors = span_vectors(encoder, [Place(s, m.start, m.end) for s, m in self.mentions])

    def _similar(self, row: int, similarity: float) -> Similar:
        sentence, (start, end, label) = self.mentions[row]
        context = sentence.written(max(start - SHOWN_CONTEXT, 0), end + SHOWN_CONTEXT)
        return Similar(sentence.written(start, end), label, context, similarity)

    def nearest(self, places: Sequence[Place], count: int) -> list[list[Similar]]:
        vectors = span_vectors(self.encoder, [place.within(READ_CONTEXT) for place in places])
        best = ((self.vectors @ vector).topk(min(count, len(self.mentions))) for vector in vectors)
        return [
            list(map(self._similar, x.indices.tolist(), x.values.tolist(), strict=True))
            for x in best
        ]
