"""Choosing the sentences most worth labelling next.

Each word of the text has a worth, greatest where it may be an entity and we are unsure. Sentences
are picked one at a time, for the worth of the words that resemble theirs more than anything
labelled or picked so far.
"""

import random
from collections.abc import Iterable, Iterator
from functools import reduce

import torch
from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc
from torch.nn.functional import normalize

from ..errors import FewshotError
from ..methods.tuning import split_long
from ..networks.batching import word_vectors
from ..pipeline.base import FewshotPipe
from ..pipeline.docs import BLANK, to_sentence
from .pipelines import our_tagger

# A random sample of this many sentences is considered, so that time and memory are bounded.
POOL = 2000
TARGET_WORDS = 4000
LONGEST_WORDS = 100
FAINT = 0.03


def _sentences(nlp: Language, texts: Iterable[str]) -> Iterator[str]:
    sentencizer = Sentencizer()
    for text in texts:
        with nlp.memory_zone():
            doc = nlp.make_doc(text)
            parts = sentencizer(doc).sents if len(doc) > LONGEST_WORDS // 2 else [doc[:]]
            found = [
                part[start : start + LONGEST_WORDS].text.strip()
                for part in parts
                for start in range(0, len(part), LONGEST_WORDS)
            ]
        yield from (text for text in found if not BLANK.fullmatch(text))


def _sample(sentences: Iterable[str], rng: random.Random) -> list[str]:
    pool: list[str] = []
    for seen, sentence in enumerate(sentences):
        if len(pool) < POOL:
            pool.append(sentence)
        elif (slot := rng.randrange(seen + 1)) < POOL:
            pool[slot] = sentence
    return list(dict.fromkeys(pool))


def _cover(
    likeness: torch.Tensor, covered: torch.Tensor, worth: torch.Tensor, count: int
) -> list[int]:
    """Greedily, the rows of `likeness` [sentences, mentions] that add most to `covered`."""
    chosen: list[int] = []
    for _ in range(min(count, len(likeness))):
        gains = (likeness - covered).clamp_(min=0) @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = torch.maximum(covered, likeness[chosen[-1]])
    return chosen


def _word_scores(doc: Doc) -> list[float]:
    scores = {i: e._.fewshot_score or 0.0 for e in doc.ents for i in range(e.start, e.end)}
    return [scores.get(token.i, 0.0) for token in doc if not BLANK.fullmatch(token.text)]


@torch.inference_mode()
def _choose(tagger: FewshotPipe, docs: list[Doc], count: int) -> list[int]:
    assert tagger.state is not None
    encoder = tagger.state.network.encoder
    pool = word_vectors(encoder, [to_sentence(doc, ()) for doc in docs])
    shown = word_vectors(
        encoder, [s for s in split_long(tagger.support_set.sentences) if s.coverage][:POOL]
    )
    scores = torch.tensor([score for doc in docs for score in _word_scores(doc)])
    step = 1 + len(scores) // TARGET_WORDS
    sample, scores = torch.cat(pool)[::step], scores[::step]
    centre = sample.mean(0)
    targets = normalize(sample - centre)

    def likeness(words: torch.Tensor) -> torch.Tensor:
        return (normalize(words - centre) @ targets.T).amax(0)

    covered = reduce(torch.maximum, map(likeness, shown), torch.zeros(len(targets)))
    worth = 0.1 + scores.sqrt() * (1.2 - scores)
    return _cover(torch.stack([likeness(words) for words in pool]), covered, worth, count)


def suggest(nlp: Language, texts: Iterable[str], count: int = 30, seed: int = 0) -> list[Doc]:
    """Up to `count` sentences of `texts`, most useful first, tagged with our guesses."""
    if count < 1:
        raise FewshotError(f"count is {count}. Ask for one sentence or more.")
    tagger = our_tagger(nlp)
    taught = {shown.text for shown in tagger.support_set.examples}
    pool = _sample((s for s in _sentences(nlp, texts) if s not in taught), random.Random(seed))
    if not pool:
        raise FewshotError("The text has no sentence that is not already an example.")
    with tagger.using_threshold(FAINT):
        docs = list(nlp.pipe(pool))
    return list(nlp.pipe(pool[i] for i in _choose(tagger, docs, count)))
