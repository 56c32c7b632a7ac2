"""Typing candidate spans as the paper does: by the nearest specific prototype within a radius."""

from collections.abc import Sequence

import torch

from ..data.types import Sentence
from ..errors import FewshotError
from ..networks.loss import mentions
from ..networks.network import Network
from .base import Candidates, Found, State, Task


def adapt(network: Network, task: Task) -> State:
    state = State(network, task.names)
    network, labels = state.network, list(task.names)
    words, general = network.read_support(task.support, list(task.names.values()))
    shown = mentions(network, words, task.support, labels)
    if general is None and len(shown.labels.unique()) < len(labels):
        raise FewshotError("This checkpoint reads no label names, so each label needs an example.")
    state.tensors["prototypes"] = network.protonet.prototypes(shown, general, len(labels))
    return state


def span_edges(
    network: Network, sentences: Sequence[Sentence], candidates: Candidates
) -> torch.Tensor:
    """[2, candidates, size]: the vectors of each candidate's first and last word."""
    offsets = network.grid(sentences).offsets.tolist()
    edges = [
        (offset + start, offset + end - 1)
        for offset, spans in zip(offsets, candidates, strict=False)
        for start, end in spans
    ]
    index = torch.tensor(edges, dtype=torch.long, device=network.device).view(-1, 2).T
    return network.encoder(sentences)[index]


def label_scores(
    state: State, sentences: Sequence[Sentence], candidates: Candidates
) -> torch.Tensor:
    """[candidates, labels]: a softmax of distances, and zero for a span that is near no label."""
    network = state.network
    edges = span_edges(network, sentences, candidates)
    distances = network.protonet.distances(edges, state.tensors["prototypes"])
    return (-distances).softmax(1) * (distances.amin(1, keepdim=True) <= network.settings.radius)


def classify(
    state: State, sentences: Sequence[Sentence], candidates: Candidates
) -> list[list[Found]]:
    scores, labels = label_scores(state, sentences, candidates).max(1)
    typed = zip(labels.tolist(), scores.tolist(), strict=True)
    found = ([Found(*span, *next(typed)) for span in spans] for spans in candidates)
    return [[span for span in spans if span.score > 0] for spans in found]
