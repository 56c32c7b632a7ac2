"""What the three components share: tagging Docs, training and being saved."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, Self

import srsly
import torch
from spacy.language import Language
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch
from thinc.api import Optimizer

from ..data.types import Sentence
from ..errors import FewshotWarning
from ..methods.base import Found, State, batches
from ..networks.settings import LossWeights
from ..runtime import checkpoint as checkpoints
from . import episodes, saving
from .annotations import Scored, write_ents, write_group
from .docs import Passage, gold_spans, is_episode, passages
from .explanations import Explanation, explain
from .model import trainee_of
from .scripts import check_script
from .taught import TaughtPipe, one_thread_in_workers

INITIALIZE_DOCS = 1000


class FewshotPipe(TaughtPipe):
    # What each component supplies.

    def find(self, state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
        raise NotImplementedError

    def label_scores(self, state: State, sentence: Sentence, start: int, end: int) -> torch.Tensor:
        raise NotImplementedError

    def default_losses(self) -> LossWeights:
        raise NotImplementedError

    def default_threshold(self) -> float:
        raise NotImplementedError

    # Tagging.

    def pipe(self, stream: Iterable[Doc], *, batch_size: int = 1000) -> Iterator[Doc]:
        for docs in minibatch(stream, size=batch_size):
            try:
                self.set_annotations(docs, self.predict(docs))
            except Exception as error:
                self.get_error_handler()(self.name, self, docs, error)
            else:
                yield from docs

    def predict(self, docs: Iterable[Doc]) -> list[list[Scored]]:
        docs = list(docs)
        if (state := self.state) is None:
            message = (
                f"{self.name} has no examples or labels, so it finds nothing. Call set_examples."
            )
            if not self._episodic:
                warnings.warn(message, FewshotWarning, stacklevel=2)
            return [[] for _ in docs]
        check_script((doc[:50].text for doc in docs), self.network.settings)
        return self.search(state, docs)

    def search(self, state: State, texts: Sequence[Doc | Span]) -> list[list[Scored]]:
        """The spans of each text that reach the threshold."""
        one_thread_in_workers()
        labels = self.output_labels(state)
        least = self.options.thresholds(labels, self.default_threshold())
        parts = [(i, passage) for i, text in enumerate(texts) for passage in passages(text)]
        found: list[list[Scored]] = [[] for _ in texts]
        with torch.inference_mode():
            for i, (_, tokens, owned), spans in self.find_in(state, texts, parts, min(least)):
                found[i] += [
                    Scored(tokens[start], tokens[end - 1] + 1, labels[label], score)
                    for start, end, label, score in spans
                    if score >= least[label] and start in owned
                ]
        return found

    def find_in(
        self,
        state: State,
        texts: Sequence[Doc | Span],
        parts: list[tuple[int, Passage]],
        least: float,
    ) -> Iterator[tuple[int, Passage, list[Found]]]:
        sentences = [passage.sentence for _, passage in parts]
        for batch in batches(sentences, state.base.device):
            found = self.find(state, [sentences[j] for j in batch], least)
            yield from ((*parts[j], spans) for j, spans in zip(batch, found, strict=True))

    def output_labels(self, state: State) -> list[str]:
        return list(state.names)

    def set_annotations(self, docs: Iterable[Doc], found: Iterable[list[Scored]]) -> None:
        longest = self._state is not None and bool(self._state.tensors.get("nested"))
        for doc, spans in zip(docs, found, strict=True):
            write_group(doc, self.spans_key, spans)
            write_ents(doc, spans, self.options.overwrite, longest)

    def explain(self, span: Span, count: int = 3) -> Explanation:
        """Each label's score for any span, found or missed, and the examples most like it."""
        return self.explain_all([span], count)[0]

    def explain_all(self, spans: Iterable[Span], count: int = 3) -> list[Explanation]:
        """As `explain`, reading the examples once for all the spans."""
        return explain(self, spans, count)

    # Training.

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        encoder: str | None = None,
        teacher: str | None = None,
    ) -> None:
        """Keeps the weights, unless `encoder` names a Hugging Face encoder to start again from."""
        if encoder is not None:
            trainee_of(self.model).start_from(encoder)
            self._state = None
        if teacher is not None:
            trainee_of(self.model).learn_from(Path(teacher))
        docs = (example.reference for example in islice(get_examples(), INITIALIZE_DOCS))
        self._learn_labels(takewhile(lambda doc: not is_episode(doc), docs))

    def _learn_labels(self, docs: Iterable[Doc]) -> None:
        lesson = self._lesson.with_labels({span.label_ for doc in docs for span in gold_spans(doc)})
        if lesson.names != self._lesson.names:
            self._require_examples()
            self._lesson, self._state = lesson, None

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        docs = [example.reference for example in examples]
        self._learn_labels(doc for doc in docs if not is_episode(doc))
        self._episodic = any(map(is_episode, docs))
        if batch := episodes.for_training(docs, self._lesson):
            self._require_examples()
            loss, backprop = self.model.begin_update((batch, self.default_losses(), drop))
            backprop(1.0)
            self._has_gradients = True
            losses[self.name] += loss
        if sgd:
            self.finish_update(sgd)
        return losses

    def finish_update(self, sgd: Optimizer) -> None:
        if self._has_gradients:
            trainee_of(self.model).step(sgd.learn_rate)
            self._state, self._has_gradients = None, False

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """An episode is run here, from its reference, since `pipe` never sees its support set."""
        if self.scorer is None:
            return {}
        scored = [
            Example(episodes.run([*self.upstream(), self], eg.reference), eg.reference)
            if is_episode(eg.reference)
            else eg
            for eg in examples
        ]
        return self.scorer(scored, **{**kwargs, "spans_key": self.spans_key})

    def upstream(self) -> list["FewshotPipe"]:
        """The components whose output this one reads."""
        return []

    # Saving.

    def _to_files(self) -> checkpoints.Files:
        by_label = self.options.label_thresholds or None
        saved = saving.Saved(self._lesson, self.state, by_label, self._forgotten)
        return {**checkpoints.to_files(self.network), **saving.to_files(saved)}

    def _from_files(self, files: checkpoints.Files, source: str) -> Self:
        trainee = trainee_of(self.model)
        network = checkpoints.from_files(files, source, **trainee.settings)
        saved = saving.from_files(files, source, network)
        trainee.put(network)
        if self._lesson.names and self._lesson != saved.lesson:
            message = f"{self.name} takes its saved examples. To change them, call set_examples."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        if self.threshold is None:  # one given at load wins
            self.threshold = saved.thresholds
        self._lesson, self._state, self._forgotten = saved.lesson, saved.state, saved.forgotten
        return self

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._to_files())

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> Self:
        return self._from_files(saving.unpack(data, self.name), self.name)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        checkpoints.write_files(Path(path), self._to_files())

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> Self:
        return self._from_files(checkpoints.read_files(Path(path)), str(path))

    def __reduce__(self) -> tuple:
        fields = {**self.__dict__, "vocab": self.vocab, "model": self.model, "cfg": self.cfg}
        fields |= {"scorer": self.scorer, "_state": saving.pack_state(self._state)}
        return _blank, (type(self),), fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        for key, value in fields.items():
            setattr(self, key, value)
        if packed := fields["_state"]:
            self._state = saving.unpack_state(packed, self.network, self._lesson.names)
        else:
            self._state = None


def _blank(cls: type[FewshotPipe]) -> FewshotPipe:
    return cls.__new__(cls)
