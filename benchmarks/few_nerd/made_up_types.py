"""Made-up entity types, whose mentions hold a noun that names the type: "Toyota orchard".

A few dozen training types can be learnt by heart, and a network then ignores a new type's name.
Made-up types never run out. All their words come from the training sentences.
"""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch.nn.functional import normalize

from spacy_fewshot.data.augmentation import swap_mentions
from spacy_fewshot.data.types import Episode, Mention, Sentence, words_in
from spacy_fewshot.networks.encoder import Encoder

# A word counts as a noun if it stands between one of each of these, more than once.
ARTICLES, AFTER_NOUNS = ("the", "a", "an"), ("of", "in", "is", "was", ".", ",")
# A type's nouns are its name and the nearest others, by the encoder's word embeddings.
TYPE_NOUNS = 4
LONGEST_MODIFIER = 3
# The chances that a mention stays as it is, and that a noun outside mentions becomes a decoy.
UNCHANGED, DECOY = 0.1, 0.3
Words = tuple[str, ...]


def nouns_of(sentences: Sequence[Sentence]) -> list[str]:
    counts: Counter[str] = Counter()
    for sentence in sentences:
        words = [word.lower() for word in sentence.words]
        triples = zip(words, words[1:], words[2:], strict=False)
        counts.update(x for a, x, b in triples if a in ARTICLES and b in AFTER_NOUNS)
    return [word for word, count in counts.items() if count > 1 and word.isalpha()]


class MadeUpTypes:
    def __init__(self, sentences: Sequence[Sentence], encoder: Encoder) -> None:
        pieces = {noun: encoder.pieces(noun)[0] for noun in nouns_of(sentences)}
        nouns = [noun for noun, ids in pieces.items() if len(ids) == 1]
        table = encoder.transformer.get_input_embeddings().weight
        vectors = table[torch.tensor([pieces[noun][0] for noun in nouns]).long()].cpu()
        vectors = normalize(vectors - vectors.mean(0))
        nearest = (vectors @ vectors.T).topk(min(TYPE_NOUNS, len(nouns))).indices
        self.types = {x: [nouns[i] for i in row] for x, row in zip(nouns, nearest, strict=True)}
        self.nouns = nouns
        mentions = (s.words[m.start : m.end] for s in sentences for m in s.mentions)
        self.modifiers = [words for words in mentions if len(words) <= LONGEST_MODIFIER]

    def _mention(self, name: str, own: Words, rng: random.Random) -> Words:
        noun = name if rng.random() < 0.5 else rng.choice(self.types[name])
        modifier = rng.choice(self.modifiers) if rng.random() < 0.6 else own
        if rng.random() < 0.25:
            modifier += (rng.choice(self.nouns),)
        shapes = {
            (*modifier, noun): 80,
            (noun, "of", *modifier): 9,
            (noun, "for", *modifier): 4,
            (*modifier, noun, "of", *rng.choice(self.modifiers)): 7,
        }
        return rng.choices(list(shapes), list(shapes.values()))[0]

    def _sentence(self, sentence: Sentence, names: dict[str, str], rng: random.Random) -> Sentence:
        def other(m: Mention) -> Sentence | None:
            if m.label not in names or rng.random() < UNCHANGED:
                return None
            return Sentence(self._mention(names[m.label], sentence.words[m.start : m.end], rng))

        changed = swap_mentions(sentence, other)
        # Decoys teach that a type's noun alone, as in "the orchard", is no mention.
        words, decoys = list(changed.words), [x for y in names.values() for x in self.types[y]]
        inside = words_in(changed.mentions)
        for i in range(1, len(words)):
            is_noun = words[i - 1].lower() in ARTICLES and words[i].lower() in self.types
            if is_noun and i not in inside and rng.random() < DECOY:
                words[i] = rng.choice(decoys)
        return replace(changed, words=tuple(words))

    def apply(self, episode: Episode, share: float, rng: random.Random) -> Episode:
        """The episode with about this share of its labels turned into made-up types."""
        labels = [label for label in episode.names if rng.random() < share]
        nouns = rng.sample(self.nouns, min(len(labels), len(self.nouns)))
        if not (names := dict(zip(labels, nouns, strict=False))):
            return episode
        support, query = (
            [self._sentence(sentence, names, rng) for sentence in part]
            for part in (episode.support, episode.query)
        )
        return replace(episode, support=support, query=query, names={**episode.names, **names})
