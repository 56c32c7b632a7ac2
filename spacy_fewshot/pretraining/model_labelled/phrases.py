"""Spans of every grammatical shape, so that the network can follow any convention for extents."""

from collections.abc import Iterator

from spacy.tokens import Doc, Token

from ..source import LEVELS
from .terms import Mark
from .wordnet import WordNet

# The parser's own entity types, as supersenses.
ENTITY_KINDS = {
    "PERSON": "person", "ORG": "group", "GPE": "location", "LOC": "location", "FAC": "location",
    "DATE": "time", "TIME": "time", "MONEY": "quantity", "QUANTITY": "quantity", "EVENT": "event",
    "PERCENT": "quantity", "PRODUCT": "artifact", "WORK_OF_ART": "communication",
}  # fmt: skip
CONCRETE = {"animal", "artifact", "body part", "food", "natural object", "plant", "substance"}
PERSONAL = {"i", "me", "you", "he", "him", "she", "her", "we", "us", "my", "his", "your", "our"}
NUMERIC = {"DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "ORDINAL", "CARDINAL"}
TRAILING = {"cc", "conj", "punct", "advcl", "ccomp", "appos", "parataxis"}


def _end(head: Token) -> int:
    """Where a phrase ends, before any list or clause that follows it."""
    end = head.i + 1
    for word in head.rights:
        if word.dep_ in TRAILING:
            break
        end = _end(word) if word.dep_ != "prep" else word.right_edge.i + 1
    return end


class Phrases:
    """Each public method marks one layer of a parsed sentence."""

    def __init__(self, nouns: WordNet, verbs: WordNet) -> None:
        self._nouns, self._verbs = nouns, verbs

    def _kind(self, noun: Token) -> str | None:
        if noun.pos_ == "PRON":
            return "person" if noun.lower_ in PERSONAL else None
        named = ENTITY_KINDS.get(noun.ent_type_)
        return named or (self._nouns.supersense(noun.lemma_) if noun.pos_ == "NOUN" else None)

    def _noun_label(self, noun: Token) -> str | None:
        kind = self._kind(noun)
        if kind is None or kind in ("person", "group", "location", "time", "quantity"):
            return kind
        return LEVELS.join([kind, "thing|object" if kind in CONCRETE else "concept|notion"])

    def chunks(self, doc: Doc) -> Iterator[Mark]:
        for chunk in doc.noun_chunks:
            yield Mark(chunk.start, chunk.end, self._noun_label(chunk.root))

    def noun_phrases(self, doc: Doc) -> Iterator[Mark]:
        for chunk in doc.noun_chunks:
            yield Mark(chunk.start, _end(chunk.root), self._noun_label(chunk.root))

    def verbs(self, doc: Doc) -> Iterator[Mark]:
        for verb in (word for word in doc if word.pos_ == "VERB"):
            kind = self._verbs.supersense(verb.lemma_)
            yield Mark(verb.i, verb.i + 1, kind and LEVELS.join([f"{kind} verb", "verb"]))

    def verb_phrases(self, doc: Doc) -> Iterator[Mark]:
        for verb in (word for word in doc if word.pos_ == "VERB"):
            if any(word.dep_ == "dobj" for word in verb.rights):
                kind = self._verbs.supersense(verb.lemma_)
                yield Mark(verb.i, _end(verb), kind and LEVELS.join([kind, "action|activity"]))

    def prepositional_phrases(self, doc: Doc) -> Iterator[Mark]:
        for noun in doc:
            if noun.dep_ == "pobj" and noun.head.i < noun.i and noun.head.lower_ != "of":
                kind = self._kind(noun)
                label = kind and LEVELS.join([f"{noun.head.lower_} {kind}", kind])
                yield Mark(noun.head.i, _end(noun), label)

    def descriptions(self, doc: Doc) -> Iterator[Mark]:
        for word in (word for word in doc if word.pos_ == "ADJ"):
            kind = self._kind(word.head) if word.dep_ == "amod" else "something"
            label = kind and LEVELS.join([f"description of {kind}", "description|adjective"])
            yield Mark(word.left_edge.i, word.i + 1, label)

    def amounts(self, doc: Doc) -> Iterator[Mark]:
        for number in doc:
            if number.dep_ == "nummod" and number.i < number.head.i and number.head.pos_ == "NOUN":
                kind = self._kind(number.head) or "quantity"
                levels = [f"number of {number.head.lemma_.lower()}", kind, "amount|number"]
                yield Mark(number.left_edge.i, number.head.i + 1, LEVELS.join(levels))
        for entity in doc.ents:
            if entity.label_ in NUMERIC:
                levels = [entity.label_.lower(), "amount|number"]
                yield Mark(entity.start, entity.end, LEVELS.join(levels))

    def roles(self, doc: Doc) -> Iterator[Mark]:
        """Types that only the context tells: what is bought, who is speaking."""
        for chunk in doc.noun_chunks:
            noun, verb = chunk.root, chunk.root.head
            role = {"nsubj": "subject", "dobj": "object", "nsubjpass": "object"}.get(noun.dep_)
            if noun.dep_ == "pobj":
                role, verb = verb.lower_, verb.head
            if role and noun.pos_ != "PRON" and (kind := self._verbs.supersense(verb.lemma_)):
                levels = [f"{verb.lemma_.lower()} {role}", f"{kind} {role}"]
                start = chunk.start + (len(chunk) > 1 and chunk[0].dep_ in ("det", "poss"))
                yield Mark(start, _end(noun), LEVELS.join(levels))
