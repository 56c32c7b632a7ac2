"""ProML, of Chen, Zheng and Yang (2023): a word takes the tag of its nearest support words.

Departures:
- A tag's distance is the mean over its `neighbours` nearest words. The paper has one.
- A large support set is thinned, so that tagging stays quick.
- Spans have scores and a threshold. At 0, as in the configs, every span is kept.
- In partly labelled examples, unmarked words that look like a label are left out.
"""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...data.types import Episode, Sentence
from ...errors import FewshotError
from ...networks.batching import batches
from ...networks.encoder import Encoder
from ...networks.layers import placed
from ...networks.settings import LossWeights
from ..base import TUNED, Candidates, Losses, Method, Prediction, State, Task, by_sentence
from ..network import Network, for_inference
from ..tuning import stream, tune
from .head import Text, encode, io_tags, tag_distances

LEARN_RATE = 3e-5
# Words kept for each label, and four times as many outside.
BANK_WORDS = 1000
# Scores are a softmax of the distances to each tag, relative to the nearest one.
SHARPNESS = 8.0


@dataclass(frozen=True, eq=False)
class ProMLState(State):
    # The support's word vectors for each tag: outside, then each label.
    banks: Sequence[Tensor]

    def to_tensors(self) -> dict[str, Tensor]:
        banks = {f"bank.{tag}": bank for tag, bank in enumerate(self.banks)}
        return banks | {TUNED + name: weight for name, weight in self.tuned.items()}

    @classmethod
    def read_fields(cls, tensors: Mapping[str, Tensor]) -> dict[str, Any]:
        return {"banks": [tensors[f"bank.{tag}"] for tag in range(len(tensors))]}


def _surely_outside(banks: list[Tensor], owners: list[Sentence], labels: list[str]) -> Tensor:
    """The unmarked words, less those that look like a label their sentence is not complete for."""
    outside = banks[0]
    complete = [[sentence.is_complete_for(label) for label in labels] for sentence in owners]
    if all(map(all, complete)):
        return outside
    to_labels = tag_distances(outside, banks[1:], 1)
    to_labels[torch.tensor(complete, device=outside.device)] = torch.inf
    # The mean over three other words: the nearest of the four is the word itself.
    to_others = tag_distances(outside, [outside], 4)[:, 0] * 4 / 3
    return outside[to_others <= to_labels.amin(1)]


def _banks(encoder: Encoder, task: Task) -> list[Tensor]:
    labels = list(task.names)
    parts = [[task.support[i] for i in batch] for batch in batches(task.support, encoder.device)]
    words = torch.cat([encode(encoder, [Text(x, task.names, is_support=True)])[0] for x in parts])
    tags = torch.cat([io_tags(part, labels, torch.device("cpu")) for part in parts])
    if not (tags == 0).any():
        raise FewshotError(
            "proml_tagger needs example sentences with some words that are no entity."
        )
    rows = [torch.nonzero(tags == tag)[:, 0] for tag in range(len(labels) + 1)]
    rows = [
        x[:: 1 + len(x) // (BANK_WORDS if tag else 4 * BANK_WORDS)] for tag, x in enumerate(rows)
    ]
    banks = [words[placed(x, encoder.device)] for x in rows]
    owners = [sentence for part in parts for sentence in part for _ in sentence.words]
    return [_surely_outside(banks, [owners[i] for i in rows[0].tolist()], labels), *banks[1:]]


def _tag_scores(state: ProMLState, sentences: Sequence[Sentence]) -> Tensor:
    """[words, 1 + labels]; the best tag is the nearest neighbour's."""
    [words] = encode(state.network.encoder, [Text(sentences, state.names)])
    distances = tag_distances(words, state.banks, state.network.settings.neighbours)
    return (-SHARPNESS * distances / distances.amin(1, keepdim=True).clamp(min=1e-3)).softmax(1)


class ProML(Method[ProMLState]):
    state_type = ProMLState
    loss_weights = LossWeights(contrastive=1.0)

    @property
    def threshold(self) -> float:
        return self.network.settings.proml_threshold

    def fit(self, task: Task) -> ProMLState:
        if not any(sentence.mentions for sentence in task.support):
            raise FewshotError("proml_tagger needs examples. For names alone, use prompt_protonet.")
        tuned = {}
        if task.tune_steps:

            def loss(network: Network, batch: list[Sentence]) -> Tensor:
                episode = Episode(batch[::2], batch[1::2] or batch, task.names)
                return ProML(network).loss([episode], self.loss_weights)["contrastive"]

            sentences = stream(task.support, random.Random(task.seed))
            tuned = tune(
                self.network.trainable_copy(), sentences, loss, task.tune_steps, LEARN_RATE
            )
        banks = _banks(for_inference(self.network, tuned).encoder, task)
        return ProMLState(self.network, task.names, tuned, banks)

    def predict(
        self,
        state: ProMLState,
        sentences: Sequence[Sentence],
        threshold: float,
        candidates: Candidates | None = None,
    ) -> list[list[Prediction]]:
        """Spans are the longest runs of one tag."""
        confidence, tags = _tag_scores(state, sentences).max(1)
        grid, tag = state.network.grid(sentences, 1), tags.cpu().numpy()
        edges = np.union1d(np.flatnonzero(np.diff(tag)) + 1, grid.offsets)
        starts, sizes = edges[:-1], np.diff(edges)
        scores = np.add.reduceat(confidence.cpu().numpy(), starts) / sizes
        keep = (tag[starts] > 0) & (scores >= threshold)
        columns = (sizes - 1, starts, tag[starts] - 1, scores)
        return by_sentence(grid, *(torch.as_tensor(column[keep]) for column in columns))

    def span_scores(self, state: ProMLState, sentence: Sentence, start: int, end: int) -> Tensor:
        return _tag_scores(state, [sentence])[start:end, 1:].mean(0)

    def loss(self, episodes: Sequence[Episode], weights: LossWeights) -> Losses:
        texts = []
        for episode in episodes:
            wanted = {label: label for label in episode.names}
            for part, is_support in ((episode.query, False), (episode.support, True)):
                texts.append(Text([s.relabel(wanted) for s in part], episode.names, is_support))
        words = encode(self.network.encoder, texts)
        tags = [io_tags(text.sentences, list(text.names), self.network.device) for text in texts]
        losses = map(
            self.network.proml.loss, words[::2], tags[::2], words[1::2], tags[1::2], strict=True
        )
        return {"contrastive": torch.stack(list(losses)).mean()}
