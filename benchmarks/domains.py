"""A folder of labelled domains, and scoring a pipeline on one.

A domain is a folder with `train`, `dev` and `test` (.jsonl.gz, as `read_sentences` takes them),
`labels.json` (label to plain words) and `supports.json` (shots to lists of lines of `train`).
"""

import json
import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.records import from_words
from spacy_fewshot.data.types import Mention, Sentence, labels_of


@dataclass
class Domain:
    folder: Path
    split: str = "test"
    limit: int | None = None

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def group(self) -> str:
        if self.name.startswith(("crossner_", "mit_")):
            return "the seven"
        return "not English" if self.name.startswith("uner_") else "the six"

    @cached_property
    def names(self) -> dict[str, str]:
        return json.loads((self.folder / "labels.json").read_text(encoding="utf-8"))

    @cached_property
    def train(self) -> list[Sentence]:
        return read_sentences(self.folder / "train.jsonl.gz")

    @cached_property
    def scored(self) -> list[Sentence]:
        sentences = read_sentences(self.folder / f"{self.split}.jsonl.gz")
        if self.limit and self.limit < len(sentences):
            return random.Random(0).sample(sentences, self.limit)
        return sentences

    def supports(self, shots: int) -> list[list[Sentence]]:
        if shots == 0:
            return [[]]
        lines = json.loads((self.folder / "supports.json").read_text(encoding="utf-8"))[str(shots)]
        return [[self.train[i] for i in support] for support in lines]

    def single_labels(self) -> list[str]:
        """By frequency in `train`: the commonest label, and those one and two thirds down."""
        counts = Counter(label for s in self.train for label in labels_of([s]))
        ranked = sorted((x for x in counts if counts[x] >= 5), key=lambda x: (-counts[x], x))
        return list(dict.fromkeys(ranked[len(ranked) * third // 3] for third in range(3)))

    def five_positives(self, label: str) -> list[Sentence]:
        holding = [s for s in self.train if label in labels_of([s])]
        return [s.relabel({label: label}) for s in random.Random(0).sample(holding, 5)]


def find_domains(data: Path, split: str, limit: int | None = None, only: str = "") -> list[Domain]:
    domains = [Domain(path.parent, split, limit) for path in sorted(data.glob("*/supports.json"))]
    return [d for d in domains if not only or {d.name, d.group} & set(only.split(","))]


@dataclass
class SpaceTokenizer:
    """Keeps the data's own tokens."""

    vocab: Vocab

    def __call__(self, text: str) -> Doc:
        return Doc(self.vocab, words=[word or " " for word in text.split(" ")])


def blank() -> Language:
    nlp = spacy.blank("en")
    nlp.tokenizer = SpaceTokenizer(nlp.vocab)
    return nlp


def records(sentences: Iterable[Sentence]) -> list[dict[str, Any]]:
    return [from_words(s.words, s.mentions).to_json() for s in sentences]


def tag(nlp: Language, sentences: Iterable[Sentence]) -> list[Doc]:
    return list(nlp.pipe(Doc(nlp.vocab, words=list(s.words)) for s in sentences))


def entities(doc: Doc) -> set[Mention]:
    return {Mention(entity.start, entity.end, entity.label_) for entity in doc.ents}


def f1(found: Sequence[set[Mention]], gold: Sequence[Sentence]) -> float:
    """Exact-span micro F1, from 0 to 100."""
    hits = sum(len(spans & set(s.mentions)) for spans, s in zip(found, gold, strict=True))
    return 200 * hits / max(sum(map(len, found)) + sum(len(s.mentions) for s in gold), 1)
