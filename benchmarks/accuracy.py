"""F1 on each domain, through `add_pipe` and `doc.ents`. A finished row is never run again."""

import random
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import typer
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.util import fix_random_seed, minibatch

from spacy_fewshot.data.augmentation import recase
from spacy_fewshot.data.types import Mention, Sentence
from spacy_fewshot.errors import FewshotWarning
from spacy_fewshot.pipeline.sources import read_docs

from .domains import Domain, blank, entities, f1, find_domains, records, tag
from .results import Results, Row

THRESHOLDS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8)
NER_EPOCHS, NER_LEAST_STEPS = 10, 150


def fewshot(
    factory: str, support: Sequence[Sentence], names: dict[str, str], **config: Any
) -> Language:
    nlp = blank()
    nlp.add_pipe(factory, config={"examples": records(support), "labels": names, **config})
    return nlp


def two_pipes(support: Sequence[Sentence], names: dict[str, str], **config: Any) -> Language:
    nlp = fewshot("fewshot_span_recognizer", support, names, **config)
    config |= {"examples": records(support), "labels": names}
    nlp.add_pipe("prompt_protonet", config={**config, "candidates": "fewshot_span_recognizer"})
    return nlp


def spacy_ner(support: Sequence[Sentence], names: dict[str, str], **_: Any) -> Language:
    """spaCy's default `ner`, trained from nothing on the examples."""
    fix_random_seed(0)
    nlp = blank()
    nlp.add_pipe("ner")
    docs = read_docs(records(support), nlp.make_doc)
    examples = [Example(nlp.make_doc(doc.text), doc) for doc in docs]
    optimizer, steps, epochs = nlp.initialize(lambda: examples), 0, 0
    while epochs < NER_EPOCHS or steps < NER_LEAST_STEPS:
        for batch in minibatch(random.sample(examples, len(examples)), 8):
            nlp.update(batch, sgd=optimizer, drop=0.1)
            steps += 1
        epochs += 1
    return nlp


def ruler(support: Sequence[Sentence], names: dict[str, str], **_: Any) -> Language:
    nlp = blank()
    patterns = [
        {"label": m.label, "pattern": " ".join(s.text(m))} for s in support for m in s.mentions
    ]
    pipe: Any = nlp.add_pipe("entity_ruler", config={"phrase_matcher_attr": "LOWER"})
    pipe.add_patterns(patterns)
    return nlp


SYSTEMS: dict[str, Callable[..., Language]] = {
    "prompt_protonet": lambda *args, **config: fewshot("prompt_protonet", *args, **config),
    "proml_tagger": lambda *args, **config: fewshot("proml_tagger", *args, **config),
    "two_pipes": two_pipes,
    "ner": spacy_ner,
    "entity_ruler": ruler,
}


def measure(found: Sequence[set[Mention]], gold: Sequence[Sentence]) -> Row:
    empty = [bool(spans) for spans, s in zip(found, gold, strict=True) if not s.mentions]
    return {"f1": f1(found, gold), "empty": len(empty), "false_alarms": sum(empty)}


def measure_entities(nlp: Language, gold: Sequence[Sentence]) -> Row:
    return measure([entities(doc) for doc in tag(nlp, gold)], gold)


def measure_scores(nlp: Language, gold: Sequence[Sentence]) -> Row:
    """Also F1 at each threshold, and the calibration error of the default's entities, in ten bins.

    Entities are chosen best first, so a lower threshold only adds to those of a higher one.
    """
    pipe: Any = nlp.get_pipe("prompt_protonet")
    default = pipe.method.threshold
    with pipe.using_threshold(THRESHOLDS[0]):
        docs: list[Doc] = tag(nlp, gold)
    scored = [{Mention(e.start, e.end, e.label_): e._.fewshot_score for e in d.ents} for d in docs]
    kept = {
        x: [{m for m, p in row.items() if p >= x} for row in scored] for x in (*THRESHOLDS, default)
    }
    pairs = [
        (p, m in s.mentions) for row, s in zip(scored, gold, strict=True) for m, p in row.items()
    ]
    scores, right = np.array([pair for pair in pairs if pair[0] >= default]).reshape(-1, 2).T
    gaps = np.bincount((scores * 10).astype(int).clip(max=9), scores - right, 10)
    return measure(kept[default], gold) | {
        "f1_by_threshold": [round(f1(kept[least], gold), 2) for least in THRESHOLDS],
        "calibration_error": np.abs(gaps).sum() / max(len(scores), 1),
        "overconfidence": gaps.sum() / max(len(scores), 1),
    }


def run(domain: Domain, system: str, setting: str, sets: int, **config: Any) -> list[Row]:
    """`setting` is a number of shots, `n100` (sentences), `opaque`, `lower` or `one-label`."""
    build, names, gold = SYSTEMS[system], domain.names, domain.scored
    if setting == "one-label":
        return [
            {"label": label}
            | measure_entities(
                build(domain.five_positives(label), {label: names[label]}, **config),
                [s.relabel({label: label}) for s in gold],
            )
            for label in domain.single_labels()
        ]
    if setting.startswith("n"):
        size = int(setting[1:])
        supports = (
            [random.Random(0).sample(domain.train, size)] if size <= len(domain.train) else []
        )
    else:
        supports = domain.supports(int(setting) if setting.isdigit() else 5)[:sets]
    if setting == "opaque":
        names = {label: f"T{i}" for i, label in enumerate(names, 1)}
    if setting == "lower":
        gold = [recase(s, str.lower) for s in gold]
    score = measure_scores if (system, setting) == ("prompt_protonet", "5") else measure_entities
    return [score(build(support, names, **config), gold) for support in supports]


def main(
    data: Path,
    results: Path,
    systems: str = "prompt_protonet,two_pipes,proml_tagger,ner,entity_ruler",
    settings: str = "5",
    split: str = "test",
    sets: int = 3,
    only: str = "",
    limit: int | None = None,
    checkpoint: Path | None = None,
) -> None:
    """Score SYSTEMS on the domains in DATA, and add a line a domain to RESULTS (JSONL)."""
    warnings.simplefilter("ignore", FewshotWarning)
    kept, domains = Results(results), find_domains(data, split, limit, only)
    for setting, system in product(settings.split(","), systems.split(",")):
        means: dict[str, list[float]] = {}
        for domain in domains:
            key = {
                "system": system,
                "setting": setting,
                "domain": domain.name,
                "group": domain.group,
            }
            key |= {"split": split, "limit": limit, "checkpoint": checkpoint and checkpoint.name}  # type: ignore[dict-item]
            config = {"checkpoint": checkpoint and str(checkpoint)}
            runs = kept.row(key, partial(_runs, domain, system, setting, sets, **config))["runs"]
            if runs:
                means.setdefault(domain.group, []).append(np.mean([row["f1"] for row in runs]))
        print(system, setting, *(f"| {g}: {np.mean(v):.1f}" for g, v in means.items()), flush=True)


def _runs(*args: Any, **config: Any) -> Row:
    return {"runs": run(*args, **config)}


if __name__ == "__main__":
    typer.run(main)
