"""N-way K-to-2K-shot sampling, as Few-NERD defines it (Ding et al. 2021)."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..errors import FewshotError
from .labels import plain_words
from .types import Episode, Sentence, labels_of

ATTEMPTS = 200


class EpisodeSampler:
    def __init__(
        self,
        sentences: Sequence[Sentence],
        ways: int,
        shots: int,
        names: Mapping[str, str] | None = None,
    ) -> None:
        self.ways, self.shots, self.names = ways, shots, names or {}
        self._by_labels: dict[frozenset[str], list[Sentence]] = defaultdict(list)
        counts: Counter[str] = Counter()
        for sentence in dict.fromkeys(sentences):
            self._by_labels[frozenset(labels_of([sentence]))].append(sentence)
            counts.update(m.label for m in sentence.mentions)
        self.labels = sorted(label for label, count in counts.items() if count >= 2 * shots)
        if ways < 1 or shots < 1 or len(self.labels) < ways:
            raise FewshotError(
                f"{ways}-way {shots}-shot episodes need {ways} labels with {2 * shots} mentions "
                f"each, and the data has {len(self.labels)}. Lower the ways or the shots."
            )

    def episode(self, rng: random.Random) -> Episode:
        for _ in range(ATTEMPTS):
            labels = frozenset(rng.sample(self.labels, self.ways))
            groups = (group for held, group in self._by_labels.items() if held and held <= labels)
            pool = [sentence for group in groups for sentence in group]
            support = draw(_shuffled(pool, rng), labels, self.shots)
            taken = set(map(id, support))
            query = draw(
                (s for s in _shuffled(pool, rng) if id(s) not in taken), labels, self.shots
            )
            if support and query:
                names = {x: self.names.get(x) or plain_words(x) for x in sorted(labels)}
                return Episode(support, query, names)
        raise FewshotError(
            f"No {self.ways}-way {self.shots}-shot episode was found in {ATTEMPTS} draws: too few "
            "sentences hold only the drawn labels. Raise the ways or lower the shots."
        )


def _shuffled(pool: list[Sentence], rng: random.Random) -> Iterator[Sentence]:
    """Shuffles in place, and only as far as it is read."""
    for i in range(len(pool)):
        j = rng.randrange(i, len(pool))
        pool[i], pool[j] = pool[j], pool[i]
        yield pool[i]


def draw(pool: Iterable[Sentence], labels: Collection[str], shots: int) -> list[Sentence]:
    """Sentences, in the pool's order, that give each label K to 2K mentions; or none."""
    counts: Counter[str] = Counter()
    chosen = []
    for sentence in pool:
        added = Counter(m.label for m in sentence.mentions)
        helps = any(counts[label] < shots for label in added)
        if helps and all(counts[label] + n <= 2 * shots for label, n in added.items()):
            chosen.append(sentence)
            counts += added
            if all(counts[label] >= shots for label in labels):
                return chosen
    return []


def select_labels(
    sentences: Sequence[Sentence], labels: Collection[str], *, keep: bool
) -> list[Sentence]:
    """Tag-set extension: train with a group of labels unmarked, and test with only that group."""
    kept = {label: label for label in labels_of(sentences) if (label in labels) == keep}
    return [sentence.relabel(kept) for sentence in sentences]


def support_set(sentences: Sequence[Sentence], shots: int, rng: random.Random) -> list[Sentence]:
    """A K-to-2K-shot support set of all the labels, for low-resource evaluation."""
    labels = labels_of(sentences)
    for _ in range(ATTEMPTS):
        if chosen := draw(rng.sample(sentences, len(sentences)), labels, shots):
            return chosen
    raise FewshotError(f"No set of sentences gives every label {shots} to {2 * shots} mentions.")
