"""Deciding where a value that occurs several times in an example is a mention."""

from collections.abc import Sequence

import torch

from ..data.records import Mark
from ..data.words import Words
from ..methods.base import Method, Prediction, Task
from ..networks.batching import batches
from .support_set import SupportExample, SupportSet, Tokenizer, to_sentences

# Shares of the best place's score. From the first up, a place is a mention too, and under the
# second it is none. In between it stays unknown.
NEAR, FAR = 0.5, 0.1


def _settled(example: SupportExample, scores: dict[Mark, float]) -> SupportExample:
    marks, unknown = set(example.marks), list(example.unknown)
    for places in sorted(example.alternatives, key=lambda group: group[0].start - group[0].end):
        # The "Black" of "Black & Decker" is taken, if there is any other.
        free = [x for x in places if not any(m.start < x.end and x.start < m.end for m in marks)]
        group = free or places
        best = max(scores[mark] for mark in group)
        marks.update(mark for mark in group if scores[mark] >= NEAR * best)
        unknown += [mark[:2] for mark in group if FAR * best <= scores[mark] < NEAR * best]
    return example._replace(marks=tuple(sorted(marks)), unknown=tuple(unknown), alternatives=())


def _best(mark: Mark, words: Words, spans: Sequence[Prediction], labels: Sequence[str]) -> float:
    """A near miss speaks for a place too. So does any span of a recognizer, which has no types."""
    start, end = words.covering(mark.start, mark.end)
    there = (span for span in spans if span.start < end and start < span.end)
    alike = (x for x in there if labels[x.label] == mark.label or mark.label not in labels)
    return max((span.score for span in alike), default=0.0)


@torch.inference_mode(False)
@torch.no_grad()
def place_scores(
    support_set: SupportSet, method: Method, tokenizer: Tokenizer
) -> list[dict[Mark, float]]:
    """The score of each example's places, from a quick fit in which they are all unknown."""
    examples = support_set.examples
    state = method.fit(Task(to_sentences(examples, tokenizer), support_set.names, tune_steps=0))
    scores: list[dict[Mark, float]] = [{} for _ in examples]
    asked = [(i, x.words(tokenizer)) for i, x in enumerate(examples) if x.alternatives]
    for batch in batches([words.sentence for _, words in asked], state.base.device):
        chosen = [asked[j] for j in batch]
        predicted = method.predict(state, [words.sentence for _, words in chosen], 0.0)
        for (i, words), spans in zip(chosen, predicted, strict=True):
            scores[i] = {x: _best(x, words, spans, state.labels) for x in examples[i].places}
    return scores


def settled(
    support_set: SupportSet, method: Method, tokenizer: Tokenizer
) -> Sequence[SupportExample]:
    """The examples with marks in place of their alternatives."""
    if not any(example.alternatives for example in support_set.examples):
        return support_set.examples
    scores = place_scores(support_set, method, tokenizer)
    return list(map(_settled, support_set.examples, scores, strict=True))
