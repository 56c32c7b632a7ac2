"""Examples that contradict the others, or look incompletely labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..data.records import Mark
from ..pipeline.pipe import FewshotPipe
from ..pipeline.support_set import SupportExample
from .comparison import Mistake

SURE = 0.75


class Suspect(NamedTuple):
    text: str
    words: str
    problem: str
    # The text near the words, on one line.
    context: str

    def __str__(self) -> str:
        return f"{self.words!r} {self.problem}: {self.context}"


def around(text: str, start: int, end: int, size: int) -> tuple[str, str, str]:
    """A range of a text, between up to `size` characters on each side."""
    before = "…" * (start > size) + text[max(start - size, 0) : start]
    return before, text[start:end], text[end : end + size] + "…" * (end + size < len(text))


def _suspect(text: str, start: int, end: int, problem: str) -> Suspect:
    context = " ".join("".join(around(text, start, end, 50)).split())
    return Suspect(text, text[start:end], problem, context)


def _inconsistent(examples: Sequence[SupportExample]) -> Iterator[tuple[str, Mark, str]]:
    """Words that one example marks, and another marks differently or not at all."""
    read = [(example.text, example.words()) for example in examples]
    marked: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
    sizes = defaultdict(set)
    for _, (sentence, _, _) in read:
        for m in sentence.mentions:
            marked[tuple(map(str.lower, sentence.text(m)))][m.label] += 1
            sizes[sentence.words[m.start].lower()].add(m.end - m.start)
    for text, words in read:
        if not (sentence := words.sentence).coverage:
            continue
        lower = tuple(map(str.lower, sentence.words))
        for start, end, label in sentence.mentions:
            counts = marked[lower[start:end]]
            if rivals := [x for x, n in counts.items() if x != label and n >= counts[label]]:
                problem = f"is {label} here and {rivals[0]} elsewhere"
                yield text, Mark(*words.characters(start, end), rivals[0]), problem
        taken = {i for m in sentence.mentions for i in range(m.start, m.end)} | sentence.unknown
        cells = ((i, i + n) for i, word in enumerate(lower) for n in sorted(sizes.get(word, ())))
        for start, end in cells if sentence.coverage == 1 else ():
            if end <= len(lower) and lower[start:end] in marked:
                label = marked[lower[start:end]].most_common(1)[0][0]
                if sentence.is_complete_for(label) and taken.isdisjoint(range(start, end)):
                    problem = f"is unmarked here and {label} elsewhere"
                    yield text, Mark(*words.characters(start, end), label), problem


def _surely_otherwise(mistakes: Iterable[Mistake]) -> Iterator[tuple[str, Mark, str]]:
    for mistake in mistakes:
        gold, found = mistake.gold, mistake.found
        if found is None or not SURE <= found.score < 1:
            continue
        if gold is None:
            yield mistake.text, Mark(*found[:3]), f"is unmarked and looks like {found.label}"
        elif gold.label != found.label:
            problem = f"is marked {gold.label} and looks like {found.label}"
            yield mistake.text, gold._replace(label=found.label), problem


def find_suspects(tagger: FewshotPipe, held_out: Iterable[Mistake]) -> list[Suspect]:
    """`held_out` is the mistakes on examples that were left out of the fit."""
    doubts = [*_surely_otherwise(held_out), *_inconsistent(tagger.support_set.examples)]
    suspects = (_suspect(text, mark.start, mark.end, problem) for text, mark, problem in doubts)
    return list({suspect[:2]: suspect for suspect in suspects}.values())
