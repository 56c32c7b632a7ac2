"""Finding a fitted state's spans in Docs."""

from collections.abc import Mapping, Sequence

import torch
from spacy.tokens import Doc, Span

from ..methods.base import Method, State
from ..networks.batching import batches
from .annotations import Scored
from .passages import Range, passages


@torch.inference_mode()
def search(
    method: Method,
    state: State,
    texts: Sequence[Doc | Span],
    thresholds: Sequence[float],
    candidates: Sequence[Mapping[Range, float]] | None = None,
) -> list[list[Scored]]:
    """Each text's spans that reach their label's threshold. Of two that overlap, the first wins.

    With `candidates`, only those ranges of each text are typed. Each has its finder's score.
    """
    labels, raw_text = state.labels, state.base.settings.raw_text
    ranges = [sorted(x) for x in candidates] if candidates else [[]] * len(texts)
    parts = [(i, p) for i, text in enumerate(texts) for p in passages(text, raw_text, ranges[i])]
    ranked: list[list[tuple[tuple[int, float], Scored]]] = [[] for _ in texts]
    for batch in batches([passage.words.sentence for _, passage in parts], state.base.device):
        chosen, asked = [parts[j] for j in batch], None
        if candidates:
            asked = [
                {words: candidates[i][chars] for chars, words in passage.find(ranges[i]).items()}
                for i, passage in chosen
            ]
        sentences = [passage.words.sentence for _, passage in chosen]
        predicted = method.predict(state, sentences, min(thresholds), asked)
        for (i, passage), spans in zip(chosen, predicted, strict=True):
            for span in spans:
                start, end, label, score = span
                if score >= thresholds[label] and passage.holds(start, end):
                    found = Scored(*passage.words.characters(start, end), labels[label], score)
                    ranked[i].append(((0, -score) if candidates else state.rank(span), found))
    return [[found for _, found in sorted(spans)] for spans in ranked]
