"""The papers' protocols on their official episodes. What is finished is never run again."""

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from itertools import islice, product
from pathlib import Path

import spacy
import torch
import typer

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.episode_files import read_episodes, read_names
from spacy_fewshot.papers.protocols import evaluate_episodes, evaluate_low_resource
from spacy_fewshot.pretraining.start import ENCODER

from .few_nerd.episodes import Mode, Size
from .few_nerd.scoring import TUNE_STEPS, Scoring
from .few_nerd.stages import STAGES, Stages
from .few_nerd.systems import ABLATIONS, ALL, SWEEPS, SYSTEMS
from .few_nerd.training import read_log
from .results import Results, Row

app = typer.Typer()
CPU_STEPS = 1000
GROUPS = {"main": SYSTEMS, "ablations": ABLATIONS, "sweeps": SWEEPS}
SIZES = ((5, 1), (5, 5), (10, 1), (10, 5))
# Gives a row's key, and its figures.
Job = Callable[[], tuple[Row, Row]]


def _key(stages: Stages, stage: str) -> Row:
    recipe = stages.recipe(stage)
    return {
        "data": stages.mode.name,
        "encoder": recipe.encoder,
        "steps": recipe.steps,
        "batch": recipe.batch,
    }


def _curve(stages: Stages, stage: str) -> tuple[Row, Row]:
    folder = stages.trained(stage)
    return {"curve": stage, **_key(stages, stage), "run": folder.name}, {"log": read_log(folder)}


def _score(scoring: Scoring, name: str, size: Size, paired: bool) -> tuple[Row, Row]:
    row = scoring.row(name, size, paired)
    key = {"system": name, "ways": size[0], "shots": size[1], "run": row.pop("run")}
    return key | _key(scoring.stages, row["stages"][0]), row


def _is_run(name: str, mode: str, size: Size) -> bool:
    """Ablations run on INTER 5-way 1-shot."""
    return name in SYSTEMS or (mode, size) == ("inter", SIZES[0])


def _in_worker(job: Job) -> tuple[Row, Row]:
    torch.set_num_threads(1)
    try:
        return job()
    finally:
        torch.cuda.empty_cache()


def _done(jobs: Sequence[Job], workers: int) -> Iterator[tuple[Row, Row]]:
    if workers == 1:
        yield from (job() for job in jobs)
        return
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        yield from (x.result() for x in as_completed(pool.submit(_in_worker, x) for x in jobs))


@app.command()
def few_nerd(
    data: Path,
    runs: Path,
    results: Path,
    configs: Path | None = None,
    encoder: str | None = None,
    steps: int | None = None,
    batch: int | None = None,
    count: int = 500,
    tuned_count: int = 100,
    dev_count: int = 200,
    choice_count: int | None = None,
    tune_steps: int = TUNE_STEPS,
    systems: str = "main,ablations",
    modes: str = "inter,intra",
    sizes: str = ",".join(f"{ways}-{shots}" for ways, shots in SIZES),
    gpu_id: int = -1,
    workers: int = 1,
) -> None:
    """Train into RUNS on DATA/{inter,intra}, and score. Several commands can share RUNS.

    Without --configs, it trains a small encoder for as long as suits a CPU.
    """
    if configs is None:
        configs, encoder, steps = Path("configs"), encoder or ENCODER, steps or CPU_STEPS
    names = [name for word in systems.split(",") for name in GROUPS.get(word, [word])]
    if unknown := sorted(set(names) - set(ALL)):
        raise typer.BadParameter(f"Unknown systems {unknown}. Choose from {[*GROUPS, *ALL]}.")
    known_sizes = {f"{ways}-{shots}": (ways, shots) for ways, shots in SIZES}
    if unknown := sorted(set(sizes.split(",")) - set(known_sizes)):
        raise typer.BadParameter(f"Unknown sizes {unknown}. Choose from {list(known_sizes)}.")
    device = "cpu" if gpu_id < 0 else f"cuda:{gpu_id}"
    stages = {
        mode: Stages(Mode(data, mode), runs, configs, encoder, steps, device, dev_count, batch)
        for mode in modes.split(",")
    }
    cells = product(map(known_sizes.__getitem__, sizes.split(",")), stages, names)
    rows = [(size, mode, name) for size, mode, name in cells if _is_run(name, mode, size)]
    needed = {(x, mode) for _, mode, name in rows for y in ALL[name].setups for x in y.stages}
    needed |= {(teacher, mode) for x, mode in needed if (teacher := STAGES[x].teacher)}
    jobs: list[Job] = [
        partial(_curve, stages[mode], stage)
        for stage, mode in product(STAGES, stages)
        if (stage, mode) in needed
    ]
    for size, mode, name in rows:
        scoring = Scoring(stages[mode], count, tuned_count, tune_steps, choice_count)
        jobs.append(partial(_score, scoring, name, size, paired=ALL[name].against in names))
    for key, figures in _done(jobs, workers):
        print(Results(results).row(key, figures.copy), flush=True)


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
