"""The three components."""

from collections.abc import Iterable, Iterator, Sequence

from spacy.tokens import Doc, Span
from torch import Tensor

from ..data.types import Sentence
from ..errors import FewshotError
from ..methods import boundaries, fitted, nearest, neighbours
from ..methods.base import Found, State, Task, batches
from ..networks.settings import LossWeights
from .annotations import Scored, read_score, write_ents, write_group
from .base import FewshotPipe
from .docs import Passage

UNTYPED = "ENTITY"


class SpanRecognizerPipe(FewshotPipe):
    """`fewshot_span_recognizer`: writes untyped spans to its span group."""

    head = "recognizer"

    def adapt(self, task: Task) -> State:
        return boundaries.adapt(self.network, task)

    def find(self, state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
        return boundaries.find(state, sentences, least)

    def label_scores(self, state: State, sentence: Sentence, start: int, end: int) -> Tensor:
        return boundaries.span_score(state, sentence, start, end)

    def default_losses(self) -> LossWeights:
        return LossWeights(hard=1.0)

    def default_threshold(self) -> float:
        return self.network.settings.span_threshold

    @property
    def state(self) -> State:
        # It needs no label: without examples it finds entities of any kind.
        if self._state is None:
            self._state = self.fit(self.lesson.support, self.lesson.names)
        return self._state

    def output_labels(self, state: State) -> list[str]:
        return [UNTYPED]

    def set_annotations(self, docs: Iterable[Doc], found: Iterable[list[Scored]]) -> None:
        for doc, spans in zip(docs, found, strict=True):
            write_group(doc, self.spans_key, spans)


class ProMLPipe(FewshotPipe):
    """`proml_tagger`: tags tokens by their nearest neighbours in the examples."""

    head = "proml"

    def adapt(self, task: Task) -> State:
        return neighbours.adapt(self.network, task)

    def find(self, state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
        return neighbours.find(state, sentences, least)

    def label_scores(self, state: State, sentence: Sentence, start: int, end: int) -> Tensor:
        return neighbours.tag_scores(state, [sentence])[start:end, 1:].mean(0)

    def default_losses(self) -> LossWeights:
        if not self.lesson.examples and self.lesson.names:
            raise FewshotError(
                "To train on Docs that are not episodes, proml_tagger needs examples."
            )
        return LossWeights(contrastive=1.0)

    def default_threshold(self) -> float:
        return self.network.settings.proml_threshold


def _with_span_score(span: Found, passage: Passage, scores: dict[tuple[int, int], float]) -> Found:
    """A classifier alone cannot tell which of two overlapping candidates has the right extent."""
    extent = passage.tokens[span.start], passage.tokens[span.end - 1] + 1
    return span._replace(score=span.score * scores.get(extent, 1.0))


class ProtoNetPipe(FewshotPipe):
    """`prompt_protonet`: finds and types spans, or types the spans of `candidates`."""

    head = "protonet"

    @property
    def candidates(self) -> str | None:
        return self.options.candidates

    def adapt(self, task: Task) -> State:
        if self.network.is_joint:
            return fitted.adapt(self.network, task)
        if self.candidates is None:
            raise FewshotError(
                f"The checkpoint of {self.name} types spans and does not find them. Add a "
                "fewshot_span_recognizer before it, and set `candidates` to that one's span group."
            )
        return nearest.adapt(self.network, task)

    def find(self, state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
        return fitted.find(state, sentences, least)

    def label_scores(self, state: State, sentence: Sentence, start: int, end: int) -> Tensor:
        if state.base.is_joint:
            return fitted.label_scores(state, sentence, start, end)
        return nearest.label_scores(state, [sentence], [[(start, end)]])[0]

    def default_losses(self) -> LossWeights:
        if self.network.is_joint:
            return LossWeights(names=1.0, fitted=1.0)
        return LossWeights(general=1.0, specific=1.0, bridge=0.2)

    def default_threshold(self) -> float:
        return self.network.settings.threshold if self.network.is_joint else 0.0

    def upstream(self) -> list[FewshotPipe]:
        ours = (pipe for _, pipe in self.nlp.pipeline if isinstance(pipe, FewshotPipe))
        return [pipe for pipe in ours if pipe is not self and pipe.spans_key == self.candidates]

    def _candidates_of(self, doc: Doc) -> dict[tuple[int, int], float]:
        """Ranges of tokens, sorted, with the score that one of our components gave them or 1."""
        if self.candidates != "ents" and self.candidates not in doc.spans:
            raise FewshotError(
                f"candidates is {self.candidates!r}, and the Doc's span groups are "
                f"{list(doc.spans)}. Put the component that writes it before {self.name}."
            )
        spans = doc.ents if self.candidates == "ents" else doc.spans[self.candidates]
        return dict(sorted({(s.start, s.end): read_score(s) or 1.0 for s in spans}.items()))

    def find_in(
        self,
        state: State,
        texts: Sequence[Doc | Span],
        parts: list[tuple[int, Passage]],
        least: float,
    ) -> Iterator[tuple[int, Passage, list[Found]]]:
        if self.candidates is None:
            yield from super().find_in(state, texts, parts, least)
            return
        offered = {doc: self._candidates_of(doc) for doc in {text.doc for text in texts}}
        ranges = {doc: list(scores) for doc, scores in offered.items()}
        asked = [(i, p, words) for i, p in parts if (words := p.words_of(ranges[texts[i].doc]))]
        classify = fitted.classify if state.base.is_joint else nearest.classify
        for batch in batches([passage.sentence for _, passage, _ in asked], state.base.device):
            owners, passages, spans = zip(*(asked[j] for j in batch), strict=True)
            found = classify(state, [passage.sentence for passage in passages], spans)
            for i, passage, typed in zip(owners, passages, found, strict=True):
                if not state.base.is_joint:
                    typed = [_with_span_score(x, passage, offered[texts[i].doc]) for x in typed]
                yield i, passage, typed

    def set_annotations(self, docs: Iterable[Doc], found: Iterable[list[Scored]]) -> None:
        if self.candidates != "ents":
            return super().set_annotations(docs, found)
        for doc, spans in zip(docs, found, strict=True):
            write_group(doc, self.spans_key, spans)
            write_ents(doc, spans, overwrite=True, longest=False)
        return None
