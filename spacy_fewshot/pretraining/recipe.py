"""Which files pretraining draws from, and how: `configs/mixture.json`."""

import json
from dataclasses import dataclass
from pathlib import Path

from ..networks.settings import build

# Beside the model-labelled files: label to that label with WordNet's levels above it.
BROADER = "broader.json"


@dataclass(frozen=True)
class SourceOptions:
    weight: float
    # The chance that a true mention was marked.
    coverage: float = 1.0
    # Its labels fall under the recipe's kinds; and under WordNet's, where those are given.
    kinds: bool = False
    wordnet: bool = False
    # Its spans are what a label's name alone should find.
    names: bool = True


@dataclass(frozen=True)
class Run:
    steps: int
    episodes: int = 2  # in a step
    dropout: float = 0.0
    seed: int = 0
    # Its weight in the mean of the runs.
    share: float = 1.0


@dataclass(frozen=True)
class Recipe:
    sources: dict[str, SourceOptions]
    model_labelled: dict[str, SourceOptions]
    # The sources whose text is model-labelled, and how many sentences of each.
    texts: dict[str, int]
    # A label, or its last word, to its kind.
    kinds: dict[str, str]
    runs: tuple[Run, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        recipe = json.loads(path.read_text(encoding="utf-8"))
        sources, model_labelled = (
            {name: build(SourceOptions, options) for name, options in recipe.get(key, {}).items()}
            for key in ("sources", "model_labelled")
        )
        groups = recipe.get("kinds", {}).items()
        kinds = {label: kind for kind, labels in groups for label in labels.split("|")}
        runs = tuple(build(Run, run) for run in recipe.get("runs", ()))
        return cls(sources, model_labelled, recipe.get("texts", {}), kinds, runs)
