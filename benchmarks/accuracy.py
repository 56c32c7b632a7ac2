"""F1 on each dataset, through `add_pipe` and `doc.ents`. A finished row is never run again."""

import json
import random
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer
from spacy.language import Language
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from spacy_fewshot.data.datasets import Dataset, only_labels
from spacy_fewshot.data.records import Record
from spacy_fewshot.errors import FewshotWarning
from spacy_fewshot.pipeline.sources import read_docs

from .results import Results, Row
from .scoring import as_json, blank, datasets, f1, group_of, tag, taught

THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8)
NER_EPOCHS, NER_LEAST_STEPS = 10, 150
RECOGNIZER = "fewshot_span_recognizer"


def two_pipes(data: Dataset, support: Sequence[Record], **config: Any) -> Language:
    nlp = taught(data, support, RECOGNIZER, **config)
    config |= {"examples": as_json(support), "labels": data.names, "candidates": RECOGNIZER}
    nlp.add_pipe("prompt_protonet", config=config)
    return nlp


def spacy_ner(data: Dataset, support: Sequence[Record], **_: Any) -> Language:
    """spaCy's default `ner`, trained from nothing on the examples."""
    fix_random_seed(0)
    nlp = blank(data)
    nlp.add_pipe("ner")
    docs = read_docs(support, nlp.make_doc)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    optimizer, steps, epochs = nlp.initialize(lambda: examples), 0, 0
    while epochs < NER_EPOCHS or steps < NER_LEAST_STEPS:
        for batch in minibatch(random.sample(examples, len(examples)), 8):
            nlp.update(batch, sgd=optimizer, drop=0.1)
            steps += 1
        epochs += 1
    return nlp


def ruler(data: Dataset, support: Sequence[Record], **_: Any) -> Language:
    nlp = blank(data)
    pipe: Any = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    marks = ((x.text[start:end], label) for x in support for start, end, label in x.marks)
    pipe.add_patterns([{"label": label, "pattern": words} for words, label in marks])
    return nlp


SYSTEMS: dict[str, Callable[..., Language]] = {
    "prompt_protonet": taught,
    "proml_tagger": partial(taught, factory="proml_tagger"),
    "two_pipes": two_pipes,
    "ner": spacy_ner,
    "entity_ruler": ruler,
}


def measure(nlp: Language, gold: Sequence[Record]) -> Row:
    """For `prompt_protonet` also F1 at each threshold, and the calibration error in ten bins.

    Entities are chosen best first, so a lower threshold only adds to those of a higher one.
    """
    if nlp.pipe_names != ["prompt_protonet"]:
        return {"f1": f1(tag(nlp, gold), gold)}
    pipe: Any = nlp.get_pipe("prompt_protonet")
    with pipe.using_threshold(THRESHOLDS[0]):
        possible = tag(nlp, gold)

    def over(least: float) -> list[dict]:
        return [{mark: p for mark, p in spans.items() if p >= least} for spans in possible]

    found = list(zip(over(pipe.method.threshold), gold, strict=True))
    pairs = [(p, mark in record.marks) for spans, record in found for mark, p in spans.items()]
    scores, right = np.array(pairs).reshape(-1, 2).T
    gaps = np.bincount((scores * 10).astype(int).clip(max=9), scores - right, 10)
    empty = [bool(spans) for spans, record in found if not record.marks]
    return {
        "f1": f1([spans for spans, _ in found], gold),
        "empty": len(empty),
        "false_alarms": sum(empty),
        "f1_by_threshold": [round(f1(over(least), gold), 2) for least in THRESHOLDS],
        "calibration_error": np.abs(gaps).sum() / max(len(scores), 1),
    }


def run(data: Dataset, system: str, setting: str, sets: int, names: Path, **config: Any) -> Row:
    """`setting` is a number of shots, `n100` (random examples), `one-label`, or a change to five
    shots: `opaque` or `translated` label names, `lower`-cased text, or `unlabelled` text.
    """
    build, gold = partial(SYSTEMS[system], data), data.scored
    if setting == "one-label":
        runs = []
        for label in data.single_labels():
            nlp = build(data.five_positives(label), labels={label: data.names[label]}, **config)
            runs.append({"label": label} | measure(nlp, only_labels(gold, [label])))
        return {"runs": runs}
    if setting.startswith("n"):
        size = int(setting[1:])
        supports = [random.Random(0).sample(data.train, size)] if size <= len(data.train) else []
    else:
        supports = data.supports(int(setting) if setting.isdigit() else 5)[:sets]
    if setting == "opaque":
        config["labels"] = {label: f"T{i}" for i, label in enumerate(data.names, 1)}
    if setting == "translated":
        config["labels"] = json.loads(names.read_text(encoding="utf-8"))[data.name]
    if setting == "lower":
        gold = [replace(x, text="".join(c.lower()[0] for c in x.text)) for x in gold]
    if setting == "unlabelled":
        config["unlabelled"] = [record.text for record in data.train]
    return {"runs": [measure(build(support, **config), gold) for support in supports]}


def main(
    data: Path,
    results: Path,
    systems: str = "prompt_protonet",
    settings: str = "5",
    split: str = "test",
    sets: int = 3,
    only: str = "",
    limit: int | None = None,
    checkpoint: str | None = None,
    names: Path = Path("names.json"),
) -> None:
    """Score SYSTEMS on the datasets under DATA, and add a line for each to RESULTS (JSONL).

    SYSTEMS are prompt_protonet, proml_tagger, two_pipes, ner and entity_ruler. SETTINGS are
    numbers of shots, n100 (random examples), one-label, opaque, translated, lower and unlabelled.
    For the `translated` setting, NAMES maps each dataset to its labels' words.
    """
    warnings.simplefilter("ignore", FewshotWarning)
    kept, found = Results(results), datasets(data, split, limit, only)
    for setting, system in product(settings.split(","), systems.split(",")):
        means: dict[str, list[float]] = {}
        for dataset in found:
            key: Row = {"system": system, "setting": setting, "domain": dataset.name}
            key |= {"group": group_of(dataset), "split": split, "limit": limit}
            key |= {"checkpoint": checkpoint and Path(checkpoint).name}
            work = partial(run, dataset, system, setting, sets, names, checkpoint=checkpoint)
            if runs := kept.row(key, work)["runs"]:
                means.setdefault(key["group"], []).append(np.mean([row["f1"] for row in runs]))
        print(system, setting, *(f"| {g}: {np.mean(v):.1f}" for g, v in means.items()), flush=True)


if __name__ == "__main__":
    typer.run(main)
