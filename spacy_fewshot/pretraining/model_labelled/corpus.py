"""Writing the model-labelled files that a pretraining recipe lists."""

import gzip
import json
import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.tokens import Doc

from ...data.corpus import read_sentences
from ...data.types import labels_of
from ...progress import Progress
from ..recipe import BROADER, Recipe
from .phrases import Phrases
from .terms import Mark, broader_label, terms
from .wordnet import WordNet

SENTENCE_WORDS = range(4, 61)
PHRASE_SENTENCES = 20_000
# A sentence is kept for its terms only if one of their labels is still rarer than this.
COMMON = 25
Row = dict[str, Any]


def to_row(doc: Doc, marks: Iterable[Mark]) -> Row:
    """Of marks that overlap, the first and longest is kept."""
    row: Row = {"words": [], "ents": [], "unknown": []}
    words, done = row["words"], 0
    for start, end, label, others in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        if start >= done:
            words += [token.text for token in doc[done:start]]
            first = len(words)
            words += others or [token.text for token in doc[start:end]]
            if label:
                row["ents"].append([first, len(words), label])
            else:
                row["unknown"] += range(first, len(words))
            done = end
    words += [token.text for token in doc[done:]]
    return row


def _with_rare_labels(rows: Iterable[Row]) -> Iterator[Row]:
    seen: Counter[str] = Counter()
    for row in rows:
        labels = [label for _, _, label in row["ents"]]
        if any(seen[label] < COMMON for label in labels):
            seen.update(labels)
            yield row


def _parse(data: Path, texts: Mapping[str, int], nlp: Language) -> list[Doc]:
    """So many sentences of each file, parsed, in a random order."""
    chosen = []
    for name, count in texts.items():
        sentences = [s for s in read_sentences(data / name) if len(s) in SENTENCE_WORDS]
        chosen += random.Random(0).sample(sentences, min(count, len(sentences)))
    docs = (
        Doc(nlp.vocab, words=list(s.words), sent_starts=[i == 0 for i in range(len(s))])
        for s in chosen
    )
    parsed = list(Progress(nlp.pipe(docs), "Parsing", len(chosen)))
    return random.Random(0).sample(parsed, len(parsed))


def label_text(data: Path, recipe: Recipe, nlp: Language, wordnet: Path, output: Path) -> None:
    nouns, verbs, adjectives = (WordNet(wordnet, part) for part in ("noun", "verb", "adj"))
    docs = _parse(data, recipe.texts, nlp)
    rng, phrases = random.Random(0), Phrases(nouns, verbs)
    output.mkdir(parents=True, exist_ok=True)
    for name in recipe.model_labelled:
        layer = name.split(".")[0]
        rows: Iterable[Row]
        if layer == "terms":
            rows = _with_rare_labels(to_row(d, terms(d, nouns, adjectives, rng)) for d in docs)
        else:
            chosen = rng.sample(docs, min(len(docs), PHRASE_SENTENCES))
            rows = (to_row(doc, getattr(phrases, layer)(doc)) for doc in chosen)
        with gzip.open(output / name, "wt", encoding="utf-8") as file:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    placed = (name for name, options in recipe.sources.items() if options.wordnet)
    labels = sorted({label for name in placed for label in labels_of(read_sentences(data / name))})
    broader = {label: broader_label(label, recipe.kind_of(label), nouns) for label in labels}
    (output / BROADER).write_text(json.dumps(broader, indent=1), encoding="utf-8")
