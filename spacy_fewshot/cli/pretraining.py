"""The commands that make a checkpoint. Only `label-text` needs spaCy."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..errors import FewshotError
from ..outputs import protecting
lazy from ..data.datasets import find_datasets
lazy from ..pretraining import calibration, driver, multilingual
lazy from ..pretraining.export import export
lazy from ..pretraining.mixture import Mixture
lazy from ..pretraining.model_labelled import corpus
lazy from ..pretraining.recipe import Recipe, Run
lazy from ..pretraining.start import continued, new_network
lazy from ..pretraining.trials import trials_of
lazy from ..workbench.pipelines import load

Data = Annotated[Path, Argument(help="A folder of tokenised, labelled JSONL files.")]
Progress = Annotated[Path, Argument(help="Progress and the checkpoint go here.")]
RECIPE = Path("configs/mixture.json")


def label_text(
    data: Data,
    wordnet: Annotated[Path, Argument(help="The folder of WordNet 3.0's data.noun.")],
    output: Path,
    recipe: Path = RECIPE,
    parser: str = "en_core_web_sm",
) -> None:
    """Make the recipe's model-labelled files from the text of DATA."""
    with protecting(data, wordnet, recipe, output=output):
        corpus.label_text(data, Recipe.read(recipe), load(parser), wordnet, output)


def prune(
    encoder: Annotated[str, Argument(help="A Hugging Face encoder with a unigram vocabulary.")],
    output: Path,
    size: Annotated[int, Option(min=1, help="The word pieces to keep.")] = 150_000,
) -> None:
    """Make an untrained checkpoint with a smaller vocabulary, for pretrain --start."""
    with protecting(encoder, output=output):
        multilingual.prune(encoder, output, size)


def pretrain(
    data: Data,
    output: Progress,
    recipe: Path = RECIPE,
    model_labelled: Annotated[Path | None, Option(help="A folder that label-text wrote.")] = None,
    languages: Annotated[Path | None, Option(help="The folder of the recipe's languages.")] = None,
    steps: Annotated[
        int, Option(min=0, help="One run of two episodes a step; 0 takes the recipe's runs.")
    ] = 18000,
    encoder: str = "intfloat/e5-small-v2",
    start: Annotated[Path | None, Option(help="A checkpoint, in place of --encoder.")] = None,
    teacher: Annotated[
        Path | None, Option(help="A checkpoint to learn from on English text.")
    ] = None,
    device: str = "cpu",
) -> None:
    """Train a checkpoint for all three factories. Run it again to resume."""
    inputs = (data, recipe, model_labelled, languages, start, teacher)
    with protecting(*inputs, output=output), protecting(output=output / "checkpoint"):
        plan = Recipe.read(recipe)
        mixture = Mixture(plan, data, model_labelled, languages)
        network = continued(start) if start else new_network(encoder, mixture)
        runs = [Run(steps)] if steps else plan.runs
        guide = continued(teacher) if teacher else None
        driver.pretrain(network, mixture, runs, output, device, guide)


def average(
    first: Path,
    second: Path,
    output: Path,
    share: Annotated[float, Option(min=0, max=1, help="The second's share.")] = 0.5,
) -> None:
    """Mix a checkpoint's weights with those of one that was trained on from it."""
    with protecting(first, second, output=output):
        export([continued(second), continued(first)], [share, 1 - share], output)


def calibrate(
    source: Annotated[Path, Argument(help="A checkpoint that pretrain wrote.")],
    output: Progress,
    datasets: Annotated[list[Path], Argument(help="Folders of datasets. Only dev is scored.")],
    search: Annotated[
        list[str] | None, Option(help="SETTING=A,B: start from A, and try B. Repeat it.")
    ] = None,
    draws: Annotated[int, Option(min=1, help="Five-shot support sets for each dataset.")] = 1,
    limit: Annotated[int, Option(min=1, help="Characters scored for each dataset.")] = 40_000,
    device: str = "cpu",
    workers: Annotated[int, Option(min=1)] = 1,
) -> None:
    """Choose a checkpoint's tuning settings and calibration. Run it again to resume."""
    try:
        pairs = (option.split("=") for option in search or ())
        values = {name: [*map(json.loads, listed.split(","))] for name, listed in pairs}
    except ValueError as error:
        raise FewshotError(f"--search is {search}. Write each as tune_rate=1e-4,2e-4.") from error
    found = [data for folder in datasets for data in find_datasets(folder, "dev", limit)]
    with protecting(source, *datasets, output=output / "checkpoint"):
        trials = list(trials_of(found, draws))
        calibration.calibrate(source, trials, output, values, device, workers)
