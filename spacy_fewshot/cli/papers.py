"""The commands for the papers' protocols."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
lazy import spacy

from ..outputs import output_file, protecting
from .workbench import Names, Output
lazy from ..data.episode_files import read_names
lazy from ..data.sampling import select_labels
lazy from ..papers import systems
lazy from ..papers.protocols import evaluate_episodes, evaluate_low_resource
lazy from ..pipeline.docbins import load_episodes
lazy from ..workbench.conversion import labelled_sentences
lazy from ..workbench.pipelines import load, save

app = Typer(help="The two papers' systems and protocols.", no_args_is_help=True)
Stage = Annotated[Path | None, Option(help="A checkpoint, or a pipeline that `spacy train` left.")]


def _load(pipeline: str, gpu_id: int) -> Any:
    if gpu_id >= 0:
        spacy.require_gpu(gpu_id)
    return load(pipeline)


def _report(scores: dict[str, Any], output: Path | None) -> None:
    print(json.dumps(scores))
    if output:
        with output_file(output) as file:
            file.write(json.dumps(scores, indent=1).encode())


@app.command()
def assemble(
    output: Path,
    recognizer: Stage = None,
    classifier: Stage = None,
    proml: Stage = None,
    tune_steps: Annotated[int | None, Option(help="Support tuning; 0 turns it off.")] = None,
    radius: float | None = None,
    neighbours: int | None = None,
) -> None:
    """Join trained stages into one pipeline."""
    given = {"radius": radius, "neighbours": neighbours}
    settings = {key: value for key, value in given.items() if value is not None}
    stages = (recognizer, classifier, proml)
    with protecting(*stages, output=output):
        save(systems.assemble(*stages, tune_steps=tune_steps, settings=settings), output)


@app.command()
def episodes(
    pipeline: str,
    source: Annotated[Path, Argument(help="An episode file, or a folder that convert wrote.")],
    count: Annotated[int | None, Option(min=1, help="Score only the first so many.")] = None,
    names: Names = None,
    output: Output = None,
    gpu_id: int = -1,
) -> None:
    """Episode evaluation: fit on each support set and score its query."""
    with protecting(pipeline, source, names, output=output):
        chosen = islice(load_episodes(source, read_names(names)), count)
        _report(evaluate_episodes(_load(pipeline, gpu_id), chosen), output)


@app.command()
def low_resource(
    pipeline: str,
    pool: Annotated[Path, Argument(help="Labelled sentences to draw support sets from.")],
    test: Path,
    shots: Annotated[int, Option(min=1)] = 5,
    runs: Annotated[int, Option(min=1)] = 10,
    only: Annotated[str, Option(help="Tag-set extension: the labels to keep, with commas.")] = "",
    names: Names = None,
    output: Output = None,
    gpu_id: int = -1,
) -> None:
    """Low-resource evaluation: several support sets against a whole test set."""
    with protecting(pipeline, pool, test, names, output=output):
        parts = [labelled_sentences(path) for path in (pool, test)]
        if only:
            parts = [select_labels(part, only.split(","), keep=True) for part in parts]
        nlp = _load(pipeline, gpu_id)
        scores = evaluate_low_resource(nlp, parts[0], parts[1], shots, runs, read_names(names))
        _report(scores, output)
