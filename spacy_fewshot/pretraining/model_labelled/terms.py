"""Terms and labels, placed in WordNet's tree of kinds."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spacy.tokens import Doc, Token

from ..source import LEVELS
from .wordnet import Synset, WordNet

LONGEST_TERM = 4
REPLACE_CHANCE = 0.3
# The supersenses that a label of each kind of the recipe can have. Any other kind is its own.
KIND_SUPERSENSES = {
    "person": ("person",),
    "organization": ("group", "communication"),
    "location": ("location", "natural object", "artifact"),
    "event": ("event", "act", "time", "phenomenon"),
    "creative work": ("communication", "artifact"),
    "product": ("artifact", "food", "communication"),
}
BROADER_LEVELS = 3


class Mark(NamedTuple):
    start: int
    end: int
    label: str | None  # None where it is not known
    words: Sequence[str] = ()  # in place of the text's own


def _term_start(head: Token, adjectives: WordNet) -> int:
    """A term takes in the nouns and the classifying adjectives before its head."""
    start = head.i
    for word in reversed(list(head.lefts)):
        classifying = word.tag_ == "JJ" and adjectives.supersense(word.text) in (None, "relational")
        if not (word.dep_ == "compound" or (word.dep_ == "amod" and classifying)):
            break
        start = word.left_edge.i
    return start


def terms(doc: Doc, nouns: WordNet, adjectives: WordNet, rng: random.Random) -> Iterator[Mark]:
    """Each noun of a clear sense, as its hypernyms. Some give way to a rarer term of their kind."""

    def label_of(synsets: Sequence[Synset]) -> str | None:
        return LEVELS.join(map(nouns.name, synsets)) or None

    for head in doc:
        if head.pos_ not in ("NOUN", "PROPN") or head.dep_ == "compound":
            continue
        start, end, is_name = _term_start(head, adjectives), head.i + 1, head.pos_ == "PROPN"
        firsts = [start] if is_name else range(max(end - LONGEST_TERM, 0), end)
        before = ((i, [t.text if is_name else t.lower_ for t in doc[i : head.i]]) for i in firsts)
        lemmas = ((i, " ".join([*words, head.lemma_])) for i, words in before)
        first, lemma = next(((i, x) for i, x in lemmas if x.lower() in nouns.senses), (start, ""))
        if (synset := nouns.usual_sense(lemma)) is None:
            yield Mark(start, end, None)
        elif start < first:  # "a slide guitar" is a guitar, and "a guitar" is only an instrument
            yield Mark(start, end, label_of([synset, *nouns.ancestors(synset)]))
        else:
            replaced = head.tag_ in ("NN", "NNP") and rng.random() < REPLACE_CHANCE
            other = rng.choice(nouns.children[synset.parent])
            words = other.lemmas[0].split() if replaced else ()
            yield Mark(first, end, label_of(nouns.ancestors(synset)), words)


def broader_label(label: str, kind: str | None, nouns: WordNet) -> str:
    """A label with the levels above it, as in `novelist > writer|author > person`."""
    head = label.split()[-1]
    lemma = label if label in nouns.senses else head
    if kind is None:
        sense = nouns.usual_sense(lemma)
    else:
        fitting = KIND_SUPERSENSES.get(kind.split("|")[0], kind.split("|"))
        sense = next((s for s in nouns.senses.get(lemma, ()) if s.supersense in fitting), None)
    above = [sense, *nouns.ancestors(sense)[:BROADER_LEVELS]] if sense else []
    levels = [nouns.name(x) for x in above if sense and x.supersense == sense.supersense]
    if levels and lemma not in levels[0].split("|"):  # a rare sense, whose synonyms would mislead
        levels[0] = lemma
    if not levels or label not in levels[0].split("|"):
        levels.insert(0, label)
    if kind is not None:  # its own name ends the levels
        same = (i for i, level in enumerate(levels) if level.split("|")[0] in kind.split("|"))
        levels = [*levels[: next(same, None)], kind]
    return LEVELS.join(levels)
