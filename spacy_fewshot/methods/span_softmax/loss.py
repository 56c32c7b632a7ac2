"""The losses of a joint network, for all episodes of a batch in one pass."""

import numpy as np
from torch import Tensor

from ...networks.layers import placed
from ...networks.settings import LossWeights
from ...networks.spans import NEVER, SpanGrid, span_losses
from ..network import Network
from ..three_stage.protonet_head import Mentions
from ..three_stage.recognizer_head import hard_losses
from .batch import FILLER, QUERY, SUPPORT, EpisodeBatch
from .head import BOUNDARY_SCALE
from .regression import fit, hardest_spans

FIT_NEGATIVES = 80
FIT_STEPS = 20


def per_mention(losses: Tensor, evidence: Tensor, counted: Tensor, episodes: int) -> Tensor:
    """The `counted` spans' losses, scaled so that dense and sparse texts weigh alike."""
    total, mentions = (
        (values * counted).sum(0).view(episodes, -1).sum(1)
        for values in (losses, evidence[..., 0] == NEVER)
    )
    return (total / (mentions + 5)).mean()


def tagging_loss(logits: Tensor, evidence: Tensor, counted: Tensor, episodes: int = 1) -> Tensor:
    return per_mention(span_losses(logits, evidence), evidence, counted, episodes)


class BatchPass:
    """What a network makes of a batch. Labels are numbered through all its episodes."""

    def __init__(self, network: Network, batch: EpisodeBatch) -> None:
        self.network, self.batch = network, batch
        self.grid = SpanGrid(batch.lengths, batch.width, network.device)
        self.parts = self._tensor(batch.parts)
        self.episodes, self.labels = batch.wanted.rows.shape
        self.real_spans = self.grid.valid & (self.parts != FILLER)
        self.encoded, real = network.encoder.encode(batch.inputs), batch.parts != FILLER
        self.words = self.encoded[self._tensor(real.cumsum() - 1)]
        self.features = network.span_features(self.words, self.grid)
        self.general = network.protonet.general_prototypes(
            network.encoder, batch.names, self.encoded[real.sum() :]
        )
        self.bridged = network.protonet.bridge(self.general)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return placed(array, self.network.device)

    def _by_episode(self, prototypes: Tensor, rows: np.ndarray) -> Tensor:
        """[episodes, labels, span size]. A place without a label never wins a span."""
        never = prototypes.new_zeros(prototypes.shape[-1])
        never[-1:] = NEVER
        return prototypes.view(*rows.shape, -1).where(self._tensor(rows >= 0)[..., None], never)

    def _mentions(self, part: int) -> tuple[Tensor, Tensor, Tensor]:
        gold = self.batch.wanted.gold
        starts = gold.cells[:, 1]
        parts = self.batch.parts[starts]  # as one expression, this takes mypy minutes
        cells = gold.cells[parts == part]
        cells[:, 2] += cells[:, 1] // (self.grid.size // self.episodes) * self.labels
        return gold._replace(cells=cells).mentions(self.grid)

    def name_logits(self) -> Tensor:
        rows = self.batch.glossary.rows
        named = self.network.joint.from_name(self.bridged)[self._tensor(rows.ravel())]
        return self.features.logits(self._by_episode(named, rows))

    def names_loss(self) -> Tensor:
        evidence = self.batch.glossary.gold.evidence(self.grid)
        return tagging_loss(self.name_logits(), evidence, self.real_spans, self.episodes)

    def fitted_loss(self) -> Tensor:
        gold, rows = self.batch.wanted
        head, evidence = self.network.joint, gold.evidence(self.grid)
        w, i, label = self._mentions(SUPPORT)
        names = self.bridged[self._tensor(rows.ravel())]
        prototypes = head.prototypes(names, self.features.vectors(w, i), label)
        prototypes = self._by_episode(prototypes, rows)
        if SUPPORT in self.batch.parts:
            shown = self.grid.valid & (self.parts == SUPPORT)
            sample = hardest_spans(self.features, prototypes, evidence, shown, FIT_NEGATIVES)
            prototypes = fit(prototypes, sample, head.log_reach.exp(), FIT_STEPS)
        counted = self.grid.valid & (self.parts == QUERY)
        return tagging_loss(self.features.logits(prototypes), evidence, counted, self.episodes)

    def hard_loss(self, on_query: bool) -> Tensor:
        losses = hard_losses(self.features.boundary / BOUNDARY_SCALE, self.grid, self.batch.untyped)
        parts = self.batch.parts[self.grid.offsets[1:] - 1]
        counted = (self.batch.lengths > 0) & ((parts == SUPPORT) | on_query & (parts == QUERY))
        return losses[self._tensor(np.flatnonzero(counted))].sum() / max(counted.sum(), 1)

    def typing_losses(self) -> dict[str, Tensor]:
        shown, asked = (Mentions.at(self.words, *self._mentions(x)) for x in (SUPPORT, QUERY))
        rows = self.batch.wanted.rows.ravel()
        episode = np.where(rows < 0, -1, np.arange(len(rows)) // self.labels)
        general = self.general[self._tensor(rows)]
        return self.network.protonet.losses(shown, asked, general, self._tensor(episode))

    def losses(self, weights: LossWeights) -> dict[str, Tensor]:
        """Unweighted. Those that `weights` does not count may be left out."""
        losses = {}
        if weights.fitted:
            losses["fitted"] = self.fitted_loss()
        if weights.names:
            losses["names"] = self.names_loss()
        if weights.hard:
            losses["hard"] = self.hard_loss(weights.boundaries_on_query)
        return losses | (self.typing_losses() if weights.typing else {})
