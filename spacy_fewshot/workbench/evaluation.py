"""How good a whole pipeline is: on a test file, or by cross-validation over its examples."""

import random
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from spacy.language import Language

from ..data.records import Mark
from ..errors import FewshotError
from ..pipeline.annotations import Scored
from ..pipeline.pipe import FewshotPipe
from ..pipeline.sources import Examples, read_examples
from ..progress import Progress
from ..scores import f1, interval
from .comparison import LOWEST_THRESHOLD, Compared, Mistake, compare
from .pipelines import our_tagger
from .suspects import Suspect, find_suspects

FOLDS = 5
THRESHOLDS = tuple(round(LOWEST_THRESHOLD * step, 2) for step in range(1, 20))
NOTHING = ""


class Score(NamedTuple):
    """Percentages, and the number of gold mentions behind them."""

    precision: float
    recall: float
    f1: float
    mentions: int

    @classmethod
    def of(cls, hits: int, found: int, gold: int) -> Score:
        precision, recall = 100 * hits / max(found, 1), 100 * hits / max(gold, 1)
        return cls(precision, recall, float(f1(hits, found, gold)), gold)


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
        width = max(5, *(_columns(label) for label, _ in rows))
        lines = [self.method, "", f"{'label':{width}}  precision  recall     F1  mentions"]
        for label, (p, r, f, n) in rows:
            gap = " " * (width - _columns(label))
            lines.append(f"{label}{gap}  {p:9.1f}  {r:6.1f}  {f:5.1f}  {n:8}")
        lines += ["", "F1 lies between {:.0f} and {:.0f} (95% interval).".format(*self.interval)]
        if self.suspects:
            lines += ["", "Examples to check:", *(f"  {suspect}" for suspect in self.suspects)]
        return "\n".join(lines)


def _columns(text: str) -> int:
    """A text's width in a terminal."""
    spacing = (x for x in text if unicodedata.category(x) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(x) in "WF") for x in spacing)


def _counts(gold: Sequence[Mark], found: Sequence[Scored]) -> tuple[int, int, int]:
    return len(set(gold) & {span[:3] for span in found}), len(found), len(gold)


def _cross_validate(nlp: Language, tagger: FewshotPipe) -> tuple[str, list[Compared]]:
    examples = [example for example in tagger.support_set.examples if example.coverage]
    if len(examples) < 2:
        raise FewshotError(
            "Cross-validation needs two example documents, and the pipeline holds "
            f"{len(examples)}. Give a test file."
        )
    random.Random(0).shuffle(examples)
    folds, compared = min(FOLDS, len(examples)), []
    pipes = [pipe for _, pipe in nlp.pipeline]
    for fold in Progress(range(folds), "Cross-validating"):
        records = [example.record() for example in examples[fold::folds]]
        texts = [record.text for record in records]
        twins = [x.without(texts) if isinstance(x, FewshotPipe) else x for x in pipes]
        twin = twins[pipes.index(tagger)]
        assert isinstance(twin, FewshotPipe)
        compared += compare(twins, twin, nlp.make_doc, records, set(tagger.labels))
    method = f"{folds}-fold cross-validation over {len(examples)} example documents."
    if any(example.coverage < 1 for example in examples):
        method += " Some are partly labelled, so precision is understated."
    return method, compared


def evaluate(nlp: Language, test: Examples | None = None) -> Evaluation:
    """Scores of `doc.ents` on exact characters, for the taught labels and the test file's."""
    tagger = our_tagger(nlp)
    labels = set(tagger.labels)
    if test is None:
        method, compared = _cross_validate(nlp, tagger)
    else:
        records = read_examples(test, nlp.make_doc)
        labels |= {m.label for r in records for marks in (r.marks, *r.alternatives) for m in marks}
        compared = compare([x for _, x in nlp.pipeline], tagger, nlp.make_doc, records, labels)
        method = f"A test set of {len(records)} documents."
        taught = {example.text for example in tagger.support_set.examples}
        if seen := sum(record.text in taught for record in records):
            method += f" {seen} of them are among the examples, so the scores are too high."
    if not any(c.gold for c in compared):
        raise FewshotError("No document has a mention, so there is nothing to score.")
    held_out = [mistake for c in compared for mistake in c.mistakes] if test is None else []
    return _summarise(method, compared, sorted(labels), find_suspects(tagger, held_out))


def _summarise(
    method: str, compared: Sequence[Compared], labels: list[str], suspects: list[Suspect]
) -> Evaluation:
    confusions: Counter[tuple[str, str]] = Counter()
    for c in compared:
        gold, found = ({x[:2]: x[2] for x in spans} for spans in (c.gold, c.found))
        confusions.update((gold.get(at, NOTHING), found.get(at, NOTHING)) for at in gold | found)
    golds = Counter(mark.label for c in compared for mark in c.gold)
    founds = Counter(span.label for c in compared for span in c.found)
    by_label = {x: Score.of(confusions[x, x], founds[x], golds[x]) for x in labels}

    scores, is_hit = [], []
    for c in compared:
        marks = set(c.gold)
        scores += [span.score for span in c.possible]
        is_hit += [span[:3] in marks for span in c.possible]
    kept = np.array(scores) >= np.array(THRESHOLDS)[:, None]
    by_threshold = {
        least: Score.of(int(row @ np.array(is_hit, int)), int(row.sum()), golds.total())
        for least, row in zip(THRESHOLDS, kept, strict=True)
    }
    counts = np.array([_counts(c.gold, c.found) for c in compared])
    mistakes = [mistake for c in compared for mistake in c.mistakes]
    overall = Score.of(*counts.sum(0).tolist())
    return Evaluation(
        method, overall, interval(counts), by_label, confusions, by_threshold, mistakes, suspects
    )
