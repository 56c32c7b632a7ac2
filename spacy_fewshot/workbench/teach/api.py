"""What the page may ask for: one method an action, from JSON arguments to a JSON reply."""

import threading
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from ...data.records import Mark
from ...errors import FewshotError
from ...networks.spans import WIDEST
from ...pipeline.annotations import Scored
from ...pipeline.explanations import ExampleIndex, Place
from ..choosing import first_words
from ..guessing import Guesser
from ..pool import folded
from .answers import Answer
from .session import Conflict, Session
from .workers import Workers

Json = dict[str, Any]
MOST_CHARACTERS = 20_000
# An explanation looks through about this many words of the latest examples.
EXPLAINED_WORDS = 3000


def _marks(spans: Iterable[Json]) -> list[Mark]:
    return [Mark(int(span["start"]), int(span["end"]), str(span["label"])) for span in spans]


def _spans(marks: Iterable[Mark | Scored]) -> list[Json]:
    return [mark._asdict() for mark in sorted(marks)]


def _change(action: Callable[..., Json | None]) -> Callable[..., Json]:
    """An action that runs alone, on the file as it now is, and that the workers learn of."""

    @wraps(action)
    def run(self: Api, **arguments: Any) -> Json:
        with self._session.lock:
            self._session.sync()
            reply = action(self, **arguments)
        self._workers.wake()
        return reply or {}

    return run


class Api:
    def __init__(self, session: Session, workers: Workers, folder: Path, saving: threading.Lock):
        self._session, self._workers, self._folder, self._saving = session, workers, folder, saving
        self._index: tuple[Guesser, ExampleIndex] | None = None

    def _unchecked(self, answer: Answer) -> list[str]:
        labels = self._session.labels
        return [] if answer.checked is None else [x for x in labels if x not in answer.checked]

    def _saved(self, text: str) -> list[Json] | None:
        marks = self._session.marks_of(text)
        return None if marks is None else _spans(marks)

    def overview(self, count: int, query: str = "") -> Json:
        """With the latest `count` answers that hold `query`."""
        session, workers, query = self._session, self._workers, folded(query)
        with session.lock:
            answers, mentions = session.file.answers, session.mentions()
            listed = (x for x in reversed(answers.items()) if query in folded(x[0]))
            recent = {label: session.notes.recent(label) for label in session.labels}
            return {
                "version": session.version,
                "labels": session.labels,
                "renamed": list(session.renamed.items()),
                "aim": session.notes.aim,
                "progress": [
                    {
                        "label": label,
                        "mentions": mentions[label],
                        "right": sum(outcomes),
                        "recent": len(outcomes),
                        "fixed": label in session.base.names,
                    }
                    for label, outcomes in recent.items()
                ],
                "answers": [
                    {"text": text, "spans": self._saved(text), "unchecked": self._unchecked(answer)}
                    for text, answer in islice(listed, count)
                ],
                "answered": len(answers),
                "output": session.file.path.name,
                "passages": len(session.pool),
                "activity": "Tuning" if workers.tuning.busy else "",
                "failure": workers.tuning.failure or workers.picking.failure,
            }

    # A passage has the marks to show, the `guesses` among them, its `saved` answer, and the labels
    # that it has been `checked` and `guessed` for.

    @_change
    def next(self, query: str = "") -> Json:
        passage, guesses, matches = self._session.next(query)
        if passage is None:
            return {"passage": None}
        spans = _spans(guesses)
        guessed = self._session.labels if spans else []
        state = {"spans": spans, "guesses": spans, "saved": None, "checked": [], "guessed": guessed}
        return {"passage": passage._asdict() | state, "matches": matches}

    @_change
    def reopen(self, text: str, leaving: str = "") -> Json:
        if (answer := self._session.file.answers.get(text)) is None:
            raise FewshotError("That answer is no longer in the file.")
        self._session.leave(leaving)
        checked = [x for x in self._session.labels if x not in self._unchecked(answer)]
        saved = self._saved(text)
        state = {"spans": saved, "guesses": [], "saved": saved, "checked": checked, "guessed": []}
        return {"text": text, **state}

    @_change
    def answer(
        self,
        text: str,
        spans: list[Json],
        guesses: Iterable[Json] = (),
        saved: list[Json] | None = None,
        labels: list[str] | None = None,
    ) -> Json:
        seen = None if saved is None else _marks(saved)
        try:
            self._session.answer(text, _marks(spans), _marks(guesses), seen, labels)
        except Conflict:
            return {"conflict": True, "saved": self._saved(text)}
        return {"saved": self._saved(text)}

    @_change
    def skip(self, text: str) -> None:
        self._session.skip(str(text))

    @_change
    def undo(self, text: str, accepted: list[Json] | None = None, leaving: str = "") -> Json:
        self._session.leave(leaving)
        self._session.undo(text, None if accepted is None else _marks(accepted))
        return {"saved": self._saved(text)}

    @_change
    def add(self, labels: list[str]) -> None:
        self._session.add_labels({label: label for label in labels})

    @_change
    def rename(self, label: str, name: str) -> None:
        self._session.rename_label(label, name)

    @_change
    def remove(self, label: str) -> None:
        self._session.remove_label(label)

    @_change
    def aim(self, label: str | None) -> None:
        self._session.aim(label)

    def guess(self, text: str) -> Json:
        """Waits for the refit to the latest answer."""
        if len(text) > MOST_CHARACTERS:
            raise FewshotError(f"This page guesses on up to {MOST_CHARACTERS:,} characters.")
        if not (latest := self._session.learner.guesser()):
            return {"spans": [], "labels": []}
        return {"spans": _spans(latest[0].guess(text)), "labels": latest[0].state.labels}

    @torch.inference_mode()
    def explain(self, text: str, start: int, end: int) -> Json:
        if not (latest := self._session.learner.guesser()):
            raise FewshotError("Add a label first.")
        guesser, task = latest
        words, state = guesser.words(text), guesser.state
        first, last = words.covering(start, end)
        if not 0 < last - first <= WIDEST:
            raise FewshotError(f"An entity has from 1 to {WIDEST} words.")
        scores = guesser.pipe.method.span_scores(state, words.sentence, first, last).tolist()
        best = max(range(len(scores)), key=scores.__getitem__)
        if not (index := self._index) or index[0] is not guesser:
            marked = first_words([s for s in reversed(task.support) if s.mentions], EXPLAINED_WORDS)
            index = self._index = guesser, ExampleIndex(state.network.encoder, marked)
        [nearest] = index[1].nearest([Place(words.sentence, first, last)], 3)
        return {
            "scores": sorted(zip(state.labels, scores, strict=True), key=lambda x: -x[1])[:5],
            "threshold": guesser.thresholds[best],
            "examples": [similar._asdict() for similar in nearest],
        }

    def save(self) -> Json:
        with self._saving:
            self._session.save(self._folder)
        return {"message": f"Saved the pipeline in {self._folder}."}
