"""The one training loss, for `Pipe.update`, tuning on examples and pretraining."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ..data.types import Episode, Sentence
from . import proml
from .batch import lay_out
from .gold import Gold
from .joint_loss import JointPass
from .network import Network
from .protonet import Mentions
from .recognizer import hard_losses, soft_losses
from .settings import LossWeights

Losses = dict[str, Tensor]


def episode_losses(
    network: Network,
    episodes: Sequence[Episode],
    weights: LossWeights,
    teacher: Network | None = None,
) -> Losses:
    """Each loss that has a weight, weighted and averaged over the episodes. Minimise their sum."""
    losses: Losses = {}
    if weights.names or weights.fitted:
        losses = JointPass(network, lay_out(episodes, network.encoder.reader)).losses(weights)
    elif weights.typing:
        each = [_typing_losses(network, episode) for episode in episodes]
        losses = {name: torch.stack([one[name] for one in each]).mean() for name in each[0]}
    if weights.soft or (weights.hard and "hard" not in losses):
        parts = ([*e.support, *(e.query if weights.boundaries_on_query else ())] for e in episodes)
        losses |= _boundary_losses(network, [s for part in parts for s in part], teacher)
    if weights.contrastive:
        losses["contrastive"] = _contrastive_loss(network, episodes)
    return weighted(losses, weights)


def weighted(losses: Losses, weights: LossWeights) -> Losses:
    return {name: weight * x for name, x in losses.items() if (weight := getattr(weights, name))}


def mentions(
    network: Network, words: Tensor, sentences: Sequence[Sentence], labels: Sequence[str]
) -> Mentions:
    return Mentions.at(words, *Gold.of(sentences, labels).mentions(network.grid(sentences)))


def _boundary_losses(
    network: Network, sentences: Sequence[Sentence], teacher: Network | None
) -> Losses:
    grid = network.grid(sentences)
    scores = network.recognizer(network.encoder(sentences), grid)
    losses = {"hard": hard_losses(scores, grid, Gold.of(sentences)).mean()}
    if teacher is not None:
        with torch.no_grad():
            taught = teacher.recognizer(teacher.encoder(sentences), grid)
        losses["soft"] = soft_losses(scores, taught, grid).mean()
    return losses


def _typing_losses(network: Network, episode: Episode) -> Losses:
    labels = list(episode.names)
    support, general = network.read_support(episode.support, list(episode.names.values()))
    shown = mentions(network, support, episode.support, labels)
    asked = mentions(network, network.encoder(episode.query), episode.query, labels)
    return network.protonet.losses(shown, asked, general, shown.labels.new_zeros(len(labels)))


def _contrastive_loss(network: Network, episodes: Sequence[Episode]) -> Tensor:
    texts = []
    for episode in episodes:
        wanted = {label: label for label in episode.names}
        for part, is_support in ((episode.query, False), (episode.support, True)):
            texts.append(proml.Text([s.relabel(wanted) for s in part], episode.names, is_support))
    words = proml.encode(network.encoder, texts)
    tags = [proml.io_tags(text.sentences, list(text.names), network.device) for text in texts]
    losses = map(network.proml.loss, words[::2], tags[::2], words[1::2], tags[1::2])
    return torch.stack(list(losses)).mean()
