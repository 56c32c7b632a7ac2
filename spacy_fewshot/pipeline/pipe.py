"""The spaCy component behind all three factories: one pipe over a method."""

import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from pathlib import Path
from typing import Any
from weakref import WeakSet

import srsly
import torch
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc, Span
from spacy.training import Example
from spacy.util import minibatch
from thinc.api import Model, Optimizer

from ..checkpoint import Files, read_files
from ..data.formats.terms import Terms, read_terms
from ..data.labels import Labels
from ..data.types import Sentence
from ..errors import FewshotError, FewshotWarning
from ..methods.base import Method, State, Task
from ..methods.choice import method_for
from ..methods.network import Network
from ..networks.spans import WIDEST
from ..outputs import write_files
from . import episodes, saving
from . import unlabelled as unlabelled_text
from .alternatives import settled
from .annotations import Scored, read_chars, read_score, write_ents, write_group
from .docs import QUERY, doc_to_episode, gold_spans, is_episode
from .explanations import ExampleIndex, Explanation, Similar, locate
from .model import checkpoint_folder, trainable_of
from .options import Options, Threshold
from .passages import Range
from .scripts import check_script
from .search import search
from .sources import Examples, read_examples
from .support_set import SupportSet, Tokenizer, to_sentences
from .unlabelled import Unlabelled
from .vocabulary import unlist_words

INITIALIZE_DOCS = 1000


@dataclass
class Taught:
    """What a component knows. Teaching builds a new one aside and swaps it in."""

    support_set: SupportSet
    unlabelled: tuple[str, ...] = ()
    # These follow from the above and the weights, and are filled in when first needed.
    state: State | None = None
    sentences: list[Sentence] | None = None
    index: ExampleIndex | None = None


class FewshotPipe(TrainablePipe):
    def __init__(self, nlp: Language, name: str, model: Model, head: str, options: Options) -> None:
        self.nlp, self.vocab, self.model, self.head = nlp, nlp.vocab, model, head
        self.cfg: dict[str, Any] = {}
        self._name, self._options, self.scorer = name, options, options.scorer
        self._taught = Taught(SupportSet())
        self._has_gradients = False
        # In training on episodes, which bring their own examples.
        self._episodic = False
        self._start_in_process()
        trainable_of(model).checkpoint = checkpoint_folder(options.checkpoint, nlp.lang)

    def _start_in_process(self) -> None:
        self._teaching, self._thread = threading.RLock(), threading.local()
        # Sourcing puts one component into several pipelines. `nlp` is the latest of them.
        self._hosts: WeakSet[Language] = WeakSet([self.nlp])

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
        """Each Doc's spans, in characters. Of two that overlap, the first is the entity."""
        docs = list(docs)
        if (state := self.state) is None:
            if not self._episodic:
                message = "has no examples or labels, so it finds nothing. Call set_examples."
                warnings.warn(f"{self.name} {message}", FewshotWarning, stacklevel=2)
            return [[] for _ in docs]
        check_script((doc[:50].text for doc in docs), state.base.settings)
        return self._search(state, docs)

    def set_annotations(self, docs: Iterable[Doc], found: Iterable[list[Scored]]) -> None:
        for doc, spans in zip(docs, found, strict=True):
            self._annotate(doc, spans, self.options.split_tokens)

    def _search(self, state: State, texts: Sequence[Doc | Span]) -> list[list[Scored]]:
        method, options, candidates = self.method, self.options, None
        if options.candidates:
            by_doc = {doc: self._candidates(doc) for doc in {text.doc for text in texts}}
            candidates = [by_doc[text.doc] for text in texts]
        thresholds = options.thresholds(state.labels, method.threshold)
        return search(method, state, texts, thresholds, candidates)

    def _candidates(self, doc: Doc) -> dict[Range, float]:
        """Each with the score that one of our components gave it, or 1."""
        key = self.options.candidates
        if key != "ents" and key not in doc.spans:
            raise FewshotError(
                f"candidates is {key!r}, and the Doc's span groups are "
                f"{list(doc.spans)}. Put the component that writes it before {self.name}."
            )
        spans = doc.ents if key == "ents" else doc.spans[key]
        return {read_chars(span): read_score(span) or 1.0 for span in spans}

    def _annotate(self, doc: Doc, found: Sequence[Scored], split: bool) -> None:
        spans = write_group(doc, self.spans_key, found, split)
        if self.head != "recognizer":
            write_ents(doc, spans, self.options.candidates == "ents" or self.options.overwrite)

    # Settings.

    @property
    def name(self) -> str:
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        # A pipeline names a component when it adds or sources it, and tells it nothing else.
        self._name, host = name, sys._getframe(1).f_locals.get("self")
        if isinstance(host, Language):
            self.nlp, self.vocab = host, host.vocab
            self._hosts.add(host)
        self._update_configs()

    def _update_configs(self) -> None:
        """A config file mangles `$` in strings and some dict keys, so we save those ourselves."""
        values: dict[str, Any] = dict.fromkeys(("examples", "labels", "terms", "unlabelled"))
        for host in self._hosts:
            for name in (name for name, pipe in host.components if pipe is self):
                host.get_pipe_config(name).update(values, threshold=self._options.common_threshold)

    @property
    def options(self) -> Options:
        return getattr(self._thread, "options", None) or self._options

    @property
    def threshold(self) -> Threshold:
        return self.options.threshold

    @threshold.setter
    def threshold(self, threshold: Threshold) -> None:
        self._options = replace(self._options, threshold=threshold)
        self._update_configs()

    @contextmanager
    def using_threshold(self, threshold: float) -> Iterator[None]:
        """Another threshold for a while, in this thread only."""
        before = getattr(self._thread, "options", None)
        self._thread.options = replace(self._options, threshold=threshold)
        try:
            yield
        finally:
            self._thread.options = before

    @property
    def spans_key(self) -> str:
        return self._options.spans_key or self.name

    @property
    def network(self) -> Network:
        return trainable_of(self.model).get()

    @property
    def method(self) -> Method:
        return method_for(self.head, self.network)

    @property
    def tokenizer(self) -> Tokenizer:
        return None if self.network.settings.raw_text else self.nlp.make_doc

    # Teaching.

    @property
    def support_set(self) -> SupportSet:
        return self._taught.support_set

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.support_set.names)

    @property
    def sentences(self) -> list[Sentence]:
        """The examples and terms as the network reads them."""
        return self._sentences(self._taught)

    @property
    def state(self) -> State | None:
        """None while there is nothing to look for."""
        return self._state(self._taught)

    def set_examples(
        self,
        examples: Examples | None = None,
        *,
        labels: Labels | None = None,
        terms: Terms | None = None,
        partial: bool | None = None,
        unlabelled: Unlabelled | None = None,
    ) -> None:
        """Replace all examples and terms. Listed labels and unlabelled text stay, unless given."""
        with self._teaching:
            start = self.support_set.emptied() if labels is None else SupportSet()
            sample = self._taught.unlabelled if unlabelled is None else ()
            self._teach(Taught(start, sample), examples, labels, terms, partial, unlabelled)

    def add_examples(
        self,
        examples: Examples | None = None,
        *,
        labels: Labels | None = None,
        terms: Terms | None = None,
        partial: bool | None = None,
        unlabelled: Unlabelled | None = None,
    ) -> None:
        """Add examples, terms, labels or unlabelled text, and fit again from the base weights."""
        with self._teaching:
            self._require_examples()
            self._teach(self._taught, examples, labels, terms, partial, unlabelled)

    def add_label(self, label: str) -> int:
        with self._teaching:
            if label in self.labels:
                return 0
            self._change_labels(self.support_set.with_listed([label]))
            return 1

    def _teach(
        self,
        start: Taught,
        examples: Examples | None,
        labels: Labels | None,
        terms: Terms | None,
        partial: bool | None,
        unlabelled: Unlabelled | None,
    ) -> None:
        """Nothing is kept until the fit is done, so a failure leaves the component as it was."""
        options, taught = self._options, Taught(start.support_set, start.unlabelled)
        if unlabelled is not None:
            taught.unlabelled = unlabelled_text.sample(unlabelled, options.seed, start.unlabelled)
        if unlabelled is None or any(x is not None for x in (examples, labels, terms)):
            labels = list(labels) if isinstance(labels, Iterator) else labels
            wanted = labels or start.support_set.closed and start.support_set.names or None
            taught.support_set = start.support_set.extended(
                [] if examples is None else read_examples(examples, self.nlp.make_doc, wanted),
                [] if terms is None else read_terms(terms),
                labels,
                options.partial if partial is None else partial,
            )
        names = list(taught.support_set.names)
        if names and (unknown := [x for x in options.label_thresholds if x not in names]):
            message = f"threshold names {unknown}, and the labels are {names}."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        check_script((x.text for x in taught.support_set.examples), self.network.settings)
        self._state(taught)
        self._taught = taught

    def _change_labels(self, support_set: SupportSet) -> None:
        if support_set.names != self.support_set.names:
            self._require_examples()
            self._taught = Taught(support_set, self._taught.unlabelled)

    def _sentences(self, taught: Taught) -> list[Sentence]:
        if taught.sentences is None:
            examples = settled(taught.support_set, self.method, self.tokenizer)
            taught.sentences = to_sentences(examples, self.tokenizer)
        return taught.sentences

    def _state(self, taught: Taught) -> State | None:
        if taught.state is None and (taught.support_set.names or self.head == "recognizer"):
            text = unlabelled_text.to_sentences(taught.unlabelled, self.network.settings.raw_text)
            taught.state = self.fit(self._sentences(taught), taught.support_set.names, text)
        return taught.state

    def fit(
        self,
        support: Sequence[Sentence],
        names: Mapping[str, str],
        unlabelled: Sequence[Sentence] = (),
    ) -> State:
        """The state for a support set. The component keeps nothing of it."""
        options = self._options
        task = Task(support, names, options.tune_steps, options.seed, unlabelled)
        with torch.inference_mode(False), torch.no_grad():
            return self.method.fit(task)

    def without(self, texts: Collection[str]) -> FewshotPipe:
        """A twin that was never given the examples with these texts."""
        self._require_examples()
        taught = Taught(self.support_set.without(texts), self._taught.unlabelled)
        twin = _blank()
        twin.__setstate__({**self._fields(), "_taught": taught})
        return twin

    def forget_examples(self) -> None:
        """Keep what was learnt and drop the examples' text, so that a save does not hold it."""
        with self._teaching:
            examples = self.support_set.examples
            self._taught = Taught(saving.forgetting(self.support_set), state=self.state)
            texts = [x.text for x in examples]
            texts += [x.text[start:end] for x in examples for start, end, _ in x.marks]
            for host in self._hosts:
                unlist_words(host, texts)

    def _require_examples(self) -> None:
        if self.support_set.forgotten:
            raise FewshotError(
                f"{self.name} no longer has its examples, so it cannot build on them. "
                "Call set_examples with the whole set."
            )

    # Explaining.

    def explain(self, span: Span, count: int = 3) -> Explanation:
        """Each label's score for any span, found or missed, and the examples most like it."""
        return self.explain_all([span], count)[0]

    def explain_all(self, spans: Iterable[Span], count: int = 3) -> list[Explanation]:
        taught, spans, method, places = self._taught, list(spans), self.method, []
        state, index = self._indexed(taught)
        asked = [(span.doc, read_chars(span)) for span in spans]
        for span, place in zip(spans, locate(asked, state.base.settings.raw_text), strict=True):
            if place is None:
                raise FewshotError(
                    f"{span.text[:40]!r} cannot be an entity: it is blank, crosses a blank line or "
                    f"has over {WIDEST} words."
                )
            places.append(place)
        explanations = []
        for place, nearest in zip(places, index.nearest(places, count), strict=True):
            with torch.inference_mode():
                scores = zip(state.labels, method.span_scores(state, *place).tolist(), strict=True)
            explanations.append(Explanation(dict(sorted(scores, key=lambda x: -x[1])), nearest))
        return explanations

    def nearest_examples(
        self, spans: Sequence[tuple[Doc, Range]], count: int = 3
    ) -> list[list[Similar]]:
        """The quick half of `explain_all`. What cannot be an entity has no nearest examples."""
        state, index = self._indexed(self._taught)
        places = locate(spans, state.base.settings.raw_text)
        nearest = iter(index.nearest([place for place in places if place], count))
        return [next(nearest) if place else [] for place in places]

    def _indexed(self, taught: Taught) -> tuple[State, ExampleIndex]:
        if (state := self._state(taught)) is None:
            raise FewshotError(f"{self.name} has no examples or labels. Call set_examples.")
        if taught.index is None:
            taught.index = ExampleIndex(state.network.encoder, self._sentences(taught))
        return state, taught.index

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
            self._taught = Taught(self.support_set, self._taught.unlabelled)
        if teacher is not None:
            trainable_of(self.model).learn_from(Path(teacher))
        docs = (example.reference for example in islice(get_examples(), INITIALIZE_DOCS))
        self._learn_labels(takewhile(lambda doc: not is_episode(doc), docs))

    def _learn_labels(self, docs: Iterable[Doc]) -> None:
        labels = {span.label_ for doc in docs for span in gold_spans(doc)}
        self._change_labels(self.support_set.with_marked(labels))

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
        names, raw_text = self.support_set.names, self.network.settings.raw_text
        if batch := episodes.for_training(docs, self.sentences, names, raw_text):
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
            trainable_of(self.model).step(sgd)
            self._taught = replace(self._taught, state=None, index=None)
            self._has_gradients = False

    def score(self, examples: Iterable[Example], **kwargs: Any) -> dict[str, Any]:
        """An episode is run here, from its reference, since `pipe` never sees its support set."""
        if self.scorer is None:
            return {}
        pipes = [*self._finders(), self]
        scored = [
            Example(episodes.run(pipes, x.reference), x.reference) if is_episode(x.reference) else x
            for x in examples
        ]
        return self.scorer(scored, **{**kwargs, "spans_key": self.spans_key})

    def _finders(self) -> list[FewshotPipe]:
        """Our earlier components that write this one's candidates."""
        key = self.options.candidates
        earlier = takewhile(lambda x: x is not self, (pipe for _, pipe in self.nlp.pipeline))
        ours = (pipe for pipe in earlier if isinstance(pipe, FewshotPipe))
        return [
            x for x in ours if (x.head != "recognizer" if key == "ents" else x.spans_key == key)
        ]

    def tag_episode(self, doc: Doc, reference: Doc) -> None:
        """Fit on the support set of `reference`, and tag its query in `doc`, on the same tokens."""
        episode = doc_to_episode(reference, self.network.settings.raw_text)
        queries = [doc[span.start : span.end] for span in reference.spans[QUERY]]
        found = self._search(self.fit(episode.support, episode.names), queries)
        self._annotate(doc, [span for spans in found for span in spans], split=False)

    # Saving.

    def _to_files(self, exclude: Iterable[str]) -> Files:
        taught, by_label = self._taught, self._options.label_thresholds or None
        state = saving.pack_state(self._state(taught))
        saved = saving.Saved(self.network, taught.support_set, state, by_label)
        return saving.to_files(saved.excluding(set(exclude)))

    def _from_files(self, files: Files, source: str, exclude: Iterable[str]) -> FewshotPipe:
        trainable = trainable_of(self.model)
        saved = saving.from_files(files, source, trainable.settings).excluding(set(exclude))
        if self.labels and self.support_set != saved.support_set:
            message = f"{self.name} takes its saved examples. To change them, call set_examples."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        if saved.network is not None:
            trainable.put(saved.network)
        if self.threshold is None:  # one given at load wins
            self.threshold = saved.thresholds
        self._restore(saved.support_set, saved.state)
        return self

    def _restore(self, support_set: SupportSet, packed: bytes) -> None:
        state = saving.unpack_state(packed, self.method, support_set.names) if packed else None
        self._taught = Taught(support_set, self._taught.unlabelled, state)

    def to_bytes(self, *, exclude: Iterable[str] = ()) -> bytes:
        return srsly.msgpack_dumps(self._to_files(exclude))

    def from_bytes(self, data: bytes, *, exclude: Iterable[str] = ()) -> FewshotPipe:
        return self._from_files(saving.unpack(data, self.name), self.name, exclude)

    def to_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> None:
        write_files(Path(path), self._to_files(exclude))

    def from_disk(self, path: str | Path, *, exclude: Iterable[str] = ()) -> FewshotPipe:
        return self._from_files(read_files(Path(path)), str(path), exclude)

    def _fields(self) -> dict[str, Any]:
        fields = {
            x: y for x, y in vars(self).items() if x not in ("_teaching", "_thread", "_hosts")
        }
        inherited = {x: getattr(self, x) for x in ("vocab", "model", "cfg", "scorer")}
        return {**fields, **inherited, "_options": self.options}

    def __reduce__(self) -> tuple:
        taught = self._taught
        # Unlabelled text stays behind, so the fit that needs it cannot wait.
        state = self._state(taught) if taught.unlabelled and self.labels else taught.state
        fields = {"_taught": Taught(taught.support_set), "state": saving.pack_state(state)}
        return _blank, (), {**self._fields(), **fields}

    def __setstate__(self, fields: dict[str, Any]) -> None:
        packed = fields.pop("state", None)
        for key, value in fields.items():
            setattr(self, key, value)
        self._start_in_process()
        if packed:
            self._restore(self.support_set, packed)


def _blank() -> FewshotPipe:
    return FewshotPipe.__new__(FewshotPipe)
