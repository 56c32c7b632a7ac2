"""The passages to choose from, and finding those that share words with a label's examples."""

import math
import random
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ..data.types import Sentence
from ..errors import FewshotError
from .passages import Passage

# Of more passages than this, a random sample is kept, so that time and memory are bounded.
MOST_PASSAGES = 250_000
# A word's first five letters stand for all its forms. Chinese and Japanese go by character.
DENSE = "\u3040-\u30ff\u3400-\u9fff"
STEM = re.compile(rf"([^\W{DENSE}]{{1,5}}|[{DENSE}])[^\W{DENSE}]*")
CONTEXT_WORDS = 10
# A label's name counts as this many of its examples.
NAME_WEIGHT = 2
LATEST_MENTIONS, QUERY_STEMS = 50, 40
# Among fewer passages than this even "a" can be rare, so shared words count for less.
TELLING_PASSAGES = 100


def _stems(text: str) -> set[str]:
    return {stem.removesuffix("s") for stem in STEM.findall(text.lower())}


def folded(text: str) -> str:
    """One spelling for a text, whatever its case and line breaks."""
    return " ".join(text.casefold().split())


class Pool:
    """Distinct passages in a random order. A passage is known by its index."""

    def __init__(self, passages: Iterable[Passage], seed: int = 0) -> None:
        sample: list[Passage] = []
        rng, self.total = random.Random(seed), 0
        for self.total, passage in enumerate(passages, 1):
            if len(sample) < MOST_PASSAGES:
                sample.append(passage)
            elif (slot := rng.randrange(self.total)) < MOST_PASSAGES:
                sample[slot] = passage
        if not sample:
            raise FewshotError("The input holds no text.")
        # A line break is a space in inline marks, so spacing does not make a passage new.
        distinct = {" ".join(passage.text.split()): passage for passage in reversed(sample)}
        keys = rng.sample(list(distinct), len(distinct))
        self.passages = [distinct[key] for key in keys]
        self._ids = {key: i for i, key in enumerate(keys)}
        postings: dict[str, array] = defaultdict(lambda: array("i"))
        for i, passage in enumerate(self.passages):
            for stem in _stems(passage.text):
                postings[stem].append(i)
        self._postings = dict(postings)

    def __len__(self) -> int:
        return len(self.passages)

    def ids(self, texts: Iterable[str]) -> set[int]:
        """Those of `texts` that are passages."""
        found = (self._ids.get(" ".join(text.split())) for text in texts)
        return {i for i in found if i is not None}

    @cached_property
    def _folded(self) -> list[str]:
        return [key.casefold() for key in self._ids]

    def search(self, query: str) -> list[int]:
        query = folded(query)
        return [i for i, text in enumerate(self._folded) if query in text]

    def likeness(self, label: str, name: str, support: Sequence[Sentence]) -> np.ndarray:
        """For each passage, from 0 to 1: its share of the rare words in the label's name and around
        its mentions. This finds a rare label in more text than the network has time to read."""
        mentions = [(s, m) for s in support for m in s.mentions if m.label == label]
        counts = Counter(dict.fromkeys(_stems(name), NAME_WEIGHT))
        for sentence, (start, end, _) in mentions[-LATEST_MENTIONS:]:
            around = sentence.words[max(start - CONTEXT_WORDS, 0) : end + CONTEXT_WORDS]
            counts.update(_stems(" ".join(around)))
        weights = {
            stem: count * math.log((1 + len(self)) / len(self._postings[stem]))
            for stem, count in sorted(counts.items())
            if stem in self._postings
        }
        scores = np.zeros(len(self), dtype=np.float32)
        for stem in sorted(weights, key=weights.__getitem__, reverse=True)[:QUERY_STEMS]:
            scores[np.frombuffer(self._postings[stem], dtype=np.intc)] += weights[stem]
        return scores / (scores.max() or 1) * min(len(self) / TELLING_PASSAGES, 1)
