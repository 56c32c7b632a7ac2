"""Span softmax, the default method. It joins Ji and Kong's recognizer and prototypes.

Departure: they gate spans and then reject by a radius. Here one softmax per span chooses a label or
nothing. Prototypes start from the names and the examples' means, and are fitted with the encoder
frozen. Given example sentences, the encoder is then tuned toward them, and they are fitted again.
"""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ...data.types import Episode, Sentence
from ...networks.compact import expanded
from ...networks.settings import LossWeights
from ...networks.spans import widest, with_outside
from ...networks.targets import Targets
from ..base import Candidates, Losses, Method, Prediction, Task
from ..network import Network, for_inference
from ..tuning import stream, tune
from . import calibration, lexicon
from .batch import lay_out
from .loss import BatchPass, tagging_loss
from .prototypes import EncodedSupport, fit_sample
from .self_training import guesses
from .state import SpanSoftmaxState

MOST_STEPS = 600
SELF_TRAINING_STEPS = 120
# Examples up to this long count as sentences, and longer ones as documents up to this many times.
SENTENCE_WORDS, LONGEST_RATIO = 40, 4


def _length_ratio(task: Task) -> float:
    """From 1, where the examples are sentences, to `LONGEST_RATIO`, where they are documents."""
    lengths = [len(sentence) for sentence in task.support if sentence.coverage]
    return min(max(sum(lengths) / max(len(lengths), 1) / SENTENCE_WORDS, 1), LONGEST_RATIO)


def _pool(start: int, end: int, found: Sequence[Prediction]) -> Prediction | None:
    """A candidate's best label. Its extent is given, so spans that mostly match it all count."""
    votes: dict[int, float] = {}
    for span in found:
        shared = min(end, span.end) - max(start, span.start)
        if 2 * shared >= max(end, span.end) - min(start, span.start):
            votes[span.label] = votes.get(span.label, 0) + span.score
    label = max(votes, key=votes.__getitem__, default=None)
    return None if label is None else Prediction(start, end, label, min(votes[label], 1.0))


def _partly_marked(episode: Episode, share: float) -> Episode:
    support, query = (
        [replace(sentence, coverage=share * sentence.coverage) for sentence in part]
        for part in (episode.support, episode.query)
    )
    return replace(episode, support=support, query=query)


class SpanSoftmax(Method[SpanSoftmaxState]):
    state_type = SpanSoftmaxState
    loss_weights = LossWeights(names=1.0, fitted=1.0)

    @property
    def threshold(self) -> float:
        return self.network.settings.threshold

    def fit(self, task: Task) -> SpanSoftmaxState:
        return self.fit_with_facts(task)[0]

    def fit_with_facts(self, task: Task) -> tuple[SpanSoftmaxState, list[float]]:
        """The state, and what its calibration depends on."""
        settings, rng = self.network.settings, random.Random(task.seed)
        sample = fit_sample(task.support, rng)
        support = EncodedSupport(for_inference(self.network, {}), sample, task.names)
        steps = self._steps(task)
        reach = settings.tuned_reach if steps else settings.reach
        start, misfit = support.fitted(support.first_prototypes(), reach)
        facts = calibration.facts(task, misfit)

        def tuned_on(passages: Iterator[Sentence], steps: int) -> SpanSoftmaxState:
            tuned = self._tune(task, start, passages, steps)
            support = EncodedSupport(for_inference(self.network, tuned), sample, task.names)
            return self._state(task, tuned, support.fitted(start, settings.tuned_reach)[0], facts)

        examples = stream(task.support, rng, settings)
        state = tuned_on(examples, steps) if steps else self._state(task, {}, start, facts)
        if task.unlabelled and task.tune_steps != 0:
            streams = [stream(guesses(state, task.unlabelled), rng, settings)] * 2
            streams += [examples] * bool(task.support)
            mixed = (next(rng.choice(streams)) for _ in iter(int, 1))
            state = tuned_on(mixed, steps + SELF_TRAINING_STEPS)
        return state, facts

    def refit(self, state: SpanSoftmaxState, task: Task) -> SpanSoftmaxState:
        """Move a state's prototypes toward a few more examples, at once: nothing is tuned."""
        sample = fit_sample(task.support, random.Random(task.seed))
        support = EncodedSupport(state.network, sample, task.names)
        known = dict(zip(state.names.items(), state.prototypes, strict=True))
        first = zip(task.names.items(), support.first_prototypes(), strict=True)
        start = torch.stack([known.get(label, prototype) for label, prototype in first])
        prototypes, misfit = support.fitted(start, self.network.settings.reach)
        facts = calibration.facts(task, misfit)
        return self._state(task, state.tuned, prototypes, facts, state.width).sharing_network(state)

    def _steps(self, task: Task) -> int:
        """More for more mentions, and for documents."""
        if task.tune_steps is not None:
            return task.tune_steps if task.support else 0
        settings = self.network.settings
        mentions = sum(len(sentence.mentions) for sentence in task.support if sentence.coverage)
        factor = _length_ratio(task) ** settings.tune_length_power
        return min(round(settings.tune_steps * math.sqrt(mentions) * factor), MOST_STEPS)

    def _tune(
        self, task: Task, prototypes: Tensor, passages: Iterator[Sentence], steps: int
    ) -> dict[str, Tensor]:
        settings, labels = self.network.settings, list(task.names)
        width = widest(task.support, settings.max_width)

        def loss(network: Network, batch: list[Sentence]) -> Tensor:
            grid = network.grid(batch, min(width, max(map(len, batch))))
            logits = network.span_features(network.encoder(batch), grid).logits(prototypes)
            return tagging_loss(logits, Targets.of(batch, labels).evidence(grid), grid.valid)

        are_documents = _length_ratio(task) == LONGEST_RATIO
        frozen = settings.document_frozen_share if are_documents else settings.frozen_share
        network = self.network.trainable_copy(frozen)
        tuned = tune(network, passages, loss, steps, settings.tune_rate)
        # Going part of the way back keeps more of what pretraining knew.
        base, kept = self.network.state_dict(), settings.kept_change
        return {x: expanded(base[x]).lerp(tuned[x], kept).half().float() for x in tuned}

    def _state(
        self,
        task: Task,
        tuned: Mapping[str, Tensor],
        prototypes: Tensor,
        facts: Sequence[float],
        width: int = 0,
    ) -> SpanSoftmaxState:
        settings = self.network.settings
        weights = settings.tuned_calibration if tuned else settings.fitted_calibration
        return SpanSoftmaxState(
            self.network,
            task.names,
            tuned,
            prototypes,
            widest(task.support, max(settings.max_width, width)),
            *lexicon.build(task.support, list(task.names), self.network.encoder),
            *calibration.scale_and_bias(weights, facts),
            length_bonus=settings.length_bonus,
            nested=any(sentence.has_overlaps() for sentence in task.support),
        )

    def predict(
        self,
        state: SpanSoftmaxState,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        if candidates is None:
            return state.find(sentences, threshold)
        return [
            [typed for start, end in spans if (typed := _pool(start, end, found))]
            for spans, found in zip(candidates, state.find(sentences, 0), strict=True)
        ]

    def span_scores(
        self, state: SpanSoftmaxState, sentence: Sentence, start: int, end: int
    ) -> Tensor:
        _, logits = state.logits([sentence], end - start)
        return with_outside(logits[end - start - 1, start]).softmax(-1)[1:]

    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        episodes = [_partly_marked(x, 1 - weights.unknown_share) for x in episodes]
        batch = lay_out(episodes, self.network.encoder.input_builder)
        return BatchPass(self.network, batch).losses(weights)
