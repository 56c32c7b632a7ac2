"""One file of pretraining data: drawing labels that belong together, and sentences for them.

A label can have levels, narrowest first, and a level can have synonyms:
`novelist > writer|author > person`. A task's labels are levels, and a mention takes its narrowest.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from ..data.types import Mention, Sentence, labels_of

LEVELS = " > "
SUPPORT_WORDS, QUERY_WORDS = 420, 260
MOST_SENTENCES = 32
LONGEST_SENTENCE = 150
LEAST_SENTENCES = 4
# The data has mostly full names, where letters and lists often have a first name or a surname.
PART_OF_NAME = 0.4


def take(sentences: Iterator[Sentence], words: int, most: int = MOST_SENTENCES) -> list[Sentence]:
    taken: dict[tuple[str, ...], Sentence] = {}
    for sentence in sentences:
        taken[sentence.words] = sentence
        words -= len(sentence)
        if words <= 0 or len(taken) == most:
            break
    return list(taken.values())


class Source:
    def __init__(self, sentences: Sequence[Sentence], broader: Mapping[str, str]) -> None:
        """`broader` gives levels to labels that the file has without."""
        self.sentences = [s for s in sentences if 0 < len(s) <= LONGEST_SENTENCE]
        self.levels = {x: broader.get(x, x).split(LEVELS) for x in labels_of(self.sentences)}
        self.holding: dict[str, list[Sentence]] = defaultdict(list)
        for sentence in self.sentences:
            for level in self.levels_in([sentence]):
                self.holding[level].append(sentence)
        usable = {x for x, found in self.holding.items() if len(found) >= LEAST_SENTENCES}
        self.labels = sorted(usable)
        # Rare labels are drawn more often than they occur: variety is what teaches new names.
        self._cumulative = list(accumulate(len(self.holding[x]) ** 0.55 for x in self.labels))
        self._parent = dict(pair for levels in self.levels.values() for pair in pairwise(levels))
        self._children: dict[str | None, list[str]] = defaultdict(list)
        for level in self.labels:
            self._children[self._parent.get(level)].append(level)

    def levels_in(self, sentences: Sequence[Sentence]) -> set[str]:
        return {level for s in sentences for m in s.mentions for level in self.levels[m.label]}

    def narrowest(self, label: str, among: Collection[str]) -> str | None:
        return next((level for level in self.levels[label] if level in among), None)

    def level_of(self, label: str, rng: random.Random) -> str:
        levels = self.levels[label]
        return levels[0] if rng.random() < 0.35 else rng.choice(levels)

    def any_label(self, rng: random.Random) -> str:
        return rng.choices(self.labels, cum_weights=self._cumulative)[0]

    def related(self, level: str, rng: random.Random) -> str:
        """A label that is found in the same sentences, or is of the same broader kind."""
        if rng.random() < 0.6:
            other = self.level_of(rng.choice(rng.choice(self.holding[level]).mentions).label, rng)
            if other != level and len(self.holding[other]) >= LEAST_SENTENCES:
                return other
        return rng.choice(self._children[self._parent.get(level)] or self.labels)

    def topic(self, count: int, rng: random.Random) -> list[str]:
        """Up to `count` labels, most of them related."""
        labels = [self.any_label(rng)]
        for _ in range(count - 1):
            close = rng.random() < 0.8
            labels.append(self.related(rng.choice(labels), rng) if close else self.any_label(rng))
        return list(dict.fromkeys(labels))

    def support(self, labels: Sequence[str], shots: int, rng: random.Random) -> list[Sentence]:
        def drawn() -> Iterator[Sentence]:
            shown: Counter[str] = Counter()
            for shot in range(shots):
                for label in labels:
                    if shown[label] <= shot:
                        yield (sentence := rng.choice(self.holding[label]))
                        shown.update(self.levels_in([sentence]))
            if rng.random() < 0.15:
                yield from rng.choices(self.sentences, k=2)

        return take(drawn(), SUPPORT_WORDS)

    def query(
        self, labels: Sequence[str], support: Sequence[Sentence], rng: random.Random
    ) -> list[Sentence]:
        """Sentences that hold a label, that hold only something like it, and any others."""
        seen, on_topic = {s.words for s in support}, 0.3 if len(labels) == 1 else 0.55

        def pool() -> Sequence[Sentence]:
            label, chance = rng.choice(labels), rng.random()
            if chance < on_topic:
                return self.holding[label]
            return self.holding[self.related(label, rng)] if chance < 0.8 else self.sentences

        drawn = (rng.choice(pool()) for _ in range(4 * MOST_SENTENCES))
        return take((s for s in drawn if s.words not in seen), QUERY_WORDS) or list(support)

    def mention_of(self, level: str, rng: random.Random) -> Sentence:
        """Some mention of this level, without its sentence."""
        sentence = rng.choice(self.holding[level])
        m = rng.choice([m for m in sentence.mentions if level in self.levels[m.label]])
        words = sentence.text(m)
        is_person = self.levels[m.label][-1].split("|")[0] == "person"
        if is_person and all(map(str.istitle, words)) and rng.random() < PART_OF_NAME:
            words = (rng.choice([x for x in (words[0], words[-1]) if x.isalpha()] or words),)
        return Sentence(words, (Mention(0, len(words), m.label),))

    def any_run(self, rng: random.Random, longest: int) -> tuple[str, ...]:
        """Some words in a row, with no mark at either end."""
        words = rng.choice(self.sentences).words
        edges = [i for i, word in enumerate(words) if word.isalpha()]
        if not edges:
            return ("x",)
        start = rng.choice(edges)
        return words[start : rng.choice([i for i in edges if start <= i < start + longest]) + 1]

    def any_word(self, rng: random.Random) -> str:
        """The longer of two, which is seldom a function word."""
        return max(self.any_run(rng, 1)[0], self.any_run(rng, 1)[0], key=len)
