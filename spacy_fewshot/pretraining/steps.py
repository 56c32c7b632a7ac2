"""What each step of pretraining reads. It depends only on the step's number and the seed."""

import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from torch.utils.data import Dataset

from ..data.types import Episode
from ..methods.span_softmax.batch import EpisodeBatch, lay_out
from ..methods.three_stage.protonet_head import as_sentences
from ..networks.inputs import EncoderInput, InputBuilder
from .mixture import Mixture
from .multilingual import code_switched
from .recipe import Run

# Of each so many steps, one trains ProML, one has long mentions, and two match the teacher.
CYCLE = 16
PROML_STEP, LONG_STEP, MATCH_STEPS = 15, 7, (3, 11)
PROML_EPISODES = 8
WIDTH, LONG_WIDTH = 24, 96
# An episode is cut to this many words, since a batch's episodes are all filled up to the longest.
MOST_WORDS = 1000


class SameText(NamedTuple):
    """English words as the network reads them, and as its teacher does."""

    student: EncoderInput
    teacher: EncoderInput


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

    def __getitem__(self, step: int) -> EpisodeBatch | SameText | list[Episode]:
        rng, count, place = (
            random.Random(f"{self.run.seed}/{step}"),
            self.run.episodes,
            step % CYCLE,
        )

        def episodes(count: int, **which: bool) -> list[Episode]:
            drawn = (self.mixture.episode(rng, **which) for _ in iter(int, 1))
            usable = (_bounded(x) for x in drawn if x.names and x.support and x.query)
            return [next(usable) for _ in range(count)]

        def switched(inputs: EncoderInput) -> EncoderInput:
            if self.translations is None:
                return inputs
            return code_switched(inputs, self.translations, rng.getrandbits(32))

        if self.teacher and (step < self.run.match_steps or place in MATCH_STEPS):
            english = episodes(count, english=True)
            names = [x for e in english for x in (e.glossary or e.names).values()]
            text = [*(s for e in english for s in (*e.support, *e.query)), *as_sentences(names)]
            return SameText(switched(self.student(text)), self.teacher(text))
        if place == PROML_STEP:
            return episodes(min(count, PROML_EPISODES))
        if place == LONG_STEP:
            batch = lay_out(episodes((count + 2) // 3, long=True), self.student, LONG_WIDTH)
        else:
            batch = lay_out(episodes(count), self.student, WIDTH)
        return batch._replace(inputs=switched(batch.inputs))
