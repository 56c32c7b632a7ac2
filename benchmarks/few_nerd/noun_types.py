"""Hundreds of model-labelled types from a mode's own `train`, each named by a noun.

A masked language model types a mention by filling in "Lake Erie and any other ...", which is the
pattern of Dai, Song and Wang (2021). The mentions are the marked ones and those that a recognizer
finds beside them. No list of labels is read.
"""

import random
from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import torch
lazy from transformers import AutoModelForMaskedLM, AutoTokenizer

from spacy_fewshot.data.sampling import draw
from spacy_fewshot.data.types import Episode, Mention, Sentence, words_in
from spacy_fewshot.methods.base import Task, without_overlaps
from spacy_fewshot.methods.network import Network
from spacy_fewshot.methods.three_stage.recognizer import SpanRecognizer
from spacy_fewshot.networks.batching import batches

from .episodes import Size
from .made_up_types import nouns_of

LANGUAGE_MODEL = "google-bert/bert-base-uncased"
BATCH = 32
# The words on each side of a mention that the language model reads.
CONTEXT = 8
# Low, since the recognizer was taught that unmarked mentions are none.
LEAST_SPAN_SCORE = 0.03
# From the first chance a mention has a noun's type, and below the second it has not.
SURE, POSSIBLE = 0.2, 0.02
LEAST_MENTIONS = 12


class Typed(NamedTuple):
    """A mention in the sentence of this index, with each possible noun's chance."""

    sentence: int
    start: int
    end: int
    chances: dict[str, float]


def _spans(sentences: Sequence[Sentence], finder: Network) -> list[tuple[int, int, int]]:
    recognizer = SpanRecognizer(finder)
    state, spans = recognizer.fit(Task([], {}, 0)), []
    for batch in batches(sentences, finder.device):
        bare = [sentences[i].unlabelled() for i in batch]
        for i, found in zip(batch, recognizer.predict(state, bare, LEAST_SPAN_SCORE), strict=True):
            marked = words_in(sentences[i].mentions)
            new = without_overlaps(x for x in found if marked.isdisjoint(range(x.start, x.end)))
            spans += [(i, x.start, x.end) for x in (*sentences[i].mentions, *new)]
    return spans


@torch.no_grad()
def type_mentions(sentences: Sequence[Sentence], finder: Network, count: int) -> list[Typed]:
    """The mentions of `count` random sentences."""
    tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
    model = AutoModelForMaskedLM.from_pretrained(LANGUAGE_MODEL).to(finder.device)
    vocabulary = tokenizer.get_vocab()
    nouns = [noun for noun in nouns_of(sentences) if noun in vocabulary]
    columns = [vocabulary[noun] for noun in nouns]
    chosen = random.Random(0).sample(range(len(sentences)), min(count, len(sentences)))
    questions = {}
    for i, start, end in _spans([sentences[i] for i in chosen], finder):
        words = [word.lower() for word in sentences[chosen[i]].words]
        before, after = words[max(start - CONTEXT, 0) : end], words[end : end + CONTEXT]
        question = " ".join([*before, "and any other", tokenizer.mask_token, *after])
        questions[chosen[i], start, end] = tokenizer.encode(question)
    typed = []
    for spans in batched(sorted(questions, key=lambda x: len(questions[x])), BATCH, strict=False):
        inputs = tokenizer.pad({"input_ids": [questions[x] for x in spans]}, return_tensors="pt")
        pieces = model.bert(**inputs.to(finder.device)).last_hidden_state
        logits = model.cls(pieces[inputs.input_ids == tokenizer.mask_token_id])[:, columns]
        for span, row in zip(spans, logits.softmax(1).tolist(), strict=True):
            chances = {x: p for x, p in zip(nouns, row, strict=True) if p >= POSSIBLE}
            typed.append(Typed(*span, chances))
    return sorted(typed, key=lambda x: x[:3])


class NounTypes:
    def __init__(self, sentences: Sequence[Sentence], typed: Sequence[Typed]) -> None:
        self.sentences = sentences
        self.mentions: dict[int, list[Typed]] = defaultdict(list)
        holders = defaultdict(list)
        for mention in typed:
            self.mentions[mention.sentence].append(mention)
            for noun, chance in mention.chances.items():
                if chance >= SURE:
                    holders[noun].append(mention.sentence)
        self.holders = {x: own for x, own in holders.items() if len(own) >= LEAST_MENTIONS}

    def _marked(self, index: int, nouns: Sequence[str]) -> Sentence:
        sure, unsure = [], []
        for _, start, end, chances in self.mentions[index]:
            chance, noun = max((chances.get(noun, 0), noun) for noun in nouns)
            if chance >= POSSIBLE:
                (sure if chance >= SURE else unsure).append(Mention(start, end, noun))
        return Sentence(self.sentences[index].words, tuple(sure), unknown=words_in(unsure))

    def episode(self, size: Size, rng: random.Random) -> Episode | None:
        """None if the nouns that were drawn have too few sentences."""
        ways, shots = size
        nouns = rng.sample(list(self.holders), min(ways, len(self.holders)))
        indices = sorted({i for noun in nouns for i in self.holders[noun]})
        pool = [self._marked(i, nouns) for i in rng.sample(indices, len(indices))]
        support = draw(pool, nouns, shots)
        query = draw((s for s in pool if s not in support), nouns, shots)
        return Episode(support, query, {x: x for x in nouns}) if support and query else None
