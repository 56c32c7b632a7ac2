"""The span recognizer of Ji and Kong (2024), stages 1 and 2: it finds spans and gives no type.

At test time a copy is tuned on the support set (section 4.5).

Departures:
- The paper gives no number of steps for that tuning. The shipped models also swap mentions between
  the examples and hide a few words, which the papers' configs turn off.
- The least score of a candidate is `span_threshold`, where the paper has 0.5.
- Two switches change the losses, and are off by default: `unknown_share` and `teacher_scale`.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ...data.types import Episode, Sentence
from ...networks.settings import LossWeights
from ...networks.spans import SpanGrid, widest
from ...networks.targets import Targets
from ..base import Candidates, Losses, Method, Prediction, State, Task, by_sentence
from ..network import Network
from ..tuning import stream, tune
from .recognizer_head import hard_losses, soft_losses

UNTYPED = "ENTITY"
TUNE_STEPS = 20


@dataclass(frozen=True, eq=False)
class RecognizerState(State):
    width: int

    @property
    def labels(self) -> list[str]:
        return [UNTYPED]


def _scores(network: Network, sentences: Sequence[Sentence], grid: SpanGrid) -> Tensor:
    return network.recognizer(network.encoder(sentences), grid)


@dataclass(frozen=True)
class SpanRecognizer(Method[RecognizerState]):
    # Gives the soft labels.
    teacher: Network | None = None
    state_type = RecognizerState
    loss_weights = LossWeights(hard=1.0)

    @property
    def threshold(self) -> float:
        return self.network.settings.span_threshold

    def fit(self, task: Task) -> RecognizerState:
        steps, tuned = TUNE_STEPS if task.tune_steps is None else task.tune_steps, {}
        if steps and task.support:
            # An unmarked span is a negative only where no label could have been missed.
            support = [
                s
                if all(map(s.is_complete_for, task.names))
                else replace(s, coverage=s.coverage / 2)
                for s in task.support
            ]

            def loss(network: Network, batch: list[Sentence]) -> Tensor:
                episode = Episode(batch, [], {})
                return SpanRecognizer(network).loss([episode], self.loss_weights)["hard"]

            settings, network = self.network.settings, self.network.trainable_copy()
            sentences = stream(support, random.Random(task.seed), augment=settings)
            tuned = tune(network, sentences, loss, steps, settings.span_tune_rate)
        width = widest(task.support, self.network.settings.max_width)
        return RecognizerState(self.network, task.names, tuned, width)

    def predict(
        self,
        state: RecognizerState,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        grid = state.network.grid(sentences, state.width)
        scores = _scores(state.network, sentences, grid).sigmoid()
        w, i = torch.nonzero((scores >= threshold) & grid.valid, as_tuple=True)
        return by_sentence(grid, w, i, torch.zeros_like(w), scores[w, i])

    def span_scores(
        self, state: RecognizerState, sentence: Sentence, start: int, end: int
    ) -> Tensor:
        grid = state.network.grid([sentence], end - start)
        return _scores(state.network, [sentence], grid)[-1, start, None].sigmoid()

    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        parts = ([*e.support, *(e.query if weights.boundaries_on_query else ())] for e in episodes)
        sentences = [sentence for part in parts for sentence in part]
        grid = self.network.grid(sentences)
        scores = _scores(self.network, sentences, grid)
        hard = hard_losses(scores, grid, Targets.of(sentences), weights.unknown_share)
        losses = {"hard": hard.mean()}
        if self.teacher is not None:
            with torch.no_grad():
                teacher_scores = weights.teacher_scale * _scores(self.teacher, sentences, grid)
            losses["soft"] = soft_losses(scores, teacher_scores, grid).mean()
        return losses
