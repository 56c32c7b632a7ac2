"""Each label's prototype, from its name and the support set, with the encoder frozen."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from ...data.types import Sentence, labels_of
from ...networks.batching import batches
from ...networks.spans import widest
from ...networks.targets import Targets
from ..network import Network
from ..tuning import split_long
from .head import SpanFeatures
from .regression import SpanSample, fit, hardest_spans

# The fit reads this many words and terms, and beyond that only each label's first example.
FIT_WORDS = 8000
FIT_TERMS = 100
FIT_STEPS = 60
# The most logits that are held at once, and that the spans without a mention bring to the fit.
GRID_LOGITS, NEGATIVE_LOGITS = 8_000_000, 2_000_000


def fit_sample(support: Sequence[Sentence], rng: random.Random) -> list[Sentence]:
    """The whole of a small support set. Of a large one, about as much of each label."""
    seen: Counter[tuple[bool, str]] = Counter()
    ranked = []
    passages = split_long(support)
    for passage in rng.sample(passages, len(passages)):
        keys = [(not passage.coverage, label) for label in labels_of([passage]) or [""]]
        rank = min(seen[key] for key in keys)
        seen.update(keys)
        if passage.coverage or rank < FIT_TERMS:
            ranked.append((rank, passage))
    sample, words = [], 0
    for rank, passage in sorted(ranked, key=lambda pair: pair[0]):
        if (words := words + len(passage)) > FIT_WORDS and rank:
            break
        sample.append(passage)
    return sample


class EncodedSupport:
    """Some of a support set as one network reads it, in batches of bounded size."""

    def __init__(
        self, network: Network, sample: Sequence[Sentence], names: Mapping[str, str]
    ) -> None:
        self.network, self.names = network, names
        self.width = widest(sample, network.settings.max_width)
        self.size = sum(map(len, sample))
        most = GRID_LOGITS // (self.width * max(len(names), 64))
        parts = ([sample[i] for i in batch] for batch in batches(sample, network.device, most))
        self.parts = [(x, network.encoder(x), Targets.of(x, list(names))) for x in parts]

    def _features(self) -> Iterator[tuple[SpanFeatures, Targets]]:
        for sentences, words, targets in self.parts:
            grid = self.network.grid(sentences, self.width)
            yield self.network.span_features(words, grid), targets

    def first_prototypes(self) -> Tensor:
        """[labels, span size]: a blend of each name with the mean of its mentions."""
        network, head = self.network, self.network.joint
        general = network.protonet.general_prototypes(network.encoder, list(self.names.values()))
        names = network.protonet.bridge(general)
        if not self.parts:
            return head.from_name(names)
        vectors, labels = [], []
        for features, targets in self._features():
            w, i, label = targets.mentions(features.grid)
            vectors.append(features.vectors(w, i))
            labels.append(label)
        return head.prototypes(names, torch.cat(vectors), torch.cat(labels))

    def spans(self, prototypes: Tensor) -> SpanSample:
        """Every mention, and the other spans that `prototypes` get most wrong."""
        negatives = min(1000 + 2 * min(self.size, FIT_WORDS), NEGATIVE_LOGITS // len(self.names))
        samples = []
        for features, targets in self._features():
            grid, count = features.grid, 1 + negatives * features.grid.size // self.size
            evidence = targets.evidence(grid)
            samples.append(hardest_spans(features, prototypes, evidence, grid.valid, count))
        return SpanSample(*map(torch.cat, zip(*samples, strict=True)))

    def fitted(self, start: Tensor, reach: float) -> tuple[Tensor, float]:
        """The fitted prototypes, and the misfit: the loss of `start` for each mention."""
        if not self.parts:
            return start, 0.0
        spans = self.spans(start)
        prototypes = fit(start, spans, reach * self.network.joint.log_reach.exp(), FIT_STEPS)
        return prototypes, spans.loss(start)
