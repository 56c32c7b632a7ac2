"""Examples that contradict the others, or look incompletely labelled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..data.records import Mark
from ..data.types import words_in
from ..pipeline.alternatives import place_scores
from ..pipeline.pipe import FewshotPipe
from ..pipeline.support_set import SupportExample
from .comparison import Mistake

# The score that raises a doubt in cross-validation, and that confirms one.
LIKELY = 0.5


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
        taken = words_in(sentence.mentions) | sentence.unknown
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
        if found is None or not LIKELY <= found.score < 1:
            continue
        if gold is None:
            yield mistake.text, Mark(*found[:3]), f"is unmarked and looks like {found.label}"
        elif gold.label != found.label:
            problem = f"is marked {gold.label} and looks like {found.label}"
            yield mistake.text, gold._replace(label=found.label), problem


def _in_doubt(example: SupportExample, doubts: Collection[Mark]) -> SupportExample:
    """With the doubted words unmarked and open."""
    doubted = {doubt[:2] for doubt in doubts}
    marks = tuple(mark for mark in example.marks if mark[:2] not in doubted)
    places = ((doubt,) for doubt in doubts)
    return example._replace(marks=marks, alternatives=(*example.alternatives, *places))


def find_suspects(tagger: FewshotPipe, held_out: Iterable[Mistake]) -> list[Suspect]:
    """`held_out` is the mistakes on examples that were left out of the fit.

    Context may be why words are marked in one place and not in another. So a doubt stands only if
    a fit on all the rest finds the other label in that place.
    """
    examples = tagger.support_set.examples
    doubts: dict[str, dict[Mark, str]] = defaultdict(dict)
    for text, mark, problem in [*_surely_otherwise(held_out), *_inconsistent(examples)]:
        doubts[text][mark] = problem
    if not doubts:
        return []
    opened = tuple(_in_doubt(x, doubts[x.text] if x.coverage else ()) for x in examples)
    support_set = replace(tagger.support_set, examples=opened)
    scores = place_scores(support_set, tagger.method, tagger.tokenizer)
    suspects = (
        _suspect(example.text, mark.start, mark.end, problem)
        for example, by_place in zip(examples, scores, strict=True)
        for mark, problem in doubts[example.text].items()
        if by_place.get(mark, 0) >= LIKELY
    )
    return list({suspect[:2]: suspect for suspect in suspects}.values())
