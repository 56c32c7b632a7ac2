"""Finding and typing spans with the joint head: the product's default."""

from collections.abc import Sequence

import torch

from ..data.types import Sentence
from ..networks.fitting import fit, hardest_spans
from ..networks.network import Network
from ..networks.spans import widest, with_outside
from .base import Found, State, Task, by_sentence


def adapt(network: Network, task: Task) -> State:
    state = State(network, task.names)
    network, labels = state.network, list(task.names)
    state.tensors["width"] = torch.tensor(widest(task.support, network.settings.max_width))
    names = network.protonet.bridge(network.general_prototypes(list(task.names.values())))
    prototypes = network.joint.from_name(names)
    if task.support:
        features = network.span_features(network.encoder(task.support), network.grid(task.support))
        w, i, label = features.grid.gold(labels)
        prototypes = network.joint.prototypes(names, features.vectors(w, i), label)
        sample = hardest_spans(features, prototypes, features.grid.evidence(labels), 2000)
        prototypes = fit(prototypes, sample, network.joint.log_reach.exp(), 50)
    state.tensors["prototypes"] = prototypes
    return state


def find(state: State, sentences: Sequence[Sentence], least: float) -> list[list[Found]]:
    network = state.network
    grid = network.grid(sentences, int(state.tensors["width"]))
    features = network.span_features(network.encoder(sentences), grid)
    p = with_outside(features.logits(state.tensors["prototypes"])).softmax(-1)[..., 1:]
    w, i, label = torch.nonzero((p >= least) & grid.valid[..., None], as_tuple=True)
    return by_sentence(grid, w, i, label, p[w, i, label])
