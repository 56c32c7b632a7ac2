"""Choosing a system's set-up and cut-offs on dev, and scoring it on the official episodes."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from spacy_fewshot.data.types import Episode
from spacy_fewshot.methods.base import Method
from spacy_fewshot.outputs import output_file
from spacy_fewshot.papers.protocols import summarise
from spacy_fewshot.pretraining.export import mixed
from spacy_fewshot.scores import f1

from ..results import Row
from .episodes import Size
from .guesses import THRESHOLDS, Cutoffs, best_cutoffs, count, guess
from .remembering import Memory, remember_sentences
from .sharing import make_once
from .stages import Stages, checksum, fingerprint
from .systems import ALL, Setup
from .training import load, method_of

RESAMPLES = 2000
# Guesses are saved, and shared out between processes, in chunks of this many episodes.
CHUNK, TUNED_CHUNK = 100, 10
# There are fewer dev episodes where they are large, or tuned on.
FIVE_SHOT_SHARE, TUNED_SHARE = 0.3, 0.5
# The words in a step of tuning, by the number of shots: about one support set.
TUNE_WORDS = {1: 200, 5: 600}
TUNE_STEPS = 8
# Once a rate of tuning scores this much F1 below a lower one, no higher rate is tried.
PAST_THE_PEAK = 1.0
Counts = Sequence[Counter[str]]


def paired_difference(ours: Counts, theirs: Counts) -> Row:
    """The difference in pooled F1 on the episodes that both scored, with a 95% interval.

    Each resample takes the same episodes for both, so the episodes' own difficulty cancels out.
    """
    pairs = list(zip(ours, theirs, strict=False))
    counts = np.array([[[x["hits"], x["found"], x["gold"]] for x in pair] for pair in pairs])

    def difference(sample: np.ndarray) -> float:
        first, second = f1(*sample.sum(0).T)
        return float(first - second)

    rng = np.random.default_rng(0)
    samples = [difference(rng.choice(counts, len(counts))) for _ in range(RESAMPLES)]
    return {
        "paired_episodes": len(counts),
        "difference": difference(counts),
        "difference_interval": np.percentile(samples, [2.5, 97.5]).tolist(),
    }


@lru_cache(2)
def _memory(folder: Path, device: str, mate: Path | None) -> Memory:
    """Kept from row to row, since all sizes of episode share their sentences.

    No set-up's settings change how its encoder reads.
    """
    return {}


@lru_cache(2)
def _method(folder: Path, device: str, mate: Path | None = None, **settings: object) -> Method:
    network = load(folder, device, **settings)
    if mate:
        network = mixed([network, load(mate, device)], [0.5, 0.5]).to(device)
    remember_sentences(network, _memory(folder, device, mate))
    return method_of(network)


@dataclass(frozen=True)
class Scoring:
    stages: Stages
    # Test episodes, for systems that tune nothing and for those that do.
    count: int
    tuned_count: int
    tune_steps: int = TUNE_STEPS
    # Dev episodes for the choices, if not as many as a stage's checkpoint was chosen on.
    choice_count: int | None = None

    def _guesses(
        self, setup: Setup, shots: int, source: object, episodes: Sequence[Episode]
    ) -> tuple[str, list[np.ndarray]]:
        """A name for all that they depend on, and the guesses. `source` names the episodes."""
        stages, steps = self.stages, self.tune_steps * setup.tuned
        settings = setup.settings | ({"tune_words": TUNE_WORDS[shots]} if steps else {})
        folders = [stages.folder(stage) for stage in setup.stages]
        run = fingerprint([x.name for x in folders], settings, steps, source, min(THRESHOLDS))

        def save(path: Path, chunk: Sequence[Episode]) -> None:
            first, *others = map(stages.trained, setup.stages)
            mate = others.pop() if setup.averaged else None
            methods = [_method(first, stages.device, mate, **settings)]
            methods += [_method(folder, stages.device) for folder in others]
            guesses = [guess(methods, episode, steps) for episode in chunk]
            with output_file(path) as file:
                ends = np.cumsum([*map(len, guesses)])
                np.savez_compressed(file, guesses=np.concatenate(guesses), ends=ends)

        starts = range(0, len(episodes), TUNED_CHUNK if steps else CHUNK)
        chunks = {
            folders[0].with_name(f"guesses-{run}") / f"{start}-{end}.npz": episodes[start:end]
            for start, end in pairwise([*starts, len(episodes)])
        }
        make_once({path: partial(save, path, chunk) for path, chunk in chunks.items()})
        found: list[np.ndarray] = []
        for path in chunks:
            with np.load(path) as saved:
                found += np.split(saved["guesses"], saved["ends"][:-1])
        return run, found

    @cache  # noqa: B019 - a `Scoring` holds only paths and numbers
    def _choose(self, name: str, size: Size) -> tuple[Setup, Cutoffs, Row]:
        """The best set-up and cut-offs on dev episodes of this size, and each set-up's F1 there."""
        system, shots = ALL[name], size[1]
        if system.cutoffs and len(system.setups) == 1:
            return system.setups[0], system.cutoffs, {}
        share = (FIVE_SHOT_SHARE if shots > 1 else 1) * (TUNED_SHARE if system.tuned else 1)
        amount = math.ceil(share * (self.choice_count or self.stages.dev_episodes))
        episodes = self.stages.mode.sampled("dev", size, amount)
        tried = []
        for setup in system.setups:
            guesses = self._guesses(setup, shots, ["dev", size], episodes)[1]
            tried.append(best_cutoffs(guesses, episodes))
            scores, cutoffs = zip(*tried, strict=True)
            if system.tuned and scores[-1] < max(scores) - PAST_THE_PEAK:
                break
        best = int(np.argmax(scores))
        return system.setups[best], system.cutoffs or cutoffs[best], {"dev": scores}

    def _counts(self, name: str, size: Size) -> tuple[Row, Counts]:
        mode = self.stages.mode
        setup, cutoffs, dev = self._choose(name, size)
        episodes = mode.test(size, self.tuned_count if setup.tuned else self.count)
        run, guesses = self._guesses(setup, size[1], checksum(mode.test_file(size)), episodes)
        choice = dev | {"stages": setup.stages, **setup.settings, "threshold": cutoffs.threshold}
        choice |= {"tune_steps": self.tune_steps} if setup.tuned else {}
        choice |= {"radius": cutoffs.radius} if cutoffs.radius < math.inf else {}
        counts = [count(x, y, cutoffs) for x, y in zip(guesses, episodes, strict=True)]
        return choice | {"run": fingerprint(run, cutoffs, len(counts))}, counts

    def row(self, name: str, size: Size, paired: bool) -> Row:
        row, counts = self._counts(name, size)
        row |= summarise(counts)
        if paired:
            against = ALL[name].against
            other, others = self._counts(against, size)
            row["run"] = fingerprint(row["run"], other["run"])
            row |= {"against": against, **paired_difference(counts, others)}
        return row
