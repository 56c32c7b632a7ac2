"""What each step of pretraining reads. It depends only on the step's number and the seed."""

import random
from dataclasses import dataclass

import numpy as np
from torch.utils.data import Dataset

from ..data.types import Episode
from ..methods.span_softmax.batch import EpisodeBatch, lay_out
from ..networks.inputs import InputBuilder
from .lessons import Lesson, at_layout
from .mixture import Mixture
from .multilingual import code_switched
from .recipe import Run

# Of each so many steps, one trains ProML and one has long mentions. Every second is in English.
CYCLE = 16
PROML_STEP, LONG_STEP = 15, 7
PROML_EPISODES = 8
WIDTH, LONG_WIDTH = 24, 96
# An episode is cut to this many words, since a batch's episodes are all filled up to the longest.
MOST_WORDS = 1000


def _bounded(episode: Episode) -> Episode:
    support, query = list(episode.support), list(episode.query)
    while sum(map(len, [*support, *query])) > MOST_WORDS and len(query) + len(support) > 2:
        query.pop(0) if len(query) > 1 else support.pop()
    support, query = ([s.slice(0, min(len(s), MOST_WORDS)) for s in x] for x in (support, query))
    return Episode(support, query, episode.names, episode.glossary)


@dataclass(frozen=True)
class Steps(Dataset):
    mixture: Mixture
    run: Run
    student: InputBuilder
    teacher: InputBuilder | None = None
    # From `multilingual.translations`.
    translations: np.ndarray | None = None

    def __getitem__(self, step: int) -> EpisodeBatch | Lesson | list[Episode]:
        rng, place = random.Random(f"{self.run.seed}/{step}"), step % CYCLE
        only_match = step < self.run.match_steps
        english = only_match or step % 2 == 1 or not self.mixture.has_other_languages

        def episodes(count: int, **which: bool) -> list[Episode]:
            drawn = (self.mixture.episode(rng, **which) for _ in iter(int, 1))
            usable = (_bounded(x) for x in drawn if x.names and x.support and x.query)
            return [next(usable) for _ in range(count)]

        if place == PROML_STEP and not only_match:
            return episodes(min(self.run.episodes, PROML_EPISODES), english=rng.random() < 0.5)
        long = place == LONG_STEP
        count = (self.run.episodes + 2) // 3 if long else self.run.episodes
        drawn, width = episodes(count, long=long, english=english), LONG_WIDTH if long else WIDTH
        batch = lay_out(drawn, self.student, width)
        if self.translations is not None:
            switched = code_switched(batch.inputs, self.translations, rng.getrandbits(32))
            batch = batch._replace(inputs=switched)
        if self.teacher is None or not english:
            return batch
        return Lesson(
            batch, lay_out(drawn, self.teacher, width).inputs, at_layout(drawn), only_match
        )
