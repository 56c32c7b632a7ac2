"""Choosing a checkpoint's tuning settings, bonuses and calibration on dev data."""

import hashlib
import multiprocessing
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from .. import checkpoint
from ..errors import FewshotError
from ..methods.network import Network
from ..methods.span_softmax.calibration import scale_and_bias
from ..outputs import output_file
from ..scores import f1
from .trials import LENGTH_BONUSES, Outcome, Trial

# A setting changes only for this much F1, and a weight must earn its size.
LEAST_GAIN, WEIGHT_COST = 0.15, 0.03
# The F1 that a calibration error of 1 is worth. Without it, nothing would settle the scale.
ERROR_COST = 10
# With one label, each point of false alarms beyond this share costs so much mean F1.
# The cost is mild: holding the share would take 3 F1 from such tasks.
MOST_ALARMS, ALARM_COST = 0.09, 0.1
Results = Mapping[Trial, Outcome]


class Score(NamedTuple):
    f1: float
    # The mean gap between score and precision, over five bins of the spans found.
    error: float
    # Texts without a mention that get an entity.
    false_alarms: int


def score(outcome: Outcome, bonus: float, weights: Sequence[float], threshold: float) -> Score:
    scale, bias = scale_and_bias(weights, outcome.facts)
    index = LENGTH_BONUSES.index(bonus)
    odds = np.exp((scale * outcome.logits[index] + bias).clip(max=50))
    scores = odds.max(1) / (1 + odds.sum(1))
    found = scores >= threshold
    scores, right = scores[found], outcome.right[index][found]
    gaps = np.bincount((scores * 4.99).astype(int), scores - right)
    return Score(
        float(f1(right.sum(), len(right), outcome.gold)),
        abs(gaps).sum() / max(len(right), 1),
        int(np.count_nonzero(np.unique(outcome.empty_text[index][found]))),
    )


def alarm_rate(results: Results, scores: Mapping[Trial, Score]) -> float:
    """In tasks of one label, the share of the texts without it that get an entity."""
    trials = [trial for trial in results if trial.kind == "one-label"]
    alarms = sum(scores[trial].false_alarms for trial in trials)
    return alarms / max(sum(results[trial].empty_texts for trial in trials), 1)


def by_group(values: Mapping[Trial, float]) -> dict[str, float]:
    """The mean for each folder of datasets and kind of task."""
    groups = defaultdict(list)
    for trial, value in values.items():
        groups[f"{trial.folder.parent.name} {trial.kind}"].append(value)
    return {group: float(np.mean(found)) for group, found in groups.items()}


def _best_weights(results: Results, bonus: float, threshold: float) -> tuple[float, list[float]]:
    """A search along one direction at a time, in steps that shrink."""

    def merit(weights: list[float]) -> float:
        scored = {trial: score(x, bonus, weights, threshold) for trial, x in results.items()}
        means = by_group({trial: x.f1 - ERROR_COST * x.error for trial, x in scored.items()})
        alarms = ALARM_COST * 100 * max(alarm_rate(results, scored) - MOST_ALARMS, 0)
        return np.mean([*means.values()]) - alarms - WEIGHT_COST * sum(x * x for x in weights[1:])

    usual = np.mean([x.facts for x in results.values()], 0)
    weights = [0.7] + [0.0] * len(usual)
    directions = np.diag([0.25] + [1.0] * len(usual))
    # The first fact is constant. It offsets a move in another, so that the mean bias stays.
    directions[2:, 1] = -usual[1:]
    best = merit(weights)
    for step in (0.8, 0.4, 0.4, 0.2, 0.2, 0.1):
        for direction, sign in product(directions[::-1], (1, -1)):
            while True:
                moved = (weights + sign * step * direction).round(3).tolist()
                if (value := merit(moved)) <= best:
                    break
                best, weights = value, moved
    return best, weights


def fit_calibration(results: Results, threshold: float) -> tuple[float, dict[str, Any]]:
    """The best length bonus and calibrations, as settings, and their merit."""
    parts = {
        name: part
        for name, is_tuned in (("fitted_calibration", False), ("tuned_calibration", True))
        if (part := {trial: x for trial, x in results.items() if x.is_tuned == is_tuned})
    }
    options = []
    for bonus in LENGTH_BONUSES:
        best = {name: _best_weights(part, bonus, threshold) for name, part in parts.items()}
        merit = sum(best[name][0] * len(part) for name, part in parts.items()) / len(results)
        options.append((merit, {"length_bonus": bonus} | {x: best[x][1] for x in best}))
    return max(options, key=lambda option: option[0])


def scores_under(
    results: Results, settings: Mapping[str, Any], threshold: float
) -> dict[Trial, Score]:
    names = {False: "fitted_calibration", True: "tuned_calibration"}
    return {
        trial: score(x, settings["length_bonus"], settings[names[x.is_tuned]], threshold)
        for trial, x in results.items()
    }


@lru_cache(1)
def _network(folder: Path, device: str, settings: tuple[tuple[str, Any], ...]) -> Network:
    return checkpoint.load(folder, **dict(settings)).to(device)


@dataclass(frozen=True)
class Runner:
    """Runs trials, and keeps each outcome in `kept` so that a search resumes."""

    source: Path
    kept: Path
    device: str

    def __call__(self, trial: Trial, settings: Mapping[str, Any]) -> Outcome:
        chosen = tuple(sorted(settings.items()))
        key = (self.source / checkpoint.DESCRIPTION).read_bytes() + repr((trial, chosen)).encode()
        path = self.kept / hashlib.sha256(key).hexdigest()[:20]
        if not path.exists():
            torch.set_num_threads(1)
            outcome = trial.run(_network(self.source, self.device, chosen))
            with output_file(path) as file:
                file.write(outcome.to_bytes())
        return Outcome.from_bytes(path.read_bytes())


def calibrate(
    source: Path,
    trials: Sequence[Trial],
    output: Path,
    search: Mapping[str, Sequence[Any]],
    device: str = "cpu",
    workers: int = 1,
) -> None:
    """Try `search`'s values one setting at a time, and leave the best in `output`/checkpoint."""
    if not trials:
        raise FewshotError("There is no dataset: no folder has a supports.json.")
    current = checkpoint.load(
        source, **{name: values[0] for name, values in search.items()}
    ).settings
    if not current.raw_text:
        raise FewshotError(
            f"{source} reads tokens. Only a checkpoint from `pretrain` is calibrated."
        )
    runner, chosen = Runner(source, output / "trials", device), {x: search[x][0] for x in search}
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:

        def attempt(settings: dict[str, Any]) -> tuple[float, dict[str, Any]]:
            outcomes = pool.map(runner, trials, [settings] * len(trials))
            results = dict(zip(trials, outcomes, strict=True))
            merit, calibration = fit_calibration(results, current.threshold)
            scores = scores_under(results, calibration, current.threshold)
            means = by_group({trial: x.f1 for trial, x in scores.items()})
            alarms = f"| false alarms: {alarm_rate(results, scores):.1%}"
            print(settings, *(f"| {x}: {means[x]:.1f}" for x in means), alarms, flush=True)
            return merit, calibration

        best, calibration = attempt(chosen)
        for name, value in ((name, x) for name, values in search.items() for x in values[1:]):
            merit, other = attempt(chosen | {name: value})
            if merit > best + LEAST_GAIN:
                best, calibration, chosen = merit, other, chosen | {name: value}
    checkpoint.save(checkpoint.load(source, **chosen, **calibration), output / "checkpoint")
