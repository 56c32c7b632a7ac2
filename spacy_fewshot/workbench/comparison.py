"""A pipeline's entities beside the gold ones, on the user's own characters."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from spacy.tokens import Doc
from spacy.util import minibatch

from ..data.overlaps import first_come
from ..data.records import Mark, Record
from ..pipeline.annotations import Scored, read_chars, read_score
from ..pipeline.explanations import Similar
from ..pipeline.pipe import FewshotPipe

LOWEST_THRESHOLD = 0.05
EXPLAINED_ERRORS = 300
BATCH_TEXTS = 1000
Component = Callable[[Doc], Doc]


@dataclass
class Mistake:
    """A gold entity that was missed, one that was found wrongly, or both where they overlap."""

    text: str
    gold: Mark | None
    # Another component's entity has the score 1.
    found: Scored | None
    nearest: list[Similar] = field(default_factory=list)

    @property
    def span(self) -> Mark | Scored:
        span = self.gold or self.found
        assert span is not None
        return span

    @property
    def words(self) -> str:
        return self.text[self.span.start : self.span.end]

    @property
    def kind(self) -> str:
        if self.gold is None or self.found is None:
            return "false alarm" if self.gold is None else "missed"
        return "wrong label" if self.gold[:2] == self.found[:2] else "wrong extent"


class Compared(NamedTuple):
    gold: list[Mark]
    found: list[Scored]
    # What would be found at the lowest threshold.
    possible: list[Scored]
    mistakes: list[Mistake]


def _run(components: Iterable[Component], docs: Iterable[Doc]) -> list[Doc]:
    for component in components:
        docs = component.pipe(docs) if hasattr(component, "pipe") else map(component, docs)
    return list(docs)


def _tag(
    components: Sequence[Component], tagger: FewshotPipe, docs: Iterable[Doc]
) -> Iterator[tuple[Doc, list[Scored]]]:
    """Each Doc as the pipeline tags it, and from the same pass the tagger's fainter spans too."""
    place = components.index(tagger)
    defaults = tagger.options.thresholds(tagger.labels, tagger.method.threshold)
    least = dict(zip(tagger.labels, defaults, strict=True))
    for batch in minibatch(docs, BATCH_TEXTS):
        batch = _run(components[:place], batch)
        with tagger.using_threshold(min([LOWEST_THRESHOLD, *defaults])):
            faint = tagger.predict(batch)
        tagger.set_annotations(
            batch, ([x for x in xs if x.score >= least[x.label]] for xs in faint)
        )
        yield from zip(_run(components[place + 1 :], batch), faint, strict=True)


def _mistakes(text: str, gold: Sequence[Mark], found: Sequence[Scored]) -> Iterator[Mistake]:
    right = set(gold) & {span[:3] for span in found}
    wrong = [span for span in reversed(found) if span[:3] not in right]
    for mark in (mark for mark in gold if mark not in right):
        while wrong and wrong[-1].end <= mark.start:
            yield Mistake(text, None, wrong.pop())
        yield Mistake(text, mark, wrong.pop() if wrong and wrong[-1].start < mark.end else None)
    yield from (Mistake(text, None, span) for span in reversed(wrong))


def _gold(record: Record, found: Collection[tuple]) -> list[Mark]:
    """The longest marks. Any of a value's places is right, and the first stands for a miss."""
    marks = list(record.marks)
    for group in record.alternatives:
        marks += [mark for mark in group if mark in found] or group[:1]
    return sorted(first_come(sorted(marks, key=lambda m: (m.start - m.end, m)), len(record.text)))


def _judge(record: Record, doc: Doc, faint: list[Scored], labels: Collection[str]) -> Compared:
    is_unknown = bytearray(len(record.text))
    for value, ranges in ((1, record.unknown), (0, record.marks)):
        for start, end, *_ in ranges:
            is_unknown[start:end] = bytes([value]) * (end - start)

    def judged(spans: Iterable[Scored]) -> list[Scored]:
        return [x for x in spans if x.label in labels and 1 not in is_unknown[x.start : x.end]]

    found = judged(Scored(*read_chars(e), e.label_, read_score(e) or 1.0) for e in doc.ents)
    ours = set(faint)
    ranked = [*(span for span in found if span not in ours), *faint]
    possible = judged(first_come(ranked, len(record.text)))
    gold = _gold(record, {span[:3] for span in found})
    return Compared(gold, found, possible, list(_mistakes(record.text, gold, found)))


def compare(
    components: Sequence[Component],
    tagger: FewshotPipe,
    make_doc: Callable[[str], Doc],
    records: Sequence[Record],
    labels: Collection[str],
) -> list[Compared]:
    """`tagger` is the one of the `components` whose threshold and examples we look into."""
    compared: list[Compared] = []
    explained: list[tuple[Doc, Mistake]] = []
    tagged = _tag(components, tagger, (make_doc(record.text) for record in records))
    for record, (doc, faint) in zip(records, tagged, strict=True):
        compared.append(_judge(record, doc, faint, labels))
        explained += [(doc, m) for m in compared[-1].mistakes[: EXPLAINED_ERRORS - len(explained)]]
    if explained:
        nearest = tagger.nearest_examples([(doc, m.span[:2]) for doc, m in explained])
        for (_, mistake), examples in zip(explained, nearest, strict=True):
            mistake.nearest = examples
    return compared
