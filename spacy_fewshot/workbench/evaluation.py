"""How good a whole pipeline is: on a test file, or by cross-validation over its examples."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from spacy.language import Language
from spacy.tokens import Doc, Span
from tqdm import tqdm

from ..errors import FewshotError
from ..pipeline.explanations import Similar, locate
from ..pipeline.sources import Examples, read_docs
from ..scores import f1, interval
from .pipelines import our_pipes, our_tagger
from .suspects import Suspect, held_out_suspects, inconsistent_mentions

FOLDS = 5
THRESHOLDS = tuple(round(0.05 * step, 2) for step in range(1, 20))
EXPLAINED_ERRORS = 300
NOTHING = ""


class Score(NamedTuple):
    """Percentages, and the number of gold mentions behind them."""

    precision: float
    recall: float
    f1: float
    mentions: int

    @classmethod
    def of(cls, hits: int, found: int, gold: int) -> "Score":
        precision, recall = 100 * hits / max(found, 1), 100 * hits / max(gold, 1)
        return cls(precision, recall, float(f1(hits, found, gold)), gold)


@dataclass
class Mistake:
    """A gold entity that was missed, one that was found wrongly, or both where they overlap."""

    gold: Span | None
    found: Span | None
    nearest: list[Similar] = field(default_factory=list)

    @property
    def span(self) -> Span:
        span = self.gold or self.found
        assert span is not None
        return span

    @property
    def kind(self) -> str:
        if self.gold is None or self.found is None:
            return "false alarm" if self.gold is None else "missed"
        return "wrong label" if _key(self.gold)[:2] == _key(self.found)[:2] else "wrong extent"


@dataclass
class Evaluation:
    method: str
    overall: Score
    # A 95% interval for the overall F1, from the variation between documents.
    interval: tuple[float, float]
    labels: dict[str, Score]
    # (gold label, found label) to a count. "" is nothing at that extent.
    confusions: Counter[tuple[str, str]]
    by_threshold: dict[float, Score]
    mistakes: list[Mistake]
    suspects: list[Suspect]

    def to_json(self) -> dict:
        return {
            "method": self.method,
            **self.overall._asdict(),
            "f1_interval": self.interval,
            "labels": {label: score._asdict() for label, score in self.labels.items()},
            "suspects": [suspect._asdict() for suspect in self.suspects],
        }

    def __str__(self) -> str:
        rows = [*self.labels.items(), ("all", self.overall)]
        width = max(5, *(len(label) for label, _ in rows))
        lines = [self.method, "", f"{'label':{width}}  precision  recall     F1  mentions"]
        lines += [f"{x:{width}}  {p:9.1f}  {r:6.1f}  {f:5.1f}  {n:8}" for x, (p, r, f, n) in rows]
        lines += ["", "F1 lies between {:.0f} and {:.0f} (95% interval).".format(*self.interval)]
        if self.suspects:
            lines += ["", "Examples to check:", *(f"  {suspect}" for suspect in self.suspects)]
        return "\n".join(lines)


class Compared(NamedTuple):
    gold: list[Span]
    found: list[Span]
    # What is found at the lowest threshold.
    possible: list[Span]
    mistakes: list[Mistake]


def _key(span: Span) -> tuple[int, int, str]:
    return span.start_char, span.end_char, span.label_


def _counts(gold: Sequence[Span], found: Sequence[Span]) -> tuple[int, int, int]:
    return len({*map(_key, gold)} & {*map(_key, found)}), len(found), len(gold)


def _mistakes(gold: Sequence[Span], found: Sequence[Span]) -> Iterator[Mistake]:
    right = {*map(_key, gold)} & {*map(_key, found)}
    wrong = [span for span in reversed(found) if _key(span) not in right]
    for span in (span for span in gold if _key(span) not in right):
        while wrong and wrong[-1].end_char <= span.start_char:
            yield Mistake(None, wrong.pop())
        yield Mistake(span, wrong.pop() if wrong and wrong[-1].start_char < span.end_char else None)
    yield from (Mistake(None, span) for span in reversed(wrong))


def _compare(nlp: Language, gold: Sequence[Doc], labels: set[str]) -> list[Compared]:
    def judged(doc: Doc, reference: Doc) -> list[Span]:
        """The entities that the gold can speak to."""
        wanted = (entity for entity in doc.ents if entity.label_ in labels)
        under = ((e, reference.char_span(*_key(e), alignment_mode="expand")) for e in wanted)
        return [entity for entity, tokens in under if all(t.ent_iob for t in tokens or ())]

    tagger, texts = our_tagger(nlp), [doc.text for doc in gold]
    tagged = list(nlp.pipe(texts))
    with tagger.using_threshold(THRESHOLDS[0]):
        lenient = list(nlp.pipe(texts))
    compared = []
    for reference, doc, lenient_doc in zip(gold, tagged, lenient, strict=True):
        wanted, found = list(reference.ents), judged(doc, reference)
        mistakes = list(_mistakes(wanted, found))
        compared.append(Compared(wanted, found, judged(lenient_doc, reference), mistakes))
    first = [m for c in compared for m in c.mistakes][:EXPLAINED_ERRORS]
    explained = [mistake for mistake in first if locate(mistake.span)]
    for mistake, why in zip(explained, tagger.explain_all(m.span for m in explained), strict=True):
        mistake.nearest = why.examples
    return compared


def _cross_validate(nlp: Language, labels: set[str]) -> tuple[str, list[Compared]]:
    shown = [x for x in our_tagger(nlp).support_set.examples if x.sentence.coverage]
    if len(shown) < 2:
        raise FewshotError(
            f"Cross-validation needs two example documents, and the pipeline holds {len(shown)}. "
            "Give a test file."
        )
    random.Random(0).shuffle(shown)
    folds, compared = min(FOLDS, len(shown)), []
    for fold in tqdm(range(folds), "Cross-validating", disable=None, leave=False):
        held_out = shown[fold::folds]
        docs = read_docs([x.record() for x in held_out], nlp.make_doc)
        with ExitStack() as stack:
            for pipe in our_pipes(nlp):
                stack.enter_context(pipe.without({x.sentence.words for x in held_out}))
            compared += _compare(nlp, docs, labels)
    method = f"{folds}-fold cross-validation over {len(shown)} example documents."
    if any(x.sentence.coverage < 1 for x in shown):
        method += " Some are partly labelled, so precision is understated."
    return method, compared


def evaluate(nlp: Language, test: Examples | None = None) -> Evaluation:
    """Exact-span scores of `doc.ents`, for the taught labels and the test file's."""
    tagger = our_tagger(nlp)
    labels, suspects = set(tagger.labels), inconsistent_mentions(tagger.support_set.examples)
    if test is None:
        method, compared = _cross_validate(nlp, labels)
        pairs = ((m.gold, m.found) for c in compared for m in c.mistakes)
        suspects = list({s[:2]: s for s in [*held_out_suspects(pairs), *suspects]}.values())
    else:
        docs = read_docs(test, nlp.make_doc)
        labels |= {entity.label_ for doc in docs for entity in doc.ents}
        method, compared = f"A test set of {len(docs)} documents.", _compare(nlp, docs, labels)
        taught = {shown.text for shown in tagger.support_set.examples}
        if seen := sum(doc.text in taught for doc in docs):
            method += f" {seen} of them are among the examples, so the scores are too high."
    if not any(c.gold for c in compared):
        raise FewshotError("No document has a mention, so there is nothing to score.")
    return _summarise(method, compared, sorted(labels), suspects)


def _summarise(
    method: str, compared: Sequence[Compared], labels: list[str], suspects: list[Suspect]
) -> Evaluation:
    confusions: Counter[tuple[str, str]] = Counter()
    for c in compared:
        gold, found = ({_key(s)[:2]: s.label_ for s in spans} for spans in (c.gold, c.found))
        confusions.update((gold.get(at, NOTHING), found.get(at, NOTHING)) for at in gold | found)
    by_label = {
        label: Score.of(
            confusions[label, label],
            sum(n for (_, x), n in confusions.items() if x == label),
            sum(n for (x, _), n in confusions.items() if x == label),
        )
        for label in labels
    }
    possible = [[(span, span._.fewshot_score or 1.0) for span in c.possible] for c in compared]
    by_threshold = {}
    for least in THRESHOLDS:
        kept = ([span for span, score in spans if score >= least] for spans in possible)
        counts = np.array([_counts(c.gold, x) for c, x in zip(compared, kept, strict=True)])
        by_threshold[least] = Score.of(*counts.sum(0).tolist())
    counts = np.array([_counts(c.gold, c.found) for c in compared])
    mistakes = [mistake for c in compared for mistake in c.mistakes]
    overall = Score.of(*counts.sum(0).tolist())
    return Evaluation(
        method, overall, interval(counts), by_label, confusions, by_threshold, mistakes, suspects
    )
