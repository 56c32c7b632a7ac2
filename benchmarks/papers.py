"""The papers' protocols on their official episodes. What is finished is never run again."""

from functools import partial
from itertools import islice, product
from pathlib import Path
from typing import Any

import spacy
import typer
from spacy.language import Language

from spacy_fewshot.data.corpus import json_lines, read_sentences
from spacy_fewshot.data.episode_files import read_episodes, read_names
from spacy_fewshot.papers.protocols import evaluate_episodes, evaluate_low_resource
from spacy_fewshot.papers.systems import assemble

from .results import ROOT, Results, Row
from .stages import ENCODER, LOG, STAGES, Stages

app = typer.Typer()
# By the number of shots, chosen on dev: steps of support tuning, and ProML's neighbours.
TUNE_STEPS = {1: 8, 5: 16}
NEIGHBOURS = {1: 3, 5: 8}
THREE_STAGES = {"recognizer": "student", "classifier": "classifier"}
# The arguments of `assemble`, with stages by name.
SYSTEMS: dict[str, dict[str, Any]] = {"three_stage": THREE_STAGES, "proml": {"proml": "proml"}}
ABLATIONS: dict[str, dict[str, Any]] = {
    "no_soft": THREE_STAGES | {"recognizer": "teacher"},
    "no_prompt": THREE_STAGES | {"classifier": "no_prompt"},
    "neither": {"recognizer": "teacher", "classifier": "no_prompt"},
    "untuned": THREE_STAGES | {"tune_steps": 0},
    "untuned_no_soft": THREE_STAGES | {"recognizer": "teacher", "tune_steps": 0},
    "gold_spans": {"classifier": "classifier"},
    "gold_spans_no_prompt": {"classifier": "no_prompt"},
    **{name: {"proml": name} for name in ("plain", "a", "b", "plain_b")},
    "one_neighbour": {"proml": "proml", "neighbours": 1},
}


def _is_tuned(system: dict[str, Any]) -> bool:
    return "recognizer" in system and system.get("tune_steps") != 0


def _pipeline(stages: Stages, mode: str, shots: int, system: dict[str, Any]) -> Language:
    steps = TUNE_STEPS[shots] if _is_tuned(system) else 0
    parts = ("recognizer", "classifier", "proml")
    trained = (system.get(part) and stages.trained(mode, system[part]) for part in parts)
    settings = {"neighbours": system.get("neighbours", NEIGHBOURS[shots])}
    return assemble(*trained, tune_steps=steps, settings=settings)


def _score(stages: Stages, system: dict[str, Any], key: Row) -> Row:
    mode, ways, shots = key["data"], key["ways"], key["shots"]
    names = read_names(stages.data / "labels.json")
    episodes = read_episodes(stages.data / mode / f"episodes_{ways}_{shots}.jsonl.gz", names)
    nlp = _pipeline(stages, mode, shots, system)
    return evaluate_episodes(nlp, islice(episodes, key["episodes"]))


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
    """Train into RUNS on DATA/{inter,intra}, and score. Ablations are on INTER 5-way 1-shot."""
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    stages, kept = Stages(data, runs, configs, encoder, steps, gpu_id), Results(results)
    for ways, shots, mode, name in product((5, 10), (1, 5), modes.split(","), systems.split(",")):
        if name in SYSTEMS or (mode, ways, shots) == ("inter", 5, 1):
            system = (SYSTEMS | ABLATIONS)[name]
            key = {"system": name, "data": mode, "ways": ways, "shots": shots, "encoder": encoder}
            key["episodes"] = tuned_count if _is_tuned(system) else count
            print(kept.row(key, partial(_score, stages, system, key)), flush=True)
    for mode, stage in product(modes.split(","), STAGES):
        if (log := runs / mode / stage / LOG).exists():
            kept.row({"curve": stage, "data": mode, "encoder": encoder}, partial(_curve, log))


@app.command()
def bert_base(data: Path, runs: Path, results: Path, steps: int = 30, gpu_id: int = -1) -> None:
    """Train the published configs for a few steps on DATA/inter, and keep their losses."""
    encoder = "google-bert/bert-base-uncased"
    configs = ROOT / "configs/bert-base"
    # ProML's step is one episode and the others' four, so each sees as many.
    for stage, times in {"teacher": 1, "student": 1, "classifier": 1, "proml": 4}.items():
        stages = Stages(data, runs, configs, encoder, times * steps, gpu_id, 2, warmup_steps=3)
        log = stages.trained("inter", stage).with_name(LOG)
        key = {"curve": stage, "data": "inter", "encoder": encoder}
        print(Results(results).row(key, partial(_curve, log)), flush=True)


def _curve(log: Path) -> Row:
    """The mean loss a step since the last evaluation, and the dev score."""
    rows = list(json_lines(log))[1:]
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
