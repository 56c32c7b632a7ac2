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

from .. import checkpoint as checkpoints
from ..errors import FewshotError, FewshotWarning
from ..methods.base import State
from ..methods.choice import method_for
from ..networks.batching import batches
from . import episodes, saving
from .annotations import Scored, read_score, write_ents, write_group
from .docs import gold_spans, is_episode, passages
from .explanations import Explanation, explain
from .model import trainable_of
from .scripts import check_script
from .taught import TaughtPipe, one_thread_in_workers

INITIALIZE_DOCS = 1000


class FewshotPipe(TaughtPipe):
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
        method, labels = self.method, state.labels
        least = self.options.thresholds(labels, method.threshold)
        parts = [(i, passage) for i, text in enumerate(texts) for passage in passages(text)]
        offered = self.options.candidates and {t.doc: self._candidates_of(t.doc) for t in texts}
        found: list[list[Scored]] = [[] for _ in texts]
        for batch in batches([p.sentence for _, p in parts], state.base.device):
            chosen = [parts[j] for j in batch]
            asked = (
                [
                    {
                        w: score
                        for r, score in offered[texts[i].doc].items()
                        for w in p.words_of([r])
                    }
                    for i, p in chosen
                ]
                if offered
                else None
            )
            with torch.inference_mode():
                predicted = method.predict(
                    state, [p.sentence for _, p in chosen], min(least), asked
                )
            for (i, (_, tokens, owned)), spans in zip(chosen, predicted, strict=True):
                found[i] += [
                    Scored(tokens[start], tokens[end - 1] + 1, labels[label], score)
                    for start, end, label, score in spans
                    if score >= least[label] and start in owned
                ]
        return found

    def _candidates_of(self, doc: Doc) -> dict[tuple[int, int], float]:
        """Ranges of tokens, sorted, with the score that one of our components gave them or 1."""
        key = self.options.candidates
        if key != "ents" and key not in doc.spans:
            raise FewshotError(
                f"candidates is {key!r}, and the Doc's span groups are "
                f"{list(doc.spans)}. Put the component that writes it before {self.name}."
            )
        spans = doc.ents if key == "ents" else doc.spans[key]
        return dict(sorted({(s.start, s.end): read_score(s) or 1.0 for s in spans}.items()))

    def set_annotations(self, docs: Iterable[Doc], found: Iterable[list[Scored]]) -> None:
        relabels = self.options.candidates == "ents"
        longest = self._state is not None and self._state.nested and not relabels
        for doc, spans in zip(docs, found, strict=True):
            write_group(doc, self.spans_key, spans)
            if self.head != "recognizer":
                write_ents(doc, spans, relabels or self.options.overwrite, longest)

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
            trainable_of(self.model).start_from(encoder)
            self._state = None
        if teacher is not None:
            trainable_of(self.model).learn_from(Path(teacher))
        docs = (example.reference for example in islice(get_examples(), INITIALIZE_DOCS))
        self._learn_labels(takewhile(lambda doc: not is_episode(doc), docs))

    def _learn_labels(self, docs: Iterable[Doc]) -> None:
        support_set = self._support_set.with_labels(
            {span.label_ for doc in docs for span in gold_spans(doc)}
        )
        if support_set.names != self._support_set.names:
            self._require_examples()
            self._support_set, self._state = support_set, None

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
        if batch := episodes.for_training(docs, self._support_set):
            self._require_examples()
            if self.head == "proml" and not all(episode.support for episode in batch):
                raise FewshotError(
                    "To train on Docs that are not episodes, proml_tagger needs examples."
                )
            loss, backprop = self.model.begin_update((batch, self.method.loss_weights, drop))
            backprop(1.0)
            self._has_gradients = True
            losses[self.name] += loss
        if sgd:
            self.finish_update(sgd)
        return losses

    def finish_update(self, sgd: Optimizer) -> None:
        if self._has_gradients:
            trainable_of(self.model).step(sgd.learn_rate)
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
        ours = (pipe for _, pipe in self.nlp.pipeline if isinstance(pipe, FewshotPipe))
        return [x for x in ours if x is not self and x.spans_key == self.options.candidates]

    # Saving.

    def _to_files(self) -> checkpoints.Files:
        by_label = self.options.label_thresholds or None
        saved = saving.Saved(self._support_set, self.state, by_label, self._forgotten)
        return {**checkpoints.to_files(self.network), **saving.to_files(saved)}

    def _from_files(self, files: checkpoints.Files, source: str) -> Self:
        trainable = trainable_of(self.model)
        network = checkpoints.from_files(files, source, **trainable.settings)
        saved = saving.from_files(files, source, method_for(self.head, network))
        trainable.put(network)
        if self._support_set.names and self._support_set != saved.support_set:
            message = f"{self.name} takes its saved examples. To change them, call set_examples."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        if self.threshold is None:  # one given at load wins
            self.threshold = saved.thresholds
        self._support_set, self._state, self._forgotten = (
            saved.support_set,
            saved.state,
            saved.forgotten,
        )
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
            self._state = saving.unpack_state(packed, self.method, self._support_set.names)
        else:
            self._state = None


def _blank(cls: type[FewshotPipe]) -> FewshotPipe:
    return cls.__new__(cls)
