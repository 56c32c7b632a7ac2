"""One few-shot task on dev data, run once and kept so that any calibration can be scored on it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
import torch

from ..data.datasets import Dataset, only_labels
from ..data.labels import plain_words
from ..data.records import Mark, Record
from ..data.types import Sentence
from ..data.words import split_at_marks, split_text
from ..methods.base import Prediction, Task, without_overlaps
from ..methods.network import Network
from ..methods.span_softmax.calibration import length_effect
from ..methods.span_softmax.method import SpanSoftmax
from ..networks.batching import batches

# No calibration lifts a span with a lower logit over the threshold.
LEAST_LOGIT = -7.0
LENGTH_BONUSES = (0.0, 0.4, 0.8, 1.2)
_dataset = cache(Dataset)


def as_sentence(record: Record, coverage: float = 1.0) -> Sentence:
    words = split_at_marks(record.text, record.marks)
    return replace(words.marked(record.marks), coverage=coverage)


class Outcome(NamedTuple):
    """For each length bonus, the spans that win their overlaps at any threshold."""

    logits: list[np.ndarray]  # [spans, labels]
    right: list[np.ndarray]  # [spans]
    # The number of each span's text, from 1, if the text has no mention. Otherwise 0.
    empty_text: list[np.ndarray]
    empty_texts: int
    gold: int
    facts: list[float]
    is_tuned: bool

    def to_bytes(self) -> bytes:
        arrays = (*self.logits, *self.right, *self.empty_text, *self[3:])
        return safetensors.numpy.save({f"{i:02}": np.array(x) for i, x in enumerate(arrays)})

    @classmethod
    def from_bytes(cls, data: bytes) -> Outcome:
        *arrays, empty, gold, facts, is_tuned = (
            x for _, x in sorted(safetensors.numpy.load(data).items())
        )
        count = len(LENGTH_BONUSES)
        logits, right, texts = (arrays[i : i + count] for i in range(0, len(arrays), count))
        return cls(logits, right, texts, int(empty), int(gold), facts.tolist(), bool(is_tuned))


@dataclass(frozen=True)
class Trial:
    folder: Path
    # A number of shots, "untuned" (five), "terms" (five per label) or "one-label" (five positives).
    kind: str
    draw: int = 0
    limit: int | None = None

    def task(self) -> tuple[Task, list[Record]]:
        data = _dataset(self.folder, "dev", self.limit)
        names = {label: plain_words(words) for label, words in data.names.items()}
        if self.kind == "terms":
            terms = ((label, x) for label, words in data.terms(5).items() for x in words)
            support = [as_sentence(Record(x, (Mark(0, len(x), y),)), 0) for y, x in terms]
        elif self.kind == "one-label":
            labels = data.single_labels()
            label = labels[self.draw % len(labels)]
            support = [*map(as_sentence, data.five_positives(label, 1 + self.draw))]
            names = {label: names[label]}
        else:
            shots = 5 if self.kind == "untuned" else int(self.kind)
            support = [*map(as_sentence, data.supports(shots)[self.draw])]
        return Task(support, names, 0 if self.kind == "untuned" else None), only_labels(
            data.scored, names
        )

    @torch.no_grad()
    def run(self, network: Network) -> Outcome:
        return outcome(network, *self.task())


def outcome(network: Network, task: Task, scored: Sequence[Record]) -> Outcome:
    state, facts = SpanSoftmax(network).fit_with_facts(task)
    raw = replace(state, scale=1.0, bias=0.0, length_bonus=0.0).sharing_network(state)
    labels = state.labels
    texts = [(words, x.marks) for x in scored if (words := split_text(x.text)).starts]
    parts: list[list[tuple[np.ndarray, ...]]] = [[] for _ in LENGTH_BONUSES]
    for batch in batches([words.sentence for words, _ in texts], network.device):
        sentences = [texts[j][0].sentence for j in batch]
        grid, logits = raw.logits(sentences)
        whole = Sentence((), gaps=b"".join(sentence.gaps for sentence in sentences))
        gold = {
            (offset + first, offset + last, label)
            for (words, marks), offset in zip((texts[j] for j in batch), grid.offsets, strict=False)
            for start, end, label in marks
            for first, last in [words.covering(start, end)]
            if first < last and words.characters(first, last) == (start, end)
        }
        empty_text = np.repeat([0 if texts[j][1] else j + 1 for j in batch], grid.lengths)
        w, i = torch.nonzero((logits.amax(-1) > LEAST_LOGIT) & grid.valid, as_tuple=True)
        extents = torch.stack([i, i + w + 1], 1).tolist()
        allowed = [(n, a, b) for n, (a, b) in enumerate(extents) if whole.is_one_paragraph(a, b)]
        for bonus, found in zip(LENGTH_BONUSES, parts, strict=True):
            rows = (logits[w, i] + bonus * length_effect(w + 1.0)[:, None]).cpu().numpy()
            best = rows.max(1).tolist()
            kept = without_overlaps(Prediction(a, b, n, best[n]) for n, a, b in allowed)
            right = [(a, b, labels[rows[row].argmax()]) in gold for a, b, row, _ in kept]
            places, starts = [span.label for span in kept], [span.start for span in kept]
            found.append((rows[places], np.array(right, bool), empty_text[starts]))

    def joined(field: int) -> list[np.ndarray]:
        return [np.concatenate([batch[field] for batch in found]) for found in parts]

    return Outcome(
        joined(0),
        joined(1),
        joined(2),
        sum(not marks for _, marks in texts),
        sum(len(record.marks) for record in scored),
        facts,
        bool(state.tuned),
    )


def trials_of(datasets: Sequence[Dataset], draws: int) -> Iterator[Trial]:
    """Sentence datasets, which have support sets of several sizes, give every kind of task."""
    for data in datasets:
        counts = {"5": min(draws, len(data.supports(5)))}
        if data.supports(1):
            counts |= {"0": 1, "1": 1, "untuned": 1, "terms": 1, "one-label": 3}
            # Without a large support set, nothing checks how the bias falls as examples are added.
            counts["20"] = min(1, len(data.supports(20)))
        for kind, count in counts.items():
            yield from (Trial(data.folder, kind, draw, data.limit) for draw in range(count))
