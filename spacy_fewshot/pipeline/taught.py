"""A component's settings and examples, and the state that is fitted to them."""

import multiprocessing
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from thinc.api import Model

from ..data.formats.terms import Terms
from ..data.labels import Labels
from ..data.types import Sentence
from ..errors import FewshotError, FewshotWarning
from ..methods.base import State, Task
from ..networks.network import Network
from .lesson import Lesson
from .model import trainee_of
from .options import Options, Threshold
from .scripts import check_script
from .sources import Examples


def one_thread_in_workers() -> None:
    """A forked child hangs if it uses torch's thread pool, and workers would oversubscribe."""
    if multiprocessing.parent_process() is not None and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


class TaughtPipe(TrainablePipe):
    head: ClassVar[str]

    def __init__(self, nlp: Language, name: str, model: Model, options: Options) -> None:
        self.nlp, self.vocab, self.model = nlp, nlp.vocab, model
        self.cfg: dict[str, Any] = {}
        self.options, self.scorer = options, options.scorer
        self._name, self._linked = name, False
        self._lesson, self._forgotten, self._has_gradients = Lesson(), False, False
        # In training on episodes, which bring their own examples.
        self._episodic = False
        self._state: State | None = None
        if options.checkpoint is not None:
            trainee_of(model).checkpoint = Path(options.checkpoint).expanduser().absolute()

    def adapt(self, task: Task) -> State:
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
        one_thread_in_workers()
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
