"""Choosing the sentences most worth labelling next.

Each possible mention in the text counts by how unsure we are of it. Sentences are picked one at a
time, for how many such mentions theirs resemble more than anything labelled or picked so far.
"""

import random
from collections.abc import Iterable, Iterator

import torch
from spacy.language import Language
from spacy.pipeline import Sentencizer
from spacy.tokens import Doc

from ..errors import FewshotError
from ..methods.tuning import passages
from ..pipeline.docs import to_sentence
from ..pipeline.explanations import mention_vectors
from .pipelines import our_tagger

# A random sample of this many sentences is considered, so that time and memory are bounded.
POOL = 2000
MOST_MENTIONS = 6000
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
        yield from filter(None, found)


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


@torch.inference_mode()
def _choose(nlp: Language, docs: list[Doc], count: int) -> list[int]:
    tagger = our_tagger(nlp)
    assert tagger.state is not None
    encoder = tagger.state.network.encoder
    guesses = [[span for span in doc.ents if span._.fewshot_score] for doc in docs]
    sentences = [to_sentence(doc, spans) for doc, spans in zip(docs, guesses, strict=True)]
    vectors = mention_vectors(encoder, sentences).cpu()
    if not len(vectors):
        return list(range(min(count, len(docs))))
    shown = [s for s in passages(tagger.lesson.support) if s.coverage and s.mentions]
    known = mention_vectors(encoder, shown).cpu()
    vectors, known = (torch.nn.functional.normalize(x - vectors.mean(0)) for x in (vectors, known))
    scores = torch.tensor([span._.fewshot_score for spans in guesses for span in spans])
    step = 1 + len(vectors) // MOST_MENTIONS
    targets, worth = vectors[::step], (1.2 - scores[::step]) * scores[::step].sqrt()

    def likeness(mentions: torch.Tensor) -> torch.Tensor:
        similarities = torch.nn.functional.pad(mentions @ targets.T, (0, 0, 0, 1))
        return similarities.amax(0)

    rows = torch.stack([likeness(part) for part in vectors.split([*map(len, guesses)])])
    return _cover(rows, likeness(known), worth, count)


def suggest(nlp: Language, texts: Iterable[str], count: int = 30, seed: int = 0) -> list[Doc]:
    """Up to `count` sentences of `texts`, most useful first, tagged with our guesses."""
    if count < 1:
        raise FewshotError(f"count is {count}. Ask for one sentence or more.")
    tagger = our_tagger(nlp)
    taught = {shown.text for shown in tagger.lesson.examples}
    pool = _sample((s for s in _sentences(nlp, texts) if s not in taught), random.Random(seed))
    if not pool:
        raise FewshotError("The text has no sentence that is not already an example.")
    with tagger.using_threshold(FAINT):
        docs = list(nlp.pipe(pool))
    return list(nlp.pipe(pool[i] for i in _choose(nlp, docs, count)))
