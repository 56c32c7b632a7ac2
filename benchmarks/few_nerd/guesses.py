"""What a system guesses in an episode, kept so that any cut-offs can be counted afterwards."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np
import torch

from spacy_fewshot.data.types import Episode, Mention
from spacy_fewshot.methods.base import Method, Prediction, Task, without_overlaps
from spacy_fewshot.methods.three_stage.protonet import PromptProtoNet
from spacy_fewshot.papers.protocols import count_errors, count_spans
from spacy_fewshot.scores import f1

THRESHOLDS = (0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
RADII = 12
# One row a guess. Words are counted through the whole query. The threshold applies to `strength`,
# which is the recognizer's score where there is one.
GUESS = np.dtype(
    [(x, np.int16) for x in ("start", "end", "label")]
    + [(x, np.float32) for x in ("score", "strength", "distance")]
)


class Cutoffs(NamedTuple):
    threshold: float = 0.0
    radius: float = math.inf


def _offsets(episode: Episode) -> list[int]:
    return list(accumulate(map(len, episode.query[:-1]), initial=0))


@torch.no_grad()
def guess(methods: Sequence[Method], episode: Episode, tune_steps: int = 0) -> np.ndarray:
    """`methods` is one method, or a recognizer and a classifier. That alone types gold spans."""
    task, last = Task(episode.support, episode.names, tune_steps), methods[-1]
    query = [sentence.unlabelled() for sentence in episode.query]

    def found_by(method: Method) -> list[list[Prediction]]:
        return method.predict(method.fit(task), query, min(THRESHOLDS))

    if isinstance(last, PromptProtoNet):
        candidates = [{(m.start, m.end): 1.0 for m in s.mentions} for s in episode.query]
        if len(methods) > 1:
            candidates = [{(x.start, x.end): x.score for x in y} for y in found_by(methods[0])]
        distances, labels = last.fit(task).distances(query, candidates).cpu().sort(1)
        chances = (-distances).softmax(1)
        typed = zip(*(x[:, 0].tolist() for x in (labels, chances, distances)), strict=True)
        spans = [
            (offset + start, offset + end, score)
            for offset, own in zip(_offsets(episode), candidates, strict=True)
            for (start, end), score in own.items()
        ]
        rows = [
            (start, end, label, chance * score, score, distance)
            for (start, end, score), (label, chance, distance) in zip(spans, typed, strict=True)
        ]
    else:
        rows = [
            (offset + start, offset + end, label, score, score, 0)
            for offset, own in zip(_offsets(episode), found_by(last), strict=True)
            for start, end, label, score in own
        ]
    return np.array(rows, GUESS)


def count(guesses: np.ndarray, episode: Episode, cutoffs: Cutoffs) -> Counter[str]:
    """The `spans_` counts are of all that reach the threshold, as a recognizer gives them."""
    labels = list(episode.names)
    gold = [
        Mention(offset + start, offset + end, label)
        for offset, sentence in zip(_offsets(episode), episode.query, strict=True)
        for start, end, label in sentence.mentions
    ]
    spans = guesses[guesses["strength"] >= cutoffs.threshold]
    near = spans[spans["distance"] <= cutoffs.radius].tolist()
    entities = without_overlaps(Prediction(*row[:4]) for row in near)
    counts = count_errors([Mention(a, b, labels[i]) for a, b, i, _ in entities], gold)
    counts.update(count_spans([Mention(*row[:2], "") for row in spans.tolist()], gold))
    return counts


def best_cutoffs(
    guesses: Sequence[np.ndarray], episodes: Sequence[Episode], of_spans: bool = False
) -> tuple[float, Cutoffs]:
    """The highest F1, of entities or of untyped spans, and the cut-offs that give it."""
    distances, radii = np.concatenate(guesses)["distance"], [math.inf]
    if distances.any():
        radii += np.linspace(*np.percentile(distances, [99, 25]), RADII).round(2).tolist()
    prefix = "spans_" * of_spans

    def scored(cutoffs: Cutoffs) -> tuple[float, Cutoffs]:
        total = sum(map(partial(count, cutoffs=cutoffs), guesses, episodes, strict=True), Counter())
        return float(f1(total[f"{prefix}hits"], total[f"{prefix}found"], total["gold"])), cutoffs

    return max(map(scored, map(Cutoffs._make, product(THRESHOLDS, radii))), key=lambda x: x[0])
