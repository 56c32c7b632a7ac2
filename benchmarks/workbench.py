"""Terms, partial labels, corrections and values, simulated with gold labels. It resumes."""

import random
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer

from spacy_fewshot.data.datasets import Dataset, only_labels
from spacy_fewshot.data.records import Record
from spacy_fewshot.errors import FewshotWarning
from spacy_fewshot.workbench.evaluation import evaluate

from .accuracy import ruler
from .results import Results
from .scoring import CROSSNER_MIT, datasets, f1, tag, taught

Figures = dict[str, float]
CORRECTIONS = 3


def score(data: Dataset, support: Sequence[Record], **config: Any) -> float:
    return f1(tag(taught(data, support, **config), data.scored), data.scored)


def partial_labels(data: Dataset) -> Figures:
    rng, complete = random.Random(0), data.supports(20)[0]
    half = [replace(x, marks=tuple(m for m in x.marks if rng.random() < 0.5)) for x in complete]
    return {"complete": score(data, complete), "partial": score(data, half, partial=True)}


def five_terms(data: Dataset) -> Figures:
    return {"names": score(data, []), "terms": score(data, [], terms=data.terms(5))}


def all_terms(data: Dataset) -> Figures:
    return {
        "entity_ruler": f1(tag(ruler(data, data.train), data.scored), data.scored),
        "terms": score(data, data.supports(5)[0], terms=data.terms()),
    }


def by_value(data: Dataset) -> Figures:
    def values(record: Record) -> dict[str, Any]:
        found = defaultdict(list)
        for start, end, label in record.marks:
            found[label].append(record.text[start:end])
        return {"text": record.text, "entities": {x: sorted(set(y)) for x, y in found.items()}}

    supports = data.supports(5)
    return {
        "values": float(np.mean([score(data, [], examples=[*map(values, x)]) for x in supports])),
    }


def cross_validation(data: Dataset) -> Figures:
    nlp = taught(data, data.supports(20)[0])
    return {"estimate": evaluate(nlp).overall.f1, "test": f1(tag(nlp, data.scored), data.scored)}


def corrections(data: Dataset) -> Figures:
    """Add a wrongly tagged sentence. `others` is the change in F1 on labels not in its error."""
    support, gold = data.supports(5)[0], data.scored
    before = tag(taught(data, support), gold)
    wrong = [
        (x, found) for x, found in zip(gold, before, strict=True) if set(found) != set(x.marks)
    ]
    fixed, changes = [], []
    for record, found in wrong[:CORRECTIONS]:
        nlp = taught(data, [*support, record])
        fixed.append(set(tag(nlp, [record])[0]) == set(record.marks))
        others = set(data.names) - {m.label for m in set(found) ^ set(record.marks)}
        old, new = (
            f1([{m: 1 for m in x if m.label in others} for x in rows], only_labels(gold, others))
            for rows in (before, tag(nlp, gold))
        )
        changes.append(new - old)
    return {"fixed": 100 * float(np.mean(fixed)), "others": float(np.mean(changes))}


def own_examples(data: Dataset) -> Figures:
    support = data.supports(5)[0]
    pairs = zip(support, tag(taught(data, support), support), strict=True)
    return {"found": 100 * float(np.mean([m in found for x, found in pairs for m in x.marks]))}


TASKS: dict[str, Callable[[Dataset], Figures]] = {
    task.__name__: task
    for task in (
        partial_labels,
        five_terms,
        all_terms,
        by_value,
        cross_validation,
        corrections,
        own_examples,
    )
}


def main(
    data: Path,
    results: Path,
    tasks: str = ",".join(TASKS),
    split: str = "test",
    only: str = CROSSNER_MIT,
    limit: int | None = None,
) -> None:
    """Run TASKS on the datasets under DATA, and add a line for each to RESULTS (JSONL)."""
    warnings.simplefilter("ignore", FewshotWarning)
    for task, dataset in product(tasks.split(","), datasets(data, split, limit, only)):
        key = {"task": task, "domain": dataset.name, "split": split, "limit": limit}
        print(Results(results).row(key, partial(TASKS[task], dataset)), flush=True)


if __name__ == "__main__":
    typer.run(main)
