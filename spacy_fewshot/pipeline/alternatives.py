"""Deciding where a value that occurs several times in an example is a mention."""

from collections.abc import Sequence

import torch

from ..data.records import Mark
from ..methods.base import Method, State
from ..networks.batching import batches
from .support_set import SupportExample, Tokenizer

# Shares of the best place's score. From the first up, a place is a mention too, and under the
# second it is none. In between it stays unknown.
NEAR, FAR = 0.5, 0.1


def _settled(example: SupportExample, scores: dict[Mark, float]) -> SupportExample:
    marks, unknown = set(example.marks), list(example.unknown)
    for group in example.alternatives:
        best = max(scores[mark] for mark in group)
        marks.update(mark for mark in group if scores[mark] >= NEAR * best)
        unknown += [mark[:2] for mark in group if FAR * best <= scores[mark] < NEAR * best]
    return example._replace(marks=tuple(sorted(marks)), unknown=tuple(unknown), alternatives=())


@torch.inference_mode()
def settle(
    examples: Sequence[SupportExample], method: Method, state: State, tokenizer: Tokenizer
) -> list[SupportExample]:
    """The examples without alternatives. `state` was fitted with all those places as unknown."""
    settled = [example for example in examples if not example.alternatives]
    open_ = [(x, x.words(tokenizer)) for x in examples if x.alternatives]
    for batch in batches([words.sentence for _, words in open_], state.base.device):
        chosen = [open_[i] for i in batch]
        predicted = method.predict(state, [words.sentence for _, words in chosen], 0.0)
        for (example, words), spans in zip(chosen, predicted, strict=True):
            scores = dict.fromkeys(example.places, 0.0)
            for mark in scores:
                start, end = words.covering(mark.start, mark.end)
                # A recognizer has one label of its own, and a near miss speaks for the place too.
                scores[mark] = sum(
                    span.score
                    for span in spans
                    if span.start < end
                    and start < span.end
                    and (state.labels[span.label] == mark.label or mark.label not in state.labels)
                )
            settled.append(_settled(example, scores))
    return settled
