"""WordNet 3.0's database files, as far as labelling needs them."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import FewshotError

# The lexicographer files by number: three of adjectives and adverbs, the nouns', then the verbs'.
SUPERSENSES = [
    "adjective", "relational", "adverb", "thing", "act", "animal", "artifact", "attribute",
    "body part", "idea", "communication", "event", "feeling", "food", "group", "location", "motive",
    "natural object", "person", "phenomenon", "plant", "possession", "process", "quantity",
    "relation", "shape", "state", "substance", "time", "body", "change", "thought", "speech",
    "competition", "consumption", "contact", "creation", "emotion", "motion", "perception",
    "transfer", "social", "stative", "weather", "participle",
]  # fmt: skip
PARTS = {"noun": "1", "verb": "2", "adj": "3"}
# The top of the tree ("entity", "abstraction", "whole") is no kind that anyone asks for.
VAGUE_LEVELS = 3
USUAL_SHARE = 0.55


class Synset(NamedTuple):
    lemmas: tuple[str, ...]
    supersense: str
    parent: str | None


def _rows(path: Path) -> Iterator[list[str]]:
    if not path.is_file():
        raise FewshotError(f"{path.parent} is not WordNet's database: it has no {path.name}.")
    lines = path.read_text(encoding="utf-8").splitlines()
    return (line.split(" | ")[0].split() for line in lines if not line.startswith(" "))


class WordNet:
    """One part of speech. Of a synset's hypernyms only the first is kept, which makes a tree."""

    def __init__(self, folder: Path, part: str) -> None:
        synsets = {}
        for offset, file, _, count, *rest in _rows(folder / f"data.{part}"):
            lemmas = tuple(word.replace("_", " ") for word in rest[: 2 * int(count, 16) : 2])
            parent = next((rest[i + 1] for i, x in enumerate(rest) if x in ("@", "@i")), None)
            synsets[offset] = Synset(lemmas, SUPERSENSES[int(file)], parent)
        self._synsets = synsets
        self.children: dict[str | None, list[Synset]] = defaultdict(list)
        for synset in synsets.values():
            self.children[synset.parent].append(synset)
        # Lower-case lemma to its senses, the commonest first.
        self.senses = {
            lemma.replace("_", " "): [synsets[offset] for offset in rest[-int(count) :]]
            for lemma, _, count, *rest in _rows(folder / f"index.{part}")
        }
        self._counts: Counter[tuple[str, int]] = Counter()
        for key, number, count in _rows(folder / "cntlist.rev"):
            lemma, sense = key.split("%")
            if sense[0] == PARTS[part]:
                self._counts[lemma.replace("_", " "), int(number) - 1] = int(count)

    def name(self, synset: Synset) -> str:
        """A level of a label: its first lemmas that mostly have this sense."""
        lemmas = list(dict.fromkeys(lemma.lower() for lemma in synset.lemmas))
        return "|".join([x for x in lemmas if self.senses[x][0] == synset][:3] or lemmas[:1])

    def usual_sense(self, lemma: str) -> Synset | None:
        """The sense that a lemma, so capitalised, mostly has in WordNet's tagged text."""
        senses = enumerate(self.senses.get(lemma.lower(), ()))
        counts = {s: self._counts[lemma.lower(), i] + 1 for i, s in senses if lemma in s.lemmas}
        best = max(counts, key=counts.__getitem__, default=None)
        return best if best and counts[best] >= USUAL_SHARE * sum(counts.values()) else None

    def supersense(self, lemma: str) -> str | None:
        """That of the first sense."""
        if not (senses := self.senses.get(lemma.lower())):
            return None
        first = senses[0]
        return first.lemmas[0] if first.supersense == "thing" else first.supersense

    def ancestors(self, synset: Synset) -> list[Synset]:
        """The nearest first."""
        found: list[Synset] = []
        while synset.parent and self._synsets[synset.parent] not in found:
            found.append(synset := self._synsets[synset.parent])
        return [x for x in found[:-VAGUE_LEVELS] if x.lemmas[0] != "whole"]
