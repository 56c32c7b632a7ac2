"""Prompt-ProtoNet of Ji and Kong (2024), stage 3: a candidate span takes the label of the nearest
specific prototype within a radius.

Departures:
- Its score is multiplied by the recognizer's, since a classifier alone cannot tell which of two
  overlapping candidates has the right extent.
- The configs' `radius` rejects nothing. The paper's 5 belongs to its scale of embeddings, and on
  ours rejects every span.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ...data.types import Episode, Sentence
from ...errors import FewshotError
from ...networks.layers import placed
from ...networks.settings import LossWeights
from ...networks.targets import Targets
from ..base import Candidates, Losses, Method, Prediction, State, Task
from ..network import Network, for_inference
from .protonet_head import Mentions, prompted


@dataclass(frozen=True, eq=False)
class ProtoNetState(State):
    prototypes: Tensor  # [labels, size]

    def distances(self, sentences: Sequence[Sentence], candidates: Candidates) -> Tensor:
        """[candidates, labels]"""
        edges = span_edges(self.network, sentences, candidates)
        return self.network.protonet.distances(edges, self.prototypes)


def _mentions(
    network: Network, words: Tensor, sentences: Sequence[Sentence], labels: Collection[str]
) -> Mentions:
    targets = Targets.of(sentences, list(labels))
    return Mentions.at(words, *targets.mentions(network.grid(sentences)))


def span_edges(network: Network, sentences: Sequence[Sentence], candidates: Candidates) -> Tensor:
    """[2, candidates, size]: the vectors of each candidate's first and last word."""
    offsets = network.grid(sentences).offsets.tolist()
    edges = [
        (offset + start, offset + end - 1)
        for offset, spans in zip(offsets, candidates, strict=False)
        for start, end in spans
    ]
    index = placed(edges, network.device, torch.long).view(-1, 2).T
    return network.encoder(sentences)[index]


def _scores(state: ProtoNetState, sentences: Sequence[Sentence], candidates: Candidates) -> Tensor:
    """[candidates, labels]: a softmax of distances, and zero for a span that is near no label."""
    distances, radius = state.distances(sentences, candidates), state.network.settings.radius
    return (-distances).softmax(1) * (distances.amin(1, keepdim=True) <= radius)


class PromptProtoNet(Method[ProtoNetState]):
    state_type = ProtoNetState
    loss_weights = LossWeights(general=1.0, specific=1.0, bridge=0.2)

    @property
    def threshold(self) -> float:
        return 0.0

    def fit(self, task: Task) -> ProtoNetState:
        network = for_inference(self.network, {})
        head, names = network.protonet, list(task.names.values())
        vectors = network.encoder(prompted(network.encoder, task.support, names))
        words, general = head.read_support(network.encoder, task.support, names, vectors)
        support = _mentions(network, words, task.support, task.names)
        if general is None and len(support.labels.unique()) < len(names):
            raise FewshotError(
                "This checkpoint reads no label names, so each label needs an example."
            )
        prototypes = head.prototypes(support, general, len(names))
        return ProtoNetState(self.network, task.names, {}, prototypes)

    def predict(
        self,
        state: ProtoNetState,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        if candidates is None:
            raise FewshotError(
                "This checkpoint types spans and does not find them. Add a fewshot_span_recognizer "
                "before the component, and set `candidates` to that one's span group."
            )
        scores, labels = _scores(state, sentences, candidates).max(1)
        typed = zip(labels.tolist(), scores.tolist(), strict=True)
        return [
            [
                Prediction(*span, label, score * span_score)
                for (span, span_score), (label, score) in zip(spans.items(), typed, strict=False)
                if score > 0
            ]
            for spans in candidates
        ]

    def span_scores(self, state: ProtoNetState, sentence: Sentence, start: int, end: int) -> Tensor:
        return _scores(state, [sentence], [{(start, end): 1.0}])[0]

    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        encoder = self.network.encoder
        texts = [prompted(encoder, x.support, list(x.names.values())) for x in episodes]
        texts += [list(episode.query) for episode in episodes]
        vectors = encoder([sentence for text in texts for sentence in text])
        parts = vectors.split([sum(map(len, text)) for text in texts])
        shown, asked = parts[: len(episodes)], parts[len(episodes) :]
        each = [*map(self._episode_losses, episodes, shown, asked, strict=True)]
        return {name: torch.stack([losses[name] for losses in each]).mean() for name in each[0]}

    def _episode_losses(self, episode: Episode, shown: Tensor, asked: Tensor) -> Losses:
        network, names = self.network, list(episode.names.values())
        words, general = network.protonet.read_support(
            network.encoder, episode.support, names, shown
        )
        support = _mentions(network, words, episode.support, episode.names)
        query = _mentions(network, asked, episode.query, episode.names)
        one_episode = support.labels.new_zeros(len(names))
        return network.protonet.losses(support, query, general, one_episode)
