"""Teaching a pipeline as users do, and scoring it on exact characters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from spacy_fewshot import scores
from spacy_fewshot.data.datasets import Dataset, find_datasets
from spacy_fewshot.data.records import Mark, Record

CROSSNER_MIT, OTHER, DOCUMENTS, LANGUAGES = GROUPS = (
    "CrossNER and MIT",
    "other domains",
    "documents",
    "languages",
)
# Each entity, and its score.
Found = dict[Mark, float]


def group_of(data: Dataset) -> str:
    if data.folder.parent.name in (DOCUMENTS, LANGUAGES):
        return data.folder.parent.name
    if data.name.startswith(("crossner_", "mit_")):
        return CROSSNER_MIT
    return LANGUAGES if data.name.startswith("uner_") else OTHER


def datasets(folder: Path, split: str, limit: int | None = None, only: str = "") -> list[Dataset]:
    """`only` lists names of datasets or groups, with commas."""
    found = find_datasets(folder, split, limit)
    return [x for x in found if not only or {x.name, group_of(x)} & set(only.split(","))]


@dataclass
class SpaceTokenizer:
    """Keeps a tokenised dataset's own tokens."""

    vocab: Vocab

    def __call__(self, text: str) -> Doc:
        words = [word or " " for word in text.split(" ")]
        return Doc(self.vocab, words=words, spaces=[True] * (len(words) - 1) + [False])


def blank(data: Dataset) -> Language:
    nlp = spacy.blank("xx" if group_of(data) == LANGUAGES else "en")
    if group_of(data) in (CROSSNER_MIT, OTHER):
        nlp.tokenizer = SpaceTokenizer(nlp.vocab)
    return nlp


def as_json(records: Iterable[Record]) -> list[dict[str, Any]]:
    return [record.to_json() for record in records]


def taught(
    data: Dataset, support: Sequence[Record], factory: str = "prompt_protonet", **config: Any
) -> Language:
    nlp = blank(data)
    nlp.add_pipe(factory, config={"examples": as_json(support), "labels": data.names, **config})
    return nlp


def tag(nlp: Language, records: Iterable[Record]) -> list[Found]:
    return [
        {Mark(*e._.fewshot_chars, e.label_): e._.fewshot_score or 1.0 for e in doc.ents}
        for doc in nlp.pipe(record.text for record in records)
    ]


def f1(found: Sequence[Found], gold: Sequence[Record]) -> float:
    """Micro F1, from 0 to 100."""
    hits = sum(len(spans.keys() & set(x.marks)) for spans, x in zip(found, gold, strict=True))
    return float(scores.f1(hits, sum(map(len, found)), sum(len(x.marks) for x in gold)))
