"""Why a span was found or missed."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from spacy.tokens import Span

from ..data.types import Sentence
from ..methods.base import word_vectors
from ..methods.tuning import passages as split_long
from ..networks.encoder import Encoder
from ..networks.spans import WIDEST
from .docs import Passage, passages

CONTEXT_WORDS = 12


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


def locate(span: Span) -> tuple[Passage, int, int] | None:
    """The passage in which `span` is tagged and its words there, if it can be an entity."""
    for passage in passages(span.doc):
        for start, end in passage.words_of([(span.start, span.end)]):
            if start in passage.owned and end - start <= WIDEST:
                return passage, start, end
    return None


class ExampleIndex:
    """The examples' mentions, for looking up those most like a span."""

    def __init__(self, encoder: Encoder, support: Sequence[Sentence]) -> None:
        sentences = [sentence for sentence in split_long(support) if sentence.mentions]
        pairs = zip(sentences, word_vectors(encoder, sentences), strict=True)
        means = [words[m.start : m.end].mean(0)[None] for s, words in pairs for m in s.mentions]
        self.encoder, self.vectors = encoder, torch.cat([torch.zeros(0, encoder.size), *means])
        self.mentions = [(sentence, m) for sentence in sentences for m in sentence.mentions]

    def nearest(self, sentence: Sentence, start: int, end: int, count: int) -> list[Similar]:
        vector = self.encoder([sentence])[start:end].mean(0, keepdim=True).cpu()
        best = torch.cosine_similarity(self.vectors, vector).topk(min(count, len(self.mentions)))
        found = []
        for i, similarity in zip(best.indices.tolist(), best.values.tolist(), strict=True):
            example, m = self.mentions[i]
            context = example.words[max(m.start - CONTEXT_WORDS, 0) : m.end + CONTEXT_WORDS]
            found.append(Similar(" ".join(example.text(m)), m.label, " ".join(context), similarity))
        return found
