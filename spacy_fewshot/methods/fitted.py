"""Finding and typing spans with the joint head: the product's default.

Prototypes start from the names and the examples' means, and are fitted with the encoder frozen.
Given example sentences, the encoder is then tuned toward them, and they are fitted again.
"""

import math
import random
from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor

from ..data.types import Sentence, labels_of
from ..networks.fitting import fit, hardest_spans
from ..networks.gold import Gold
from ..networks.joint import SpanFeatures
from ..networks.joint_loss import tagging_loss
from ..networks.network import Network
from ..networks.spans import widest, with_outside
from . import lexicon
from .base import Candidates, Found, State, Task, by_sentence
from .tuning import split_long, stream, tune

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
    return network.protonet.bridge(network.general_prototypes(list(task.names.values())))


def _fit(
    network: Network, task: Task, sample: list[Sentence], reach: float, start: Tensor | None = None
) -> Tensor:
    if not sample:
        return network.joint.from_name(_names(network, task))
    features, gold = _features(network, sample), Gold.of(sample, list(task.names))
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


def adapt(network: Network, task: Task) -> State:
    state, labels, rng = State(network, task.names), list(task.names), random.Random(task.seed)
    sample, steps = _fit_sample(task.support, rng), _tune_steps(task)
    prototypes = _fit(state.network, task, sample, REACH_BEFORE if steps else REACH)
    if steps:

        def loss(tuned: Network, batch: list[Sentence]) -> Tensor:
            features = _features(tuned, batch)
            evidence = Gold.of(batch, labels).evidence(features.grid)
            return tagging_loss(features.logits(prototypes), evidence, features.grid.valid)

        sentences = stream(task.support, rng, augment=True)
        weights = tune(network.trainable_copy(FROZEN_SHARE), sentences, loss, steps, LEARN_RATE)
        state = State(network, task.names, tuned=weights)
        prototypes = _fit(state.network, task, sample, REACH_AFTER, prototypes)
    state.tensors = {
        "prototypes": _calibrated(prototypes, task, tuned=bool(steps)),
        "length_bonus": torch.tensor(LENGTH_BONUS),
        "width": torch.tensor(widest(task.support, network.settings.max_width)),
        "nested": torch.tensor(any(sentence.has_overlaps() for sentence in task.support)),
        **lexicon.build(task.support, labels, network.encoder.pieces),
    }
    return state


def span_logits(
    state: State, sentences: Sequence[Sentence], width: int = 0
) -> tuple[SpanFeatures, Tensor]:
    features = _features(state.network, sentences, max(width, int(state.tensors["width"])))
    logits = features.logits(state.tensors["prototypes"])
    lengths = torch.arange(1, len(logits) + 1, device=logits.device)[:, None, None]
    # A state in format 1 has no such bonus, and keeps its scores.
    logits += state.tensors.get("length_bonus", 0) * (lengths / USUAL_LENGTH).log()
    lexicon.add_bonuses(logits, sentences, state.tensors)
    return features, logits


def label_scores(state: State, sentence: Sentence, start: int, end: int) -> Tensor:
    _, logits = span_logits(state, [sentence], end - start)
    return with_outside(logits[end - start - 1, start]).softmax(-1)[1:]


def find(state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
    features, logits = span_logits(state, sentences)
    least = max(least, LEAST_SCORE)
    # A label's probability is below the exponential of its logit, which rules out most spans.
    w, i = torch.nonzero((logits.amax(-1) >= math.log(least)) & features.grid.valid, as_tuple=True)
    scores = with_outside(logits[w, i]).softmax(-1)[:, 1:]
    cell, label = torch.nonzero(scores >= least, as_tuple=True)
    return by_sentence(features.grid, w[cell], i[cell], label, scores[cell, label])


def _pool(start: int, end: int, found: Sequence[Found]) -> Found | None:
    """A candidate's best label. Its extent is given, so spans that mostly match it all count."""
    votes: dict[int, float] = {}
    for span in found:
        shared = min(end, span.end) - max(start, span.start)
        if 2 * shared >= max(end, span.end) - min(start, span.start):
            votes[span.label] = votes.get(span.label, 0) + span.score
    label = max(votes, key=votes.__getitem__, default=None)
    return None if label is None else Found(start, end, label, min(votes[label], 1.0))


def classify(
    state: State, sentences: Sequence[Sentence], candidates: Candidates
) -> list[list[Found]]:
    return [
        [typed for start, end in spans if (typed := _pool(start, end, found))]
        for spans, found in zip(candidates, find(state, sentences, 0), strict=True)
    ]
