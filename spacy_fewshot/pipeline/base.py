"""What the three components share: being taught, tagging Docs, and being saved."""

import multiprocessing
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any, ClassVar, Self

import srsly
import torch
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch
from thinc.api import Model, Optimizer

from ..data.formats.terms import Terms
from ..data.labels import Labels
from ..data.types import Sentence
from ..errors import FewshotError, FewshotWarning
from ..methods.base import Found, State, Task, batches
from ..networks.network import Network
from ..networks.settings import LossWeights
from ..runtime import checkpoint as checkpoints
from . import episodes, saving
from .annotations import Scored, write_ents, write_group
from .docs import Passage, gold_spans, is_episode, passages
from .explanations import Explanation, explain
from .lesson import Lesson
from .model import trainee_of
from .options import Options, Threshold
from .scripts import check_script
from .sources import Examples

INITIALIZE_DOCS = 1000


def _one_thread_in_workers() -> None:
    """A forked child hangs if it uses torch's thread pool, and workers would oversubscribe."""
    if multiprocessing.parent_process() is not None and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


class FewshotPipe(TrainablePipe):
    head: ClassVar[str]

    def __init__(self, nlp: Language, name: str, model: Model, options: Options) -> None:
        self.nlp, self.vocab, self.model = nlp, nlp.vocab, model
        self.cfg: dict[str, Any] = {}
        self.options, self.scorer = options, options.scorer
        self._name, self._linked = name, False
        self._lesson, self._forgotten, self._has_gradients = Lesson(), False, False
        self._state: State | None = None
        if options.checkpoint is not None:
            trainee_of(model).checkpoint = Path(options.checkpoint).expanduser().absolute()

    # What each component supplies.

    def adapt(self, task: Task) -> State:
        raise NotImplementedError

    def find(self, state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
        raise NotImplementedError

    def label_scores(self, state: State, sentence: Sentence, start: int, end: int) -> torch.Tensor:
        raise NotImplementedError

    def default_losses(self) -> LossWeights:
        raise NotImplementedError

    def default_threshold(self) -> float:
        raise NotImplementedError

    # Settings.

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        # spaCy names a component just after storing its config: our chance to edit that.
        self._name = name
        if not self._linked:
            self._linked = True
            self._edit_config(examples=None, labels=None, terms=None)
            self._edit_config(threshold=self.options.common_threshold)

    def _edit_config(self, **values: Any) -> None:
        """A config file mangles `$` in strings and some dict keys, so we save those ourselves."""
        for name, component in self.nlp.components:
            if component is self:
                self.nlp.get_pipe_config(name).update(values)

    @property
    def threshold(self) -> Threshold:
        return self.options.threshold

    @threshold.setter
    def threshold(self, threshold: Threshold) -> None:
        self.options = replace(self.options, threshold=threshold)
        self._edit_config(threshold=self.options.common_threshold)

    @property
    def spans_key(self) -> str:
        return self.options.spans_key or self.name

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self._lesson.names)

    @property
    def lesson(self) -> Lesson:
        return self._lesson

    @property
    def network(self) -> Network:
        network = trainee_of(self.model).get()
        if self.head not in network.settings.heads:
            raise FewshotError(
                f"{self.name} needs the {self.head} head, and its checkpoint has only "
                f"{list(network.settings.heads)}."
            )
        return network

    # Teaching.

    def set_examples(
        self,
        examples: Examples | None = None,
        *,
        labels: Labels | None = None,
        terms: Terms | None = None,
        partial: bool | None = None,
    ) -> None:
        """Replace all examples and terms. Listed labels stay, unless `labels` is given."""
        listed = self._lesson.closed and labels is None
        start = replace(self._lesson, examples=()) if listed else Lesson()
        self._teach(start, examples, labels, terms, partial)

    def add_examples(
        self,
        examples: Examples | None = None,
        *,
        labels: Labels | None = None,
        terms: Terms | None = None,
        partial: bool | None = None,
    ) -> None:
        """Add examples, terms or labels, and fit again from the base weights."""
        self._require_examples()
        self._teach(self._lesson, examples, labels, terms, partial)

    def add_label(self, label: str) -> int:
        if label in self.labels:
            return 0
        self.add_examples(labels=[label])
        return 1

    def _teach(
        self,
        start: Lesson,
        examples: Examples | None,
        labels: Labels | None,
        terms: Terms | None,
        partial: bool | None,
    ) -> None:
        """Nothing is kept until the fit is done, so a failure leaves the component as it was."""
        partial = self.options.partial if partial is None else partial
        if isinstance(examples, Iterator):
            examples = list(examples)  # Docs made inside the zone below would die with it
        # The zone keeps the examples' words out of the vocabulary, which is saved too.
        nested = self.vocab.in_memory_zone  # type: ignore[attr-defined]
        with nullcontext() if nested else self.nlp.memory_zone():
            lesson = start.extended(self.nlp.make_doc, examples, labels, terms, partial)
        if unknown := [x for x in self.options.label_thresholds if x not in lesson.names]:
            message = f"threshold names {unknown}, and the labels are {list(lesson.names)}."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        check_script((shown.text for shown in lesson.examples), self.network.settings)
        self._state = self.fit(lesson.support, lesson.names)
        self._lesson, self._forgotten = lesson, False

    def fit(self, support: Sequence[Sentence], names: Mapping[str, str]) -> State:
        """The state for a support set. The component keeps nothing of it."""
        _one_thread_in_workers()
        with torch.inference_mode(False), torch.no_grad():
            return self.adapt(Task(support, names, self.options.tune_steps, self.options.seed))

    @contextmanager
    def without(self, held_out: Collection[tuple[str, ...]]) -> Iterator[None]:
        """For a while, be as if the examples with these words had not been given."""
        self._require_examples()
        before = self._lesson, self._state
        kept = tuple(x for x in self._lesson.examples if x.sentence.words not in held_out)
        self._lesson, self._state = replace(self._lesson, examples=kept), None
        try:
            yield
        finally:
            self._lesson, self._state = before

    @contextmanager
    def using_threshold(self, threshold: float) -> Iterator[None]:
        before, self.options = self.options, replace(self.options, threshold=threshold)
        try:
            yield
        finally:
            self.options = before

    def forget_examples(self) -> None:
        """Keep what was learnt and drop the examples' text, so that a save does not hold it."""
        self._state = self.state
        self._lesson, self._forgotten = replace(self._lesson, examples=()), True

    def _require_examples(self) -> None:
        if self._forgotten:
            raise FewshotError(
                f"{self.name} no longer has its examples, so it cannot build on them. "
                "Call set_examples with the whole set."
            )

    @property
    def state(self) -> State | None:
        """None while there is nothing to look for."""
        if self._state is None and self._lesson.names:
            self._state = self.fit(self._lesson.support, self._lesson.names)
        return self._state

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
            warnings.warn(message, FewshotWarning, stacklevel=2)
            return [[] for _ in docs]
        check_script((doc[:50].text for doc in docs), self.network.settings)
        return self.search(state, docs)

    def search(self, state: State, texts: Sequence[Doc | Span]) -> list[list[Scored]]:
        """The spans of each text that reach the threshold."""
        _one_thread_in_workers()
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
