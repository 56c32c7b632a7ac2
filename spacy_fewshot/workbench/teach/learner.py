"""Learning at two speeds: a quick refit after each answer, and the whole fit behind it."""

import random
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from ...data.types import Sentence
from ...methods.base import State, Task
from ...methods.span_softmax.method import SpanSoftmax
from ...pipeline.pipe import FewshotPipe
from ..choosing import first_words
from ..guessing import Guesser

# A refit reads this many words, of which the latest answers may take that many.
REFIT_WORDS, LATEST_WORDS = 900, 600
# New answers that are worth another whole fit.
TUNE_EVERY = 5


class Fitted(NamedTuple):
    state: State
    support: frozenset[Sentence]


def refit_sample(support: Sequence[Sentence], known: frozenset[Sentence]) -> list[Sentence]:
    """The latest examples that are not `known`, a sample of the others, and the terms."""
    examples = [sentence for sentence in reversed(support) if sentence.coverage]
    latest = first_words([s for s in examples if s not in known], LATEST_WORDS)
    taken = set(latest)
    others = [sentence for sentence in examples if sentence not in taken]
    random.Random(0).shuffle(others)
    sample = latest + first_words(others, REFIT_WORDS - sum(map(len, latest)))
    return sample + [sentence for sentence in support if not sentence.coverage]


class Learner:
    """The pipe lends its network and settings, and is never changed."""

    def __init__(self, pipe: FewshotPipe, taught: Iterable[Sentence]) -> None:
        self.pipe = pipe
        self.task = Task([], {})
        state = pipe.state
        # Every refit starts from the last whole fit, so an undone answer leaves no trace.
        self._whole = Fitted(state, frozenset(taught)) if state else None
        self._latest: tuple[Task, Fitted | None, Guesser] | None = None
        self._refitting = threading.RLock()

    def show(self, names: Mapping[str, str], support: Sequence[Sentence]) -> None:
        """All the labels, and all the examples with the latest last."""
        self.task = Task(support, dict(sorted(names.items())), 0, self.pipe.options.seed)

    def guesser(self) -> tuple[Guesser, Task] | None:
        """One that has seen all that was shown, which may take a refit. None without labels."""
        with self._refitting:
            task, whole = self.task, self._whole
            if not task.names:
                return None
            if not self._latest or self._latest[0] is not task or self._latest[1] is not whole:
                self._latest = task, whole, Guesser(self.pipe, self._refit(task, whole))
            return self._latest[2], task

    def give_way(self, *_: object) -> None:
        """Waits while another thread refits, since the user is waiting for that."""
        with self._refitting:
            pass

    @torch.no_grad()
    def _refit(self, task: Task, whole: Fitted | None) -> State:
        if whole and whole.state.names == task.names and whole.support == set(task.support):
            return whole.state
        method = self.pipe.method
        if whole and isinstance(method, SpanSoftmax):
            sample = refit_sample(task.support, whole.support)
            return method.refit(whole.state, replace(task, support=sample))  # type: ignore[arg-type]
        sample = refit_sample(task.support, frozenset())
        return method.fit(replace(task, support=sample))

    def needs_tuning(self) -> bool:
        support, whole = set(self.task.support), self._whole
        if whole and (whole.support - support or whole.state.names != self.task.names):
            return bool(self.task.names)
        return len(support - whole.support if whole else support) >= TUNE_EVERY

    def tune(self) -> None:
        """The whole fit. Guessing goes on meanwhile."""
        task = self.task
        state = self.pipe.fit(task.support, task.names)
        _ = state.network  # prepared here, where nobody waits for it
        self._whole = Fitted(state, frozenset(task.support))
