"""Which files pretraining draws from, and how: `configs/mixture.json`."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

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
    # Its mentions are phrases and clauses, which are trained in steps of their own.
    long: bool = False
    english: bool = True


@dataclass(frozen=True)
class Run:
    steps: int
    episodes: int = 2  # in a step
    dropout: float = 0.0
    seed: int = 0
    rate: float = 2e-4
    # How many times as fast the layers learn that are not the encoder's own.
    head_speed: float = 5.0
    # With a teacher: the weight of matching its word vectors, and first steps that do only that.
    match: float = 0.0
    match_steps: int = 0
    # Words are sometimes replaced by their neighbours in a multilingual vocabulary.
    code_switch: bool = False
    # Its weight in the mean of the runs.
    share: float = 1.0


def _extended(path: Path) -> dict[str, Any]:
    recipe = json.loads(path.read_text(encoding="utf-8"))
    base = recipe.get("extends")
    return _extended(path.with_name(base)) | recipe if base else recipe


@dataclass(frozen=True)
class Recipe:
    sources: dict[str, SourceOptions]
    model_labelled: dict[str, SourceOptions]
    # The sources whose text is model-labelled, and how many sentences of each.
    texts: dict[str, int]
    # A label, or its last word, to its kind.
    kinds: dict[str, str]
    runs: tuple[Run, ...] = ()
    # Files in other languages, by pattern.
    languages: dict[str, SourceOptions] = field(default_factory=dict)

    def kind_of(self, label: str) -> str | None:
        return self.kinds.get(label) or self.kinds.get(label.split()[-1])

    @classmethod
    def read(cls, path: Path) -> Recipe:
        recipe = _extended(path)
        sources, model_labelled, languages = (
            {name: build(SourceOptions, options) for name, options in recipe.get(key, {}).items()}
            for key in ("sources", "model_labelled", "languages")
        )
        groups = recipe.get("kinds", {}).items()
        kinds = {label: kind for kind, labels in groups for label in labels.split("|")}
        runs = tuple(build(Run, run) for run in recipe.get("runs", ()))
        return cls(sources, model_labelled, recipe.get("texts", {}), kinds, runs, languages)
