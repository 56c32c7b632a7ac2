"""A component's settings and examples, and the state that is fitted to them."""

import multiprocessing
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..data.formats.terms import Terms
from ..data.labels import Labels
from ..data.types import Sentence
from ..errors import FewshotError, FewshotWarning
from ..methods.base import Method, State, Task
from ..methods.choice import method_for
from ..methods.network import Network
from .model import trainable_of
from .options import Options, Threshold
from .scripts import check_script
from .sources import Examples
from .support_set import SupportSet


def one_thread_in_workers() -> None:
    """A forked child hangs if it uses torch's thread pool, and workers would oversubscribe."""
    if multiprocessing.parent_process() is not None and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


class TaughtPipe(TrainablePipe):
    def __init__(self, nlp: Language, name: str, model: Model, head: str, options: Options) -> None:
        self.head = head
        self.nlp, self.vocab, self.model = nlp, nlp.vocab, model
        self.cfg: dict[str, Any] = {}
        self.options, self.scorer = options, options.scorer
        self._name, self._linked = name, False
        self._support_set, self._forgotten, self._has_gradients = SupportSet(), False, False
        # In training on episodes, which bring their own examples.
        self._episodic = False
        self._state: State | None = None
        if options.checkpoint is not None:
            trainable_of(model).checkpoint = Path(options.checkpoint).expanduser().absolute()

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
        return tuple(self._support_set.names)

    @property
    def support_set(self) -> SupportSet:
        return self._support_set

    @property
    def network(self) -> Network:
        return trainable_of(self.model).get()

    @property
    def method(self) -> Method:
        return method_for(self.head, self.network)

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
        listed = self._support_set.closed and labels is None
        start = replace(self._support_set, examples=()) if listed else SupportSet()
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
        self._teach(self._support_set, examples, labels, terms, partial)

    def add_label(self, label: str) -> int:
        if label in self.labels:
            return 0
        self.add_examples(labels=[label])
        return 1

    def _teach(
        self,
        start: SupportSet,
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
            support_set = start.extended(self.nlp.make_doc, examples, labels, terms, partial)
        if unknown := [x for x in self.options.label_thresholds if x not in support_set.names]:
            message = f"threshold names {unknown}, and the labels are {list(support_set.names)}."
            warnings.warn(message, FewshotWarning, stacklevel=3)
        check_script((example.text for example in support_set.examples), self.network.settings)
        self._state = self.fit(support_set.sentences, support_set.names)
        self._support_set, self._forgotten = support_set, False

    def fit(self, support: Sequence[Sentence], names: Mapping[str, str]) -> State:
        """The state for a support set. The component keeps nothing of it."""
        one_thread_in_workers()
        with torch.inference_mode(False), torch.no_grad():
            return self.method.fit(Task(support, names, self.options.tune_steps, self.options.seed))

    @contextmanager
    def without(self, held_out: Collection[tuple[str, ...]]) -> Iterator[None]:
        """For a while, be as if the examples with these words had not been given."""
        self._require_examples()
        before = self._support_set, self._state
        kept = tuple(x for x in self._support_set.examples if x.sentence.words not in held_out)
        self._support_set, self._state = replace(self._support_set, examples=kept), None
        try:
            yield
        finally:
            self._support_set, self._state = before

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
        self._support_set, self._forgotten = replace(self._support_set, examples=()), True

    def _require_examples(self) -> None:
        if self._forgotten:
            raise FewshotError(
                f"{self.name} no longer has its examples, so it cannot build on them. "
                "Call set_examples with the whole set."
            )

    @property
    def state(self) -> State | None:
        """None while there is nothing to look for."""
        if self._state is None and (self._support_set.names or self.head == "recognizer"):
            self._state = self.fit(self._support_set.sentences, self._support_set.names)
        return self._state
