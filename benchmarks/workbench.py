"""The working loop, simulated with gold labels. A finished row is never run again."""

import copy
import random
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import typer

from spacy_fewshot.data.types import Sentence
from spacy_fewshot.errors import FewshotWarning
from spacy_fewshot.workbench.evaluation import evaluate
from spacy_fewshot.workbench.suggestions import suggest

from . import identifiers
from .accuracy import fewshot, ruler
from .domains import Domain, blank, entities, f1, find_domains, records, tag
from .results import Results

Figures = dict[str, float]
CORRECTIONS = 3


def score(domain: Domain, support: list[Sentence], **config: Any) -> float:
    nlp = fewshot("prompt_protonet", support, domain.names, **config)
    return f1([entities(doc) for doc in tag(nlp, domain.scored)], domain.scored)


def suggestions(domain: Domain) -> Figures:
    start = domain.supports(1)[0]
    pool = {" ".join(s.words): s for s in domain.train if s not in start}
    docs = suggest(fewshot("prompt_protonet", start, domain.names), pool, 30)
    chosen = [pool[text] for doc in docs if (text := doc.text.strip()) in pool]
    at_random = random.Random(0).sample(list(pool.values()), 30)
    return {"suggested": score(domain, start + chosen), "random": score(domain, start + at_random)}


def partial(domain: Domain) -> Figures:
    rng, complete = random.Random(0), domain.supports(20)[0]
    half = [
        replace(s, mentions=tuple(m for m in s.mentions if rng.random() < 0.5)) for s in complete
    ]
    return {"complete": score(domain, complete), "partial": score(domain, half, partial=True)}


def _terms(sentences: list[Sentence], most: int | None = None) -> dict[str, list[str]]:
    terms: dict[str, dict[str, None]] = {}
    for s in sentences:
        for m in s.mentions:
            terms.setdefault(m.label, {})[" ".join(s.text(m))] = None
    return {label: list(words)[:most] for label, words in terms.items()}


def five_terms(domain: Domain) -> Figures:
    terms = _terms(random.Random(0).sample(domain.train, len(domain.train)), 5)
    return {"names": score(domain, []), "terms": score(domain, [], terms=terms)}


def all_terms(domain: Domain) -> Figures:
    rules = tag(ruler(domain.train, domain.names), domain.scored)
    return {
        "entity_ruler": f1([entities(doc) for doc in rules], domain.scored),
        "terms": score(domain, domain.supports(5)[0], terms=_terms(domain.train)),
    }


def cross_validation(domain: Domain) -> Figures:
    nlp = fewshot("prompt_protonet", domain.supports(20)[0], domain.names)
    test = f1([entities(doc) for doc in tag(nlp, domain.scored)], domain.scored)
    return {"estimate": evaluate(nlp).overall.f1, "test": test}


def corrections(domain: Domain) -> Figures:
    """Add a wrongly tagged sentence. `others` is the change in F1 on labels not in its error."""
    support, gold = domain.supports(5)[0], domain.scored
    before = [entities(doc) for doc in tag(fewshot("prompt_protonet", support, domain.names), gold)]
    wrong = [(s, found) for s, found in zip(gold, before, strict=True) if found != set(s.mentions)]
    fixed, changes = [], []
    for sentence, found in wrong[:CORRECTIONS]:
        # The same state as `add_examples` gives, without fitting the old set again first.
        nlp = fewshot("prompt_protonet", [*support, sentence], domain.names)
        fixed.append(entities(tag(nlp, [sentence])[0]) == set(sentence.mentions))
        others = {
            x: x for x in domain.names if x not in {m.label for m in found ^ set(sentence.mentions)}
        }
        old, new = (
            f1(
                [{m for m in row if m.label in others} for row in rows],
                [s.relabel(others) for s in gold],
            )
            for rows in (before, [entities(doc) for doc in tag(nlp, gold)])
        )
        changes.append(new - old)
    return {"fixed": 100 * float(np.mean(fixed)), "others": float(np.mean(changes))}


def own_examples(domain: Domain) -> Figures:
    support = domain.supports(5)[0]
    docs = tag(fewshot("prompt_protonet", support, domain.names), support)
    hits = [m in entities(doc) for s, doc in zip(support, docs, strict=True) for m in s.mentions]
    return {"found": 100 * float(np.mean(hits))}


def quantisation(domain: Domain) -> Figures:
    """One tuned pipeline, served in int8 (where the CPU has it) and then in float32."""
    nlp, gold = fewshot("prompt_protonet", domain.supports(5)[0], domain.names), domain.scored
    default = f1([entities(doc) for doc in tag(nlp, gold)], gold)
    with mock.patch("spacy_fewshot.networks.int8.available", return_value=False):
        exact = f1([entities(doc) for doc in tag(copy.deepcopy(nlp), gold)], gold)
    return {"int8": default, "float32": exact}


def generated_identifiers() -> Figures:
    rng, nlp = random.Random(0), blank()
    support = identifiers.generate(identifiers.TEMPLATES[:6], rng)
    nlp.add_pipe("prompt_protonet", config={"examples": records(support)})
    tests = {"seen contexts": identifiers.TEMPLATES[:6], "new contexts": identifiers.TEMPLATES[6:]}
    gold = {name: identifiers.generate(templates * 30, rng) for name, templates in tests.items()}
    return {name: f1([entities(doc) for doc in tag(nlp, x)], x) for name, x in gold.items()}


TASKS: dict[str, Callable[[Domain], Figures]] = {
    task.__name__: task
    for task in (
        suggestions,
        partial,
        five_terms,
        all_terms,
        cross_validation,
        corrections,
        own_examples,
        quantisation,
    )
}


def _jobs(tasks: list[str], domains: list[Domain]) -> Iterator[tuple[dict, Callable[[], Figures]]]:
    for task in tasks:
        if task == "identifiers":
            yield {"task": task}, generated_identifiers
            continue
        for d in domains:
            yield (
                {"task": task, "domain": d.name, "split": d.split, "limit": d.limit},
                lambda t=task, d=d: TASKS[t](d),
            )  # type: ignore[misc]


def main(
    data: Path,
    results: Path,
    tasks: str = ",".join([*TASKS, "identifiers"]),
    split: str = "test",
    only: str = "the seven,the six",
    limit: int | None = None,
) -> None:
    """Run TASKS on the domains in DATA, and add a line for each to RESULTS (JSONL)."""
    warnings.simplefilter("ignore", FewshotWarning)
    kept = Results(results)
    for key, job in _jobs(tasks.split(","), find_domains(data, split, limit, only)):
        print(kept.row(key, job), flush=True)


if __name__ == "__main__":
    typer.run(main)
