"""Keeping a short queue of passages ready, a little work at a time."""

from collections.abc import Collection, Mapping, Sequence

from ...data.types import Sentence
from ...pipeline.annotations import Scored
from ..choosing import Chooser, by_turns, rarest_first
from ..guessing import Guesser
from ..pool import Pool

QUEUE = 24
ROUND_WORDS = 1000
# Rounds of reading: for new labels, and after an answer.
FIRST_ROUNDS, ROUNDS = 25, 2


class Picker:
    """One thread runs the rounds. Any other may take from the queue, and never waits for one."""

    def __init__(self, pool: Pool) -> None:
        self.pool, self._chooser = pool, Chooser(pool)
        self._queue: tuple[Mapping[str, str], list[int]] = {}, []
        self._guesser: Guesser | None = None
        # Passages that the latest guesser has read.
        self._fresh: set[int] = set()
        self._rounds_left = 0

    def round(
        self,
        guesser: Guesser,
        support: Sequence[Sentence],
        wanted: Mapping[str, str],
        closed: Collection[int],
        shown: Collection[int] = (),
        turn: int = 0,
    ) -> bool:
        """Reads a little and ranks again, for the `wanted` labels. Returns whether to go on."""
        queued_for, queue = self._queue
        if self._guesser is None or guesser.state.names != self._guesser.state.names:
            self._chooser, queue, queued_for = Chooser(self.pool), [], {}
        if guesser is not self._guesser:
            self._guesser, self._fresh = guesser, set()
            self._rounds_left = max(self._rounds_left, ROUNDS)
        if wanted != queued_for:
            self._rounds_left = FIRST_ROUNDS
        chooser = self._chooser
        likeness = chooser.likeness(wanted, support)
        if self._rounds_left:
            best, oldest = (
                [
                    i
                    for i in ids
                    if i not in closed and i not in self._fresh and i in chooser.readings
                ]
                for ids in (queue, chooser.readings)
            )
            ids = by_turns([best, chooser.unread(likeness, closed), oldest])
            read = chooser.read(guesser, ids, ROUND_WORDS)
            self._fresh.update(read)
            self._rounds_left = self._rounds_left - 1 if read else 0
        self._queue = wanted, chooser.rank(guesser, support, likeness, closed, QUEUE, shown, turn)
        return self._rounds_left > 0

    def take(
        self, support: Sequence[Sentence], wanted: Mapping[str, str], closed: Collection[int]
    ) -> int | None:
        """The best open passage. While the queue is not ready, shared words alone decide."""
        queued_for, queue = self._queue
        if queued_for == wanted and (ready := [i for i in queue if i not in closed]):
            return ready[0]
        for label in rarest_first(wanted, support)[:1]:
            likeness = self.pool.likeness(label, wanted[label], support)
            likeness[list(closed)] = -1
            return int(likeness.argmax()) if likeness.max() >= 0 else None
        return next((i for i in range(len(self.pool)) if i not in closed), None)

    def guesses(self, passage: int) -> list[Scored]:
        """From when the passage was last read, if it was."""
        reading = self._chooser.readings.get(passage)
        return reading.guesses if reading else []
