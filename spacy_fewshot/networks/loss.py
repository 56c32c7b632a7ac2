"""The one training loss, for `Pipe.update`, tuning on examples and pretraining."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ..data.types import Episode, Sentence
from . import proml
from .fitting import fit, hardest_spans
from .joint import SpanFeatures
from .network import Network
from .protonet import Mentions, as_sentences
from .recognizer import hard_loss, soft_loss
from .settings import LossWeights
from .spans import SpanGrid, span_losses

Terms = Iterator[tuple[str, Tensor]]
FIT_NEGATIVES = 80
FIT_STEPS = 12


def episode_losses(
    network: Network,
    episodes: Sequence[Episode],
    weights: LossWeights,
    teacher: Network | None = None,
) -> dict[str, Tensor]:
    """Each loss that has a weight, weighted and averaged over the episodes. Minimise their sum."""
    totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=network.device))
    for name, loss in _terms(network, episodes, weights, teacher):
        if weight := getattr(weights, name):
            totals[name] = totals[name] + weight * loss / len(episodes)
    return dict(totals)


def tagging_loss(features: SpanFeatures, prototypes: Tensor, labels: Sequence[str]) -> Tensor:
    """Cross-entropy over every span, scaled so that dense and sparse texts weigh about the same."""
    grid = features.grid
    losses = span_losses(features.logits(prototypes), grid.evidence(labels))
    return (losses * grid.valid).sum() / (len(grid.gold(labels)[0]) + 5)


def mentions(words: Tensor, grid: SpanGrid, labels: Sequence[str]) -> Mentions:
    w, i, label = grid.gold(labels)
    return Mentions(torch.stack([words[i], words[i + w]]), label)


def _terms(
    network: Network, episodes: Sequence[Episode], weights: LossWeights, teacher: Network | None
) -> Terms:
    typing = bool(weights.general or weights.specific or weights.bridge)
    if weights.names or weights.fitted:
        yield from _joint_terms(network, episodes, weights, teacher)
    else:
        if weights.hard or weights.soft:
            sentences = [s for episode in episodes for s in _boundary_part(episode, weights)]
            words = network.encoder(sentences)
            yield from _boundary_terms(network, words, sentences, teacher, len(episodes))
        for episode in episodes if typing else ():
            support, general = network.read_support(episode.support, list(episode.names.values()))
            query = network.encoder(episode.query)
            yield from _typing_terms(network, episode, support, query, general)
    for episode in episodes if weights.contrastive else ():
        yield "contrastive", _contrastive_loss(network, episode)


def _boundary_part(episode: Episode, weights: LossWeights) -> list[Sentence]:
    return [*episode.support, *(episode.query if weights.boundaries_on_query else ())]


def _boundary_terms(
    network: Network,
    words: Tensor,
    sentences: Sequence[Sentence],
    teacher: Network | None,
    episodes: int = 1,
) -> Terms:
    grid = network.grid(sentences)
    scores = network.recognizer(words, grid)
    yield "hard", episodes * hard_loss(scores, grid)
    if teacher is not None:
        with torch.no_grad():
            taught = teacher.recognizer(teacher.encoder(sentences), grid)
        yield "soft", episodes * soft_loss(scores, taught, grid)


def _typing_terms(
    network: Network, episode: Episode, support: Tensor, query: Tensor, general: Tensor | None
) -> Terms:
    labels = list(episode.names)
    shown = mentions(support, network.grid(episode.support), labels)
    asked = mentions(query, network.grid(episode.query), labels)
    yield from network.protonet.losses(shown, asked, general, len(labels)).items()


def _joint_terms(
    network: Network, episodes: Sequence[Episode], weights: LossWeights, teacher: Network | None
) -> Terms:
    """All span losses from one encoder pass over every sentence and name."""
    names = sorted({n for e in episodes for n in (*e.names.values(), *e.glossary.values())})
    texts = [*([*e.support, *e.query] for e in episodes), as_sentences(names)]
    encoded = network.encoder([sentence for text in texts for sentence in text])
    *parts, name_words = encoded.split([sum(map(len, text)) for text in texts])
    general = network.general_prototypes(names, name_words)
    bridged = network.protonet.bridge(general)
    row = {name: i for i, name in enumerate(names)}
    for episode, sentences, words in zip(episodes, texts, parts, strict=False):
        features = network.span_features(words, network.grid(sentences))
        rows = [row[name] for name in episode.names.values()]
        cut = sum(map(len, episode.support))
        if weights.hard or weights.soft:
            part = _boundary_part(episode, weights)
            yield from _boundary_terms(network, words[: sum(map(len, part))], part, teacher)
        if weights.names:
            glossary = episode.glossary or episode.names
            named = network.joint.from_name(bridged[[row[name] for name in glossary.values()]])
            yield "names", tagging_loss(features, named, list(glossary))
        if weights.fitted:
            yield "fitted", _fitted_loss(network, episode, features, bridged[rows])
        if weights.general or weights.specific or weights.bridge:
            yield from _typing_terms(network, episode, words[:cut], words[cut:], general[rows])


def _fitted_loss(
    network: Network, episode: Episode, features: SpanFeatures, names: Tensor
) -> Tensor:
    labels = list(episode.names)
    support, query = features.split(len(episode.support))
    w, i, label = support.grid.gold(labels)
    prototypes = network.joint.prototypes(names, support.vectors(w, i), label)
    if episode.support:
        sample = hardest_spans(support, prototypes, support.grid.evidence(labels), FIT_NEGATIVES)
        prototypes = fit(prototypes, sample, network.joint.log_reach.exp(), FIT_STEPS)
    return tagging_loss(query, prototypes, labels)


def _contrastive_loss(network: Network, episode: Episode) -> Tensor:
    labels, wanted = list(episode.names), {label: label for label in episode.names}
    support = [sentence.relabel(wanted) for sentence in episode.support]
    query = [sentence.relabel(wanted) for sentence in episode.query]
    return network.proml.loss(
        proml.encode_query(network.encoder, query, episode.names),
        proml.io_tags(query, labels, network.device),
        proml.encode_support(network.encoder, support, episode.names),
        proml.io_tags(support, labels, network.device),
    )
