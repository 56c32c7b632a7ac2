"""The papers' protocols on their official episodes. A finished row is never run again."""

from functools import partial
from itertools import islice, product
from pathlib import Path

import spacy
import typer

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.episode_files import read_episodes, read_names
from spacy_fewshot.research.protocols import evaluate_episodes, evaluate_low_resource

from .results import Results

app = typer.Typer()
SYSTEMS = {"three_stage": "three_stage", "proml": "proml/model-best"}


@app.command()
def few_nerd(
    data: Path,
    training: Path,
    results: Path,
    count: int = 500,
    tuned_count: int = 100,
    ways: str = "5,10",
) -> None:
    """Score the workflow's runs TRAINING/inter and TRAINING/intra on DATA/{inter,intra}."""
    names = read_names(data / "labels.json")
    for n, shots, mode, system in product(ways.split(","), (1, 5), ("inter", "intra"), SYSTEMS):
        size = tuned_count if system == "three_stage" else count
        episodes = islice(
            read_episodes(data / mode / f"episodes_{n}_{shots}.jsonl.gz", names), size
        )
        key = {"system": system, "data": mode, "ways": int(n), "shots": shots, "episodes": size}
        nlp = spacy.load(training / mode / SYSTEMS[system])
        print(Results(results).row(key, partial(evaluate_episodes, nlp, episodes)), flush=True)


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
