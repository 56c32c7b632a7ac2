"""Why a span was found or missed."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import torch
from spacy.tokens import Span

from ..data.types import Sentence
from ..errors import FewshotError
from ..methods.tuning import split_long
from ..networks.batching import word_vectors
from ..networks.encoder import Encoder
from ..networks.spans import WIDEST
from .docs import Passage, passages

if TYPE_CHECKING:
    from .base import FewshotPipe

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


@torch.inference_mode()
def explain(pipe: "FewshotPipe", spans: Iterable[Span], count: int) -> list[Explanation]:
    if (state := pipe.state) is None:
        raise FewshotError(f"{pipe.name} has no examples or labels. Call set_examples.")
    index, explanations = ExampleIndex(state.network.encoder, pipe.support_set.sentences), []
    for span in spans:
        if (place := locate(span)) is None:
            raise FewshotError(
                f"{span.text[:40]!r} cannot be an entity: it is blank, crosses a blank line or "
                f"has over {WIDEST} tokens."
            )
        passage, start, end = place
        scores = pipe.method.span_scores(state, passage.sentence, start, end).tolist()
        ranked = sorted(zip(state.labels, scores, strict=True), key=lambda x: -x[1])
        nearest = index.nearest(passage.sentence, start, end, count)
        explanations.append(Explanation(dict(ranked), nearest))
    return explanations
