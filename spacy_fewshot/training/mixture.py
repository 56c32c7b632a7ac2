"""Pretraining episodes that look like use: few examples, and text that may hold nothing."""

import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from ..data.corpus import read_sentences
from ..data.types import Episode, Mention, Sentence, labels_of
from ..errors import FewshotError

SUPPORT_WORDS, QUERY_WORDS = 170, 210
MOST_SENTENCES = 16
LONGEST_SENTENCE = 80
DISTRACTORS = 12
OPAQUE_NAMES = ("t {}", "label {}", "l {}", "type {}", "class {}", "e {}", "tag {}", "x {}", "{}")


def _recase(sentences: Sequence[Sentence], case: Callable[[str], str]) -> list[Sentence]:
    return [replace(s, words=tuple(map(case, s.words))) for s in sentences]


def _take(sentences: Iterator[Sentence], words: int) -> list[Sentence]:
    taken: dict[tuple[str, ...], Sentence] = {}
    for sentence in sentences:
        taken[sentence.words] = sentence
        words -= len(sentence)
        if words <= 0 or len(taken) == MOST_SENTENCES:
            break
    return list(taken.values())


class Source:
    """One file. A label means something only within its file, so an episode never leaves it."""

    def __init__(self, sentences: Sequence[Sentence], kinds: Mapping[str, str]) -> None:
        self.sentences = [s for s in sentences if 0 < len(s) <= LONGEST_SENTENCE]
        self.holding: dict[str, list[Sentence]] = defaultdict(list)
        for sentence in self.sentences:
            for label in labels_of([sentence]):
                self.holding[label].append(sentence)
        self.labels = sorted(label for label, found in self.holding.items() if len(found) >= 3)
        # Rare labels are drawn more often than they occur: variety is what teaches new names.
        self.cumulative = list(accumulate(len(self.holding[x]) ** 0.6 for x in self.labels))
        self.kind = {
            label: kind
            for label in self.holding
            if (kind := kinds.get(label) or kinds.get(label.split()[-1]))
        }

    def _draw_labels(self, rng: random.Random, count: int) -> list[str]:
        return list(dict.fromkeys(rng.choices(self.labels, cum_weights=self.cumulative, k=count)))

    def _draw_sentences(self, rng: random.Random, anchors: list[str]) -> tuple[list, list]:
        shots = rng.choice((1, 2, 3, 5, 5))
        drawn = (rng.choice(self.holding[label]) for _ in range(shots) for label in anchors)
        support = _take(drawn, SUPPORT_WORDS)
        seen = {sentence.words for sentence in support}
        on_topic = 0.35 if len(anchors) == 1 else 0.65
        pools = (
            self.holding[rng.choice(anchors)] if rng.random() < on_topic else self.sentences
            for _ in range(4 * MOST_SENTENCES)
        )
        fresh = (s for s in map(rng.choice, pools) if s.words not in seen)
        return support, _take(fresh, QUERY_WORDS) or support

    def episode(self, rng: random.Random) -> Episode:
        anchors = self._draw_labels(rng, rng.choice((1, 1, 2, 2, 3, 4, 6)))
        support, query = self._draw_sentences(rng, anchors)
        present = labels_of([*support, *query])

        # Some labels give way to their broader kind: an actor becomes a person.
        merged = {kind: rng.choice((0, 0, 0, 0.6, 1)) for kind in sorted(set(self.kind.values()))}
        rename = {label: label for label in [*present, *anchors]}
        for label in rename:
            if rng.random() < merged.get(self.kind.get(label, ""), 0):
                rename[label] = self.kind[label]

        # Labels that are not wanted become negatives, unless their broader kind is wanted.
        wanted = {rename[label] for label in anchors}
        if rng.random() < 0.6:
            wanted |= {rename[label] for label in labels_of(support) if rng.random() < 0.9}
        if rng.random() < 0.15:
            wanted |= {rename[label] for label in present if rng.random() < 0.3}
        for label, new in rename.items():
            if new not in wanted and self.kind.get(label) in wanted:
                rename[label] = self.kind[label]
        support, query = ([s.relabel(rename) for s in part] for part in (support, query))

        # The loss on names alone gets its own label set, with labels that do not occur.
        keep = rng.choice((1, 1, 0.5))
        listed = {label for label in sorted(set(rename.values())) if rng.random() < keep}
        listed |= {label for label in self._draw_labels(rng, DISTRACTORS) if label not in rename}
        for label, new in rename.items():
            if self.kind.get(label) in listed:
                listed.add(new)
        glossary = {label: _reword(rng, label) for label in sorted(listed or wanted)}
        names = {label: glossary.get(label, label) for label in sorted(wanted)}
        if rng.random() < 0.25:
            pattern = rng.choice(OPAQUE_NAMES)
            shown = set(labels_of(support))
            names |= {label: pattern.format(rng.randrange(20)) for label in names if label in shown}

        if rng.random() < 0.06:
            support = _terms(support, wanted)
        case = rng.random()
        if case < 0.14:
            query = _recase(query, str.lower if case < 0.125 else str.upper)
            support = _recase(support, str.lower) if case < 0.08 else support
        return Episode(support, query, names, glossary)


def _reword(rng: random.Random, label: str) -> str:
    """Names as users write them: shorter, longer or plural."""
    chance = rng.random()
    if chance < 0.04:
        return f"{label} name"
    if chance < 0.07 and not label.endswith("s"):
        return f"{label}s"
    if chance < 0.3 and " or " in label:
        return rng.choice(label.replace(", ", " or ").split(" or "))
    return label


def _terms(support: Sequence[Sentence], wanted: set[str]) -> list[Sentence]:
    """The mentions without their sentences, as a word list gives them."""
    return [
        Sentence(sentence.text(m), (Mention(0, m.end - m.start, m.label),), coverage=0.0)
        for sentence in support
        for m in sentence.mentions
        if m.label in wanted
    ]


class Mixture:
    """Sources drawn by weight, as a recipe such as `configs/mixture.json` lists them."""

    def __init__(self, folder: Path, recipe_path: Path) -> None:
        recipe = json.loads(recipe_path.read_text(encoding="utf-8"))
        kinds = {
            label: kind for kind, labels in recipe["kinds"].items() for label in labels.split("|")
        }
        self.sources, self.weights = [], []
        for name, options in recipe["sources"].items():
            if not (folder / name).is_file():
                raise FewshotError(f"{recipe_path} lists {name}, which is not in {folder}.")
            sentences = read_sentences(folder / name, options.get("coverage", 1.0))
            self.sources.append(Source(sentences, kinds if options.get("kinds") else {}))
            self.weights.append(options["weight"])

    def episode(self, rng: random.Random) -> Episode:
        return rng.choices(self.sources, self.weights)[0].episode(rng)
