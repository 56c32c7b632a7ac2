"""The stages that can be trained, and the folder that keeps all finished work."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from spacy.util import load_config

from .episodes import Mode, Size
from .sharing import make_once
from .training import Recipe, train

SMALLEST: tuple[Size, ...] = ((5, 1),)
# The default method's fit has to meet support sets of every size.
MIXED: tuple[Size, ...] = ((5, 1), (10, 1), (5, 1), (5, 5), (5, 1), (5, 2))
# In hundredths, beside the configs' own values.
SHARES, LAMBDAS, ALPHAS, RHOS = (10, 25, 50), (20, 40, 80), (5, 50, 100), (10, 30)


class Stage(NamedTuple):
    """A config, and what is changed in it."""

    config: str
    settings: dict[str, Any] = {}
    losses: dict[str, Any] = {}
    made_up: float = 0.0
    noun_types: float = 0.0
    noun_sentences: int = 0
    # A multiple of the run's steps.
    length: float = 1.0
    # The stage that gives the soft labels, or finds the mentions of noun types.
    teacher: str | None = None


STUDENT = Stage("student", teacher="teacher")
MADE_UP = Stage("span_softmax", losses={"unknown_share": 0.6}, made_up=0.5)
NOUNS = MADE_UP._replace(noun_types=0.5, noun_sentences=4000, teacher="made_up")
STAGES = {
    **{name: Stage(name) for name in ("teacher", "classifier", "proml", "span_softmax")},
    "student": STUDENT,
    **{f"unknown_{x}": Stage("teacher", losses={"unknown_share": x / 100}) for x in SHARES},
    "made_up": MADE_UP,
    "noun_types": NOUNS,
    # About twice the episodes of noun types, and no more episodes of the marked types.
    "more_nouns": NOUNS._replace(noun_types=0.7, noun_sentences=8000, length=1.5),
    "no_prompt": Stage("classifier", {"name_prompt": "none"}),
    "plain": Stage("proml", {"prompt": "plain", "rho": 1.0}),
    "a": Stage("proml", {"rho": 1.0}),
    "b": Stage("proml", {"prompt": "plain", "rho": 0.0}),
    "plain_b": Stage("proml", {"prompt": "plain"}),
    "doubled": STUDENT._replace(losses={"teacher_scale": 2.0}),
    **{f"lambda_{x}": STUDENT._replace(losses={"soft": x / 100}) for x in LAMBDAS},
    **{f"alpha_{x}": Stage("classifier", losses={"bridge": x / 100}) for x in ALPHAS},
    **{f"rho_{x}": Stage("proml", {"rho": x / 100}) for x in RHOS},
}


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:10]


@cache
def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class Stages:
    """A folder in `runs` is named for all that went into it, so it serves only the same run again.

    `encoder`, `steps` and `batch` override the configs'.
    """

    mode: Mode
    runs: Path
    configs: Path
    encoder: str | None = None
    steps: int | None = None
    device: str = "cpu"
    dev_episodes: int = 200
    batch: int | None = None

    def recipe(self, name: str) -> Recipe:
        stage = STAGES[name]
        config = load_config(self.configs / f"{stage.config}.cfg")
        [component], training = config["components"].values(), config["training"]
        model, adam = component["model"], training["optimizer"]
        steps = round(stage.length * (self.steps or training["max_steps"]))
        return Recipe(
            encoder=self.encoder or config["paths"]["encoder"],
            settings=model["settings"] | stage.settings,
            losses=model["losses"] | stage.losses,
            adam={
                "head_speed": model["head_speed"],
                "betas": (adam["beta1"], adam["beta2"]),
                "epsilon": adam["eps"],
                "weight_decay": adam["L2"],
                "clip": adam["grad_clip"],
            },
            rate=adam["learn_rate"]["initial_rate"] / model["head_speed"],
            steps=steps,
            warmup_steps=min(adam["learn_rate"]["warmup_steps"], steps // 10),
            batch=self.batch or training["batcher"]["size"],
            dropout=training["dropout"],
            seed=config["system"]["seed"],
            sizes=MIXED if stage.config == "span_softmax" else SMALLEST,
            dev_episodes=self.dev_episodes,
            made_up=stage.made_up,
            noun_types=stage.noun_types,
            noun_sentences=stage.noun_sentences,
        )

    def folder(self, name: str) -> Path:
        """Where the stage is, once it is trained."""
        mode = self.mode
        inputs = [*map(checksum, (mode.names, mode.file("train"), mode.file("dev")))]
        if teacher := STAGES[name].teacher:
            inputs.append(self.folder(teacher).name)
        return self.runs / mode.name / f"{name}-{fingerprint(asdict(self.recipe(name)), inputs)}"

    def trained(self, name: str) -> Path:
        folder = self.folder(name)

        def make() -> None:
            teacher = self.trained(x) if (x := STAGES[name].teacher) else None
            partial = folder.with_suffix(".partial")
            train(self.recipe(name), self.mode, partial, self.device, teacher)
            partial.rename(folder)

        make_once({folder: make})
        return folder
