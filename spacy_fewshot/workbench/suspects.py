"""Examples that contradict the others, or look incompletely labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from spacy.tokens import Span

from ..pipeline.support_set import SupportExample

SURE = 0.75


class Suspect(NamedTuple):
    text: str
    words: str
    problem: str

    def __str__(self) -> str:
        return f"{self.words!r} {self.problem}: {shorten(self.text, 100)}"


def inconsistent_mentions(examples: Sequence[SupportExample]) -> list[Suspect]:
    """Words that one example marks, and another marks differently or not at all."""
    marked: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    for _, sentence in examples:
        for m in sentence.mentions:
            marked[tuple(map(str.lower, sentence.text(m)))][m.label] += 1
    sizes = sorted({len(words) for words in marked})
    suspects = []
    for text, sentence in (shown for shown in examples if shown.sentence.coverage):
        words = tuple(map(str.lower, sentence.words))
        taken = {i for m in sentence.mentions for i in range(m.start, m.end)} | sentence.unknown
        for m in sentence.mentions:
            counts = marked[words[m.start : m.end]]
            if rivals := [x for x, n in counts.items() if x != m.label and n >= counts[m.label]]:
                problem = f"is {m.label} here and {rivals[0]} elsewhere"
                suspects.append(Suspect(text, " ".join(sentence.text(m)), problem))
        cells = ((i, i + n) for n in sizes for i in range(len(words) - n + 1))
        for start, end in cells if sentence.coverage == 1 else ():
            if words[start:end] in marked and taken.isdisjoint(range(start, end)):
                label = marked[words[start:end]].most_common(1)[0][0]
                if label in (sentence.checked or ()):
                    problem = f"is unmarked here and {label} elsewhere"
                    suspects.append(Suspect(text, " ".join(sentence.words[start:end]), problem))
    return suspects


def held_out_suspects(mistakes: Iterable[tuple[Span | None, Span | None]]) -> Iterator[Suspect]:
    """From (gold, found) pairs: where the other examples surely say otherwise."""
    for gold, found in mistakes:
        if found is None or (found._.fewshot_score or 0) < SURE:
            continue
        if gold is None:
            yield Suspect(found.doc.text, found.text, f"is unmarked and looks like {found.label_}")
        elif gold.label_ != found.label_:
            problem = f"is marked {gold.label_} and looks like {found.label_}"
            yield Suspect(found.doc.text, gold.text, problem)
