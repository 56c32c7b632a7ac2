"""Choosing the passages most worth labelling next, for `suggest` and `teach`.

The network reads passages that share words with a label's examples, and others at random. Each span
that may be a mention there has a worth, greatest where we are unsure. A passage is picked for the
worth of the spans that resemble its own more than anything labelled or picked so far (greedy
facility location), and for its promise: the chance that it holds the label whose turn it is.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import cycle, islice, zip_longest
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..data.overlaps import first_come
from ..data.types import Sentence
from ..data.words import Words
from ..methods.network import for_inference
from ..methods.tuning import split_long
from ..networks.batching import word_vectors
from ..pipeline.annotations import Scored
from .guessing import Guesser
from .pool import Pool

FAINT = 0.01
# Bounds on the work of one ranking.
MOST_READ, MOST_TARGETS, MOST_LABELS, SUPPORT_WORDS = 4000, 1500, 16, 3000
# The promise of a passage that shares no word and has no guess, where each of those adds up to 1.
LEAST_PROMISE = 0.1
# Promise decides among passages that add nothing new: they keep this share of the best gain.
LEAST_GAIN = 0.05


class Reading(NamedTuple):
    """What the network made of a passage."""

    guesses: list[Scored]
    # The spans that may be mentions.
    labels: list[str]
    scores: list[float]
    vectors: Tensor


def _means(words: Tensor, spans: Sequence[Sequence]) -> Tensor:
    return torch.cat([words[:0], *(words[span[0] : span[1]].mean(0)[None] for span in spans)])


def by_turns(lists: Iterable[Iterable[int]]) -> Iterator[int]:
    return (i for row in zip_longest(*lists) for i in row if i is not None)


def first_words(sentences: Iterable[Sentence], words: int) -> list[Sentence]:
    """The first sentences, or parts of long ones, that have about so many words."""
    taken = []
    for part in (part for sentence in sentences for part in split_long([sentence])):
        if words <= 0:
            break
        taken.append(part)
        words -= len(part)
    return taken


def rarest_first(labels: Iterable[str], support: Sequence[Sentence]) -> list[str]:
    mentions = Counter(
        m.label for sentence in support if sentence.coverage for m in sentence.mentions
    )
    return sorted(labels, key=lambda label: mentions[label])[:MOST_LABELS]


class Chooser:
    """For one thread. `support` is what has been labelled, latest last."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.readings: dict[int, Reading] = {}
        self._support_vectors: dict[Sentence, Tensor] = {}
        self._word_sum: Tensor | int = 0
        self._word_count = 0

    def likeness(
        self, names: Mapping[str, str], support: Sequence[Sentence]
    ) -> dict[str, np.ndarray]:
        labels = rarest_first(names, support)
        return {label: self.pool.likeness(label, names[label], support) for label in labels}

    def unread(self, likeness: Mapping[str, np.ndarray], closed: Collection[int]) -> Iterator[int]:
        """Passages to read next: by turns, one like a label's examples and one at random."""
        count = min(len(self.pool), 2 * MOST_READ + len(closed))
        alike = by_turns(np.argsort(-x, kind="stable")[:count].tolist() for x in likeness.values())
        seen = {*closed, *self.readings}
        for i in by_turns([islice(alike, count), range(count)]):
            if i not in seen:
                seen.add(i)
                yield i

    def _vectors(self, guesser: Guesser, sentences: Sequence[Sentence]) -> list[Tensor]:
        """From the untuned encoder, so that they stay comparable however long a session is."""
        vectors = word_vectors(for_inference(guesser.state.base, {}).encoder, sentences)
        self._word_sum += sum(words.sum(0) for words in vectors)
        self._word_count += sum(map(len, vectors))
        return vectors

    @torch.inference_mode()
    def read(self, guesser: Guesser, ids: Iterable[int], most_words: int) -> list[int]:
        """Reads passages, anew or again, until it has read `most_words`. Returns them."""
        chosen: dict[int, Words] = {}
        size = 0
        for i in islice((i for i in ids if i not in chosen), MOST_READ):
            chosen[i] = guesser.words(self.pool.passages[i].text)
            if (size := size + len(chosen[i].sentence)) >= most_words:
                break
        found = guesser.spans([words.sentence for words in chosen.values()], FAINT)
        holding = [w.sentence for w, spans in zip(chosen.values(), found, strict=True) if spans]
        vectors = iter(self._vectors(guesser, holding))
        labels, nothing = guesser.state.labels, torch.zeros(0, guesser.state.base.encoder.size)
        for (i, words), spans in zip(chosen.items(), found, strict=True):
            apart = list(first_come(spans, len(words.sentence)))
            self.readings.pop(i, None)
            self.readings[i] = Reading(
                guesser.entities(words, spans),
                [labels[span.label] for span in apart],
                [span.score for span in apart],
                _means(next(vectors), apart) if spans else nothing,
            )
        for i in list(self.readings)[:-MOST_READ]:
            del self.readings[i]
        return list(chosen)

    def _labelled(self, guesser: Guesser, support: Sequence[Sentence]) -> list[Tensor]:
        """The vectors of the latest examples' words and mentions."""
        latest = first_words((s for s in reversed(support) if s.coverage), SUPPORT_WORDS)
        known = self._support_vectors
        new = [sentence for sentence in latest if sentence not in known]
        for sentence, words in zip(new, self._vectors(guesser, new), strict=True):
            known[sentence] = torch.cat([words, _means(words, sentence.mentions)])
        self._support_vectors = {sentence: known[sentence] for sentence in latest}
        return list(self._support_vectors.values())

    def _promise(self, label: str, likeness: np.ndarray, ids: Sequence[int]) -> Tensor:
        best = [
            max((s for x, s in zip(r.labels, r.scores, strict=True) if x == label), default=0.0)
            for r in map(self.readings.__getitem__, ids)
        ]
        guessed = (2 * torch.tensor(best)).clamp(max=1)
        return (LEAST_PROMISE + guessed + torch.as_tensor(likeness[ids])) ** 2

    @torch.inference_mode()
    def rank(
        self,
        guesser: Guesser,
        support: Sequence[Sentence],
        likeness: Mapping[str, np.ndarray],
        closed: Collection[int],
        count: int,
        shown: Collection[int] = (),
        turn: int = 0,
    ) -> list[int]:
        """The best of the passages read, best first. The labels of `likeness` take turns.

        Closed passages that were just `shown` count as picked, though they have no answer.
        """
        if not (ids := [i for i in self.readings if i not in closed or i in shown]):
            return []
        labelled = self._labelled(guesser, support)
        readings = [self.readings[i] for i in ids]
        owners = torch.tensor([row for row, r in enumerate(readings) for _ in r.scores]).long()
        scores = torch.tensor([score for r in readings for score in r.scores])
        wanted = torch.tensor([x in likeness for r in readings for x in r.labels]).bool()
        worth = scores.sqrt() * (1.1 - scores) * wanted
        kept = worth.topk(min(int(wanted.sum()), MOST_TARGETS)).indices
        centre = self._word_sum / max(self._word_count, 1)
        targets = normalize(torch.cat([r.vectors for r in readings])[kept] - centre)

        # [passages, targets]: how like each target the passage's nearest span is.
        rows = owners[kept, None].expand(-1, len(kept))
        reach = torch.zeros(len(ids), len(kept)).scatter_reduce(
            0, rows, targets @ targets.T, "amax"
        )
        known = normalize(torch.cat([targets[:0], *labelled]) - centre)
        picked = [row for row, i in enumerate(ids) if i in shown]
        covered = torch.cat([known @ targets.T, reach[picked], torch.zeros(1, len(kept))]).amax(0)

        promises = [self._promise(label, shared, ids) for label, shared in likeness.items()]
        chosen: list[int] = []
        for promise in islice(cycle(promises), turn, turn + min(count, len(ids) - len(picked))):
            gains = (reach - covered).clamp_(min=0) @ worth[kept]
            gains = (gains + LEAST_GAIN * gains.max() + 1e-6) * promise
            gains[picked + chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = torch.maximum(covered, reach[chosen[-1]])
        return [ids[row] for row in chosen]
