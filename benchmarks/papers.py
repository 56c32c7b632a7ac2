"""The papers' protocols on their official episodes. What is finished is never run again."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import spacy
import typer

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.episode_files import read_episodes, read_names
from spacy_fewshot.outputs import output_file
from spacy_fewshot.papers.protocols import (
    count_episodes,
    evaluate_episodes,
    evaluate_low_resource,
    summarise,
)
from spacy_fewshot.papers.systems import assemble
from spacy_fewshot.pipeline.docbins import load_episodes
from spacy_fewshot.scores import f1
from spacy_fewshot.workbench.pipelines import our_pipes

from .remembering import sentences_remembered
from .results import Results, Row
from .stages import (
    ALPHAS,
    ENCODER,
    LAMBDAS,
    RHOS,
    STAGES,
    UNKNOWN_SHARES,
    Stages,
    checksum,
    fingerprint,
    read_log,
)
from .thresholds import best_threshold

app = typer.Typer()
# By the number of shots, chosen on dev: steps of support tuning, and ProML's neighbours.
TUNE_STEPS = {1: 8, 5: 16}
NEIGHBOURS = {1: 3, 5: 8}
RESAMPLES = 2000
Counts = Sequence[Counter[str]]


class System(NamedTuple):
    """Each part names its stage, or with commas several, of which the best on dev is taken."""

    recognizer: str = ""
    classifier: str = ""
    proml: str = ""
    span_softmax: str = ""
    tuned: bool = False
    neighbours: int | None = None
    # The system that an ablation is compared with.
    against: str = ""


SYSTEMS = {
    "three_stage": System("student", "classifier", tuned=True),
    "proml": System(proml="proml"),
    "span_softmax": System(span_softmax="span_softmax"),
    "span_softmax_tuned": System(span_softmax="span_softmax", tuned=True, against="span_softmax"),
}
ABLATIONS = {
    "no_soft": System("teacher", "classifier", tuned=True, against="three_stage"),
    "no_prompt": System("student", "no_prompt", tuned=True, against="three_stage"),
    "neither": System("teacher", "no_prompt", tuned=True, against="three_stage"),
    "untuned": System("student", "classifier", against="three_stage"),
    "untuned_no_soft": System("teacher", "classifier", against="untuned"),
    "gold_spans": System(classifier="classifier"),
    "gold_spans_no_prompt": System(classifier="no_prompt", against="gold_spans"),
    **{name: System(proml=name, against="proml") for name in ("plain", "a", "b", "plain_b")},
    "one_neighbour": System(proml="proml", neighbours=1, against="proml"),
}
# Changes to the losses, and sweeps of their weights. They run only when `--systems` names them.
VARIANTS = {
    "doubled": System("doubled", "classifier", tuned=True, against="three_stage"),
    "partly_unknown": System(",".join(UNKNOWN_SHARES), "classifier", tuned=True, against="no_soft"),
    **{f"lambda_{x}": System(f"lambda_{x}", "classifier", against="untuned") for x in LAMBDAS},
    **{f"alpha_{x}": System(classifier=f"alpha_{x}", against="gold_spans") for x in ALPHAS},
    **{f"rho_{x}": System(proml=f"rho_{x}", against="proml") for x in RHOS},
}
ALL = SYSTEMS | ABLATIONS | VARIANTS


def paired_difference(ours: Counts, theirs: Counts) -> Row:
    """The difference in pooled F1 on the episodes that both scored, with a 95% interval.

    Each resample takes the same episodes for both, so the episodes' own difficulty cancels out.
    """
    pairs = list(zip(ours, theirs, strict=False))
    counts = np.array([[[x["hits"], x["found"], x["gold"]] for x in pair] for pair in pairs])

    def difference(sample: np.ndarray) -> float:
        first, second = f1(*sample.sum(0).T)
        return float(first - second)

    rng = np.random.default_rng(0)
    samples = [difference(rng.choice(counts, len(counts))) for _ in range(RESAMPLES)]
    return {
        "paired_episodes": len(counts),
        "difference": difference(counts),
        "difference_interval": np.percentile(samples, [2.5, 97.5]).tolist(),
    }


def _counts(
    stages: Stages, system: System, mode: str, ways: int, shots: int, count: int
) -> tuple[str, Counts]:
    """A name for all that the result depends on, and the counts of each episode."""
    models = [stages.best(mode, part.split(",")) if part else None for part in system[:4]]
    steps = TUNE_STEPS[shots] if system.tuned else 0
    settings = {"neighbours": system.neighbours or NEIGHBOURS[shots]}
    source = stages.data / mode / f"episodes_{ways}_{shots}.jsonl.gz"
    trained = [model and model.parent.name for model in models]
    run = fingerprint(trained, steps, settings, checksum(source), count)
    path = stages.runs / mode / f"counts-{run}.json"
    if not path.exists():
        episodes = islice(read_episodes(source, read_names(stages.data / "labels.json")), count)
        if whole := models.pop():
            nlp = spacy.blank("en")
            nlp.add_pipe("prompt_protonet", config={"checkpoint": str(whole), "tune_steps": steps})
        else:
            nlp = assemble(*models, tune_steps=steps, settings=settings)
        with sentences_remembered(nlp):
            if whole:
                dev = load_episodes(stages.episodes(mode, "dev", ((ways, shots),)))
                our_pipes(nlp)[0].threshold = best_threshold(nlp, dev)
            rows = count_episodes(nlp, episodes)
        with output_file(path) as file:
            file.write(json.dumps(rows).encode())
    return run, [Counter(row) for row in json.loads(path.read_bytes())]


def _is_run(name: str, mode: str, ways: int, shots: int) -> bool:
    """Ablations run on INTER 5-way 1-shot. That of tuning runs on INTRA too, where it counts."""
    return name in SYSTEMS or ((ways, shots) == (5, 1) and (mode == "inter" or name == "untuned"))


@app.command()
def few_nerd(
    data: Path,
    runs: Path,
    results: Path,
    encoder: str = ENCODER,
    configs: Path = Path("configs"),
    steps: int = 1000,
    count: int = 500,
    tuned_count: int = 100,
    systems: str = ",".join([*SYSTEMS, *ABLATIONS]),
    modes: str = "inter,intra",
    gpu_id: int = -1,
) -> None:
    """Train into RUNS on DATA/{inter,intra}, and score."""
    if unknown := sorted(set(systems.split(",")) - set(ALL)):
        raise typer.BadParameter(f"Unknown systems {unknown}. Choose from {list(ALL)}.")
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    stages, kept = Stages(data, runs, configs, encoder, steps, gpu_id), Results(results)

    def counts(name: str, mode: str, ways: int, shots: int) -> tuple[str, Counts]:
        episodes = tuned_count if ALL[name].tuned else count
        return _counts(stages, ALL[name], mode, ways, shots, episodes)

    for ways, shots, mode, name in product((5, 10), (1, 5), modes.split(","), systems.split(",")):
        if _is_run(name, mode, ways, shots):
            run, rows = counts(name, mode, ways, shots)
            scores = summarise(rows)
            if against := ALL[name].against:
                other_run, others = counts(against, mode, ways, shots)
                run = fingerprint(run, other_run)
                scores |= {"against": against, **paired_difference(rows, others)}
            key = {"system": name, "data": mode, "ways": ways, "shots": shots, "encoder": encoder}
            print(kept.row(key | {"run": run}, scores.copy), flush=True)
    for mode, stage in product(modes.split(","), STAGES):
        if (folder := stages.folder(mode, stage)).exists():
            key = {"curve": stage, "data": mode, "encoder": encoder, "run": folder.name}
            kept.row(key, partial(_curve, folder))


def _curve(folder: Path) -> Row:
    """The mean loss a step since the last evaluation, and the dev score."""
    rows = read_log(folder)[1:]
    return {
        "steps": [row["step"] for row in rows],
        "loss": [sum(row["losses"].values()) / rows[0]["step"] for row in rows],
        "dev": [100 * row["score"] for row in rows],
    }


@app.command()
def shipped(data: Path, results: Path, count: int | None = None, runs: int = 10) -> None:
    """Score the shipped checkpoint on DATA/crossdataset, and on DATA/domains/{wnut17,gum}."""
    nlp, kept = spacy.blank("en"), Results(results)
    nlp.add_pipe("prompt_protonet")
    for shots, (name, domain) in product((1, 5), [("wiki", "gum"), ("social", "wnut17")]):
        folder = data / "domains" / domain
        names = read_names(folder / "labels.json")
        episodes = islice(
            read_episodes(data / f"crossdataset/{name}_{shots}shot.json.gz", names), count
        )
        key = {"system": "shipped", "data": name, "shots": shots, "limit": count}
        print(kept.row(key, partial(evaluate_episodes, nlp, episodes)), flush=True)
        pool, test = (read_sentences(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
        key = {"system": "shipped", "data": domain, "shots": shots, "episodes": runs}
        print(
            kept.row(key, partial(evaluate_low_resource, nlp, pool, test, shots, runs, names)),
            flush=True,
        )


if __name__ == "__main__":
    app()
