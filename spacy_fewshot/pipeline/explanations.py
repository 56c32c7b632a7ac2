"""Why a span was found or missed."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from spacy.tokens import Span

from ..data.types import Sentence
from ..errors import FewshotError
from ..methods.base import State, batches
from ..methods.tuning import passages as split_long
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


def locate(span: Span) -> tuple[Passage, int, int]:
    """The passage in which `span` is tagged, and its words there."""
    for passage in passages(span.doc):
        for start, end in passage.words_of([(span.start, span.end)]):
            if start in passage.owned and end - start <= WIDEST:
                return passage, start, end
    raise FewshotError(
        f"{span.text[:40]!r} cannot be an entity: it is blank, crosses a blank line or has over "
        f"{WIDEST} tokens."
    )


class ExampleIndex:
    """The examples' mentions, by the encoder's mean vector for each."""

    def __init__(self, state: State, support: Sequence[Sentence]) -> None:
        self.encoder = state.network.encoder
        sentences = [sentence for sentence in split_long(support) if sentence.mentions]
        self.entries: list[Similar] = []
        vectors = [torch.zeros(0, self.encoder.size, device=self.encoder.device)]
        for batch in batches(sentences, self.encoder.device):
            chosen = [sentences[i] for i in batch]
            for s, words in zip(chosen, self.encoder(chosen).split([*map(len, chosen)]), strict=True):
                for m in s.mentions:
                    context = s.words[max(m.start - CONTEXT_WORDS, 0) : m.end + CONTEXT_WORDS]
                    self.entries.append(Similar(" ".join(s.text(m)), m.label, " ".join(context), 0))
                    vectors.append(words[m.start : m.end].mean(0, keepdim=True))
        self.vectors = torch.cat(vectors)

    def nearest(self, sentence: Sentence, start: int, end: int, count: int) -> list[Similar]:
        vector = self.encoder([sentence])[start:end].mean(0, keepdim=True)
        best = torch.cosine_similarity(self.vectors, vector).topk(min(count, len(self.entries)))
        pairs = zip(best.indices.tolist(), best.values.tolist(), strict=True)
        return [self.entries[i]._replace(similarity=similarity) for i, similarity in pairs]
