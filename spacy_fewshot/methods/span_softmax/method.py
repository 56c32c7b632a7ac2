"""Finding and typing spans with the joint head: the product's default.

Prototypes start from the names and the examples' means, and are fitted with the encoder frozen.
Given example sentences, the encoder is then tuned toward them, and they are fitted again.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...data.types import Episode, Sentence, labels_of
from ...networks.settings import LossWeights
from ...networks.spans import widest, with_outside
from ...networks.targets import Targets
from ..base import Candidates, Losses, Method, Prediction, State, Task, by_sentence
from ..network import Network, for_inference
from ..tuning import split_long, stream, tune
from . import lexicon
from .batch import lay_out
from .head import SpanFeatures
from .loss import BatchPass, tagging_loss
from .regression import fit, hardest_spans

# The fit reads this many words and terms at most, so its time and memory are bounded.
FIT_WORDS = 8000
FIT_TERMS = 100
FIT_STEPS = 60
# Multiples of the learned reach: for a fit alone, and for the fits before and after tuning.
REACH, REACH_BEFORE, REACH_AFTER = 2.0, 0.8, 0.8
LEARN_RATE = 1e-4
MOST_STEPS = 600
# Tuning leaves the lower layers as they are, which is quicker and more accurate.
FROZEN_SHARE = 0.5
# Calibration, chosen on dev: a scale for the logits, and the bias for one label shown once. The
# bias grows with the root of the mentions, up to a point. A tuned model is the more overconfident.
FITTED_CALIBRATION, TUNED_CALIBRATION = (0.8, -0.85), (0.7, -0.88)
BIAS_MENTIONS = 5
# A long span shares its probability with more near misses, so its logit rises with its length.
LENGTH_BONUS, USUAL_LENGTH = 0.4, 1.5
LEAST_SCORE = 0.01


def _features(network: Network, sentences: Sequence[Sentence], width: int = 0) -> SpanFeatures:
    return network.span_features(network.encoder(sentences), network.grid(sentences, width))


def _fit_sample(support: Sequence[Sentence], rng: random.Random) -> list[Sentence]:
    """The whole of a small support set. Of a large one, about as much of each label."""
    seen: Counter[tuple[bool, str]] = Counter()
    ranked = []
    parts = split_long(support)
    for sentence in rng.sample(parts, len(parts)):
        keys = [(not sentence.coverage, label) for label in labels_of([sentence]) or [""]]
        rank = min(seen[key] for key in keys)
        seen.update(keys)
        if sentence.coverage or rank < FIT_TERMS:
            ranked.append((rank, sentence))
    sample, words = [], 0
    for _, sentence in sorted(ranked, key=lambda pair: pair[0]):
        if (words := words + len(sentence)) > FIT_WORDS:
            break
        sample.append(sentence)
    return sample


def _names(network: Network, task: Task) -> Tensor:
    return network.protonet.bridge(
        network.protonet.general_prototypes(network.encoder, list(task.names.values()))
    )


def _fit(
    network: Network, task: Task, sample: list[Sentence], reach: float, start: Tensor | None = None
) -> Tensor:
    if not sample:
        return network.joint.from_name(_names(network, task))
    features, gold = _features(network, sample), Targets.of(sample, list(task.names))
    grid = features.grid
    if start is None:
        w, i, label = gold.mentions(grid)
        start = network.joint.prototypes(_names(network, task), features.vectors(w, i), label)
    spans = hardest_spans(features, start, gold.evidence(grid), grid.valid, 1000 + 2 * grid.size)
    return fit(start, spans, reach * network.joint.log_reach.exp(), FIT_STEPS)


def _tune_steps(task: Task) -> int:
    if task.tune_steps is not None:
        return task.tune_steps if task.support else 0
    mentions = sum(len(s.mentions) for s in task.support if s.coverage)
    return min(round(4 * math.sqrt(mentions)), MOST_STEPS)


def _calibrated(prototypes: Tensor, task: Task, tuned: bool) -> Tensor:
    """Examples hold more mentions than text does, unless other labels or negatives offset that."""
    scale, bias = TUNED_CALIBRATION if tuned else FITTED_CALIBRATION
    negatives = sum(not sentence.mentions for sentence in task.support)
    mentions = min(sum(len(sentence.mentions) for sentence in task.support), BIAS_MENTIONS)
    prototypes = prototypes * scale
    prototypes[:, -1] += bias * math.sqrt(mentions) / (len(task.names) ** 2.5 * (1 + negatives / 4))
    return prototypes


def _pool(start: int, end: int, found: Sequence[Prediction]) -> Prediction | None:
    """A candidate's best label. Its extent is given, so spans that mostly match it all count."""
    votes: dict[int, float] = {}
    for span in found:
        shared = min(end, span.end) - max(start, span.start)
        if 2 * shared >= max(end, span.end) - min(start, span.start):
            votes[span.label] = votes.get(span.label, 0) + span.score
    label = max(votes, key=votes.__getitem__, default=None)
    return None if label is None else Prediction(start, end, label, min(votes[label], 1.0))


@dataclass(frozen=True, eq=False)
class SpanSoftmaxState(State):
    prototypes: Tensor
    width: int
    lexicon: Tensor
    bonuses: Tensor
    length_bonus: float = 0.0


def span_logits(
    state: SpanSoftmaxState, sentences: Sequence[Sentence], width: int = 0
) -> tuple[SpanFeatures, Tensor]:
    features = _features(state.network, sentences, max(width, state.width))
    logits = features.logits(state.prototypes)
    lengths = torch.arange(1, len(logits) + 1, device=logits.device)[:, None, None]
    logits += state.length_bonus * (lengths / USUAL_LENGTH).log()
    lexicon.add_bonuses(logits, sentences, state.lexicon, state.bonuses)
    return features, logits


class SpanSoftmax(Method[SpanSoftmaxState]):
    state_type = SpanSoftmaxState
    loss_weights = LossWeights(names=1.0, fitted=1.0)

    @property
    def threshold(self) -> float:
        return self.network.settings.threshold

    def fit(self, task: Task) -> SpanSoftmaxState:
        network, labels, rng = self.network, list(task.names), random.Random(task.seed)
        sample, steps, tuned = _fit_sample(task.support, rng), _tune_steps(task), {}
        prototypes = _fit(
            for_inference(network, {}), task, sample, REACH_BEFORE if steps else REACH
        )
        if steps:

            def loss(tuned: Network, batch: list[Sentence]) -> Tensor:
                features = _features(tuned, batch)
                evidence = Targets.of(batch, labels).evidence(features.grid)
                return tagging_loss(features.logits(prototypes), evidence, features.grid.valid)

            sentences = stream(task.support, rng, augment=True)
            tuned = tune(network.trainable_copy(FROZEN_SHARE), sentences, loss, steps, LEARN_RATE)
            prototypes = _fit(for_inference(network, tuned), task, sample, REACH_AFTER, prototypes)
        return SpanSoftmaxState(
            network,
            task.names,
            tuned,
            _calibrated(prototypes, task, tuned=bool(steps)),
            widest(task.support, network.settings.max_width),
            *lexicon.build(task.support, labels, network.encoder.pieces),
            length_bonus=LENGTH_BONUS,
            nested=any(sentence.has_overlaps() for sentence in task.support),
        )

    def predict(
        self,
        state: SpanSoftmaxState,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        if candidates is not None:
            return [
                [typed for start, end in spans if (typed := _pool(start, end, found))]
                for spans, found in zip(candidates, self.predict(state, sentences, 0), strict=True)
            ]
        features, logits = span_logits(state, sentences)
        least = max(threshold, LEAST_SCORE)
        w, i = torch.nonzero(
            (logits.amax(-1) >= math.log(least)) & features.grid.valid, as_tuple=True
        )
        scores = with_outside(logits[w, i]).softmax(-1)[:, 1:]
        cell, label = torch.nonzero(scores >= least, as_tuple=True)
        return by_sentence(features.grid, w[cell], i[cell], label, scores[cell, label])

    def span_scores(
        self, state: SpanSoftmaxState, sentence: Sentence, start: int, end: int
    ) -> Tensor:
        _, logits = span_logits(state, [sentence], end - start)
        return with_outside(logits[end - start - 1, start]).softmax(-1)[1:]

    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        batch = lay_out(episodes, self.network.encoder.input_builder)
        return BatchPass(self.network, batch).losses(weights)
