"""Training the papers' stages and their ablations on one mode of Few-NERD, with `spacy train`."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle, islice
from pathlib import Path

from spacy.util import load_config

from spacy_fewshot.data.corpus import read_sentences
from spacy_fewshot.data.episode_files import read_names
from spacy_fewshot.data.sampling import EpisodeSampler
from spacy_fewshot.outputs import output_folder
from spacy_fewshot.pipeline.docbins import episode_shards

ENCODER = "intfloat/e5-small-v2"
LOG = "log.jsonl"
EVALUATIONS = 5
RECOGNIZER = "components.fewshot_span_recognizer.model.losses"
PROTONET = "components.prompt_protonet.model"
PROML = "components.proml_tagger.model.settings"
UNKNOWN_SHARES = {f"unknown_{percent}": percent / 100 for percent in (10, 25, 50)}
# In hundredths, beside the configs' own values.
LAMBDAS, ALPHAS, RHOS = (20, 40, 80), (5, 50, 100), (30, 50, 90)
# The ways and shots of episodes, in turn. The fit has to meet support sets of every size.
Sizes = tuple[tuple[int, int], ...]
SMALLEST: Sizes = ((5, 1),)
MIXED: Sizes = ((5, 1), (10, 1), (5, 1), (5, 5), (5, 1), (5, 2))
# A stage's config, and its overrides.
STAGES: dict[str, tuple[str, dict[str, object]]] = {
    "teacher": ("teacher", {}),
    "student": ("student", {}),
    "doubled": ("student", {f"{RECOGNIZER}.teacher_scale": 2.0}),
    **{
        name: ("teacher", {f"{RECOGNIZER}.unknown_share": share})
        for name, share in UNKNOWN_SHARES.items()
    },
    "classifier": ("classifier", {}),
    "no_prompt": ("classifier", {f"{PROTONET}.settings.name_prompt": "none"}),
    "proml": ("proml", {}),
    "plain": ("proml", {f"{PROML}.prompt": "plain", f"{PROML}.rho": 1.0}),
    "a": ("proml", {f"{PROML}.rho": 1.0}),
    "b": ("proml", {f"{PROML}.prompt": "plain", f"{PROML}.rho": 0.0}),
    "plain_b": ("proml", {f"{PROML}.prompt": "plain"}),
    "span_softmax": ("span_softmax", {}),
    **{f"lambda_{x}": ("student", {f"{RECOGNIZER}.soft": x / 100}) for x in LAMBDAS},
    **{f"alpha_{x}": ("classifier", {f"{PROTONET}.losses.bridge": x / 100}) for x in ALPHAS},
    **{f"rho_{x}": ("proml", {f"{PROML}.rho": x / 100}) for x in RHOS},
}


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:10]


@cache
def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def sample_episodes(
    source: Path, folder: Path, names: Mapping[str, str], sizes: Sizes, count: int
) -> None:
    sentences, rng = read_sentences(source), random.Random(0)
    samplers = cycle(EpisodeSampler(sentences, ways, shots, names) for ways, shots in sizes)
    with output_folder(folder) as new:
        episode_shards((sampler.episode(rng) for sampler in islice(samplers, count)), new)


@dataclass(frozen=True)
class Stages:
    """`data` holds a folder a mode, with `train` and `dev`. What is finished is kept in `runs`.

    A folder there is named for all that went into it, so it serves only the same run again.
    """

    data: Path
    runs: Path
    configs: Path
    encoder: str
    steps: int
    gpu_id: int = -1
    dev_episodes: int = 200

    def episodes(self, mode: str, part: str, sizes: Sizes = SMALLEST) -> Path:
        count = self.dev_episodes if part == "dev" else 4 * self.steps
        names = read_names(self.data / "labels.json")
        source = self.data / mode / f"{part}.jsonl.gz"
        folder = self.runs / mode / f"{part}-{fingerprint(checksum(source), names, sizes, count)}"
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            sample_episodes(source, folder, names, sizes, count)
        return folder

    def _corpora(self, mode: str, config: str) -> dict[str, Path]:
        sizes = MIXED if config == "span_softmax" else SMALLEST
        return {f"paths.{part}": self.episodes(mode, part, sizes) for part in ("train", "dev")}

    def folder(self, mode: str, stage: str) -> Path:
        """Where the stage is, once it is trained."""
        config, overrides = STAGES[stage]
        inputs = [corpus.name for corpus in self._corpora(mode, config).values()]
        if config == "student":
            inputs.append(self.folder(mode, "teacher").name)
        settings = load_config(self.configs / f"{config}.cfg")
        name = fingerprint(settings, overrides, self.encoder, self.steps, inputs)
        return self.runs / mode / f"{stage}-{name}"

    def trained(self, mode: str, stage: str) -> Path:
        """The stage's best model on dev."""
        folder = self.folder(mode, stage)
        if not folder.exists():
            config, overrides = STAGES[stage]
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            options = overrides | {
                "output": partial,
                "gpu-id": self.gpu_id,
                **self._corpora(mode, config),
                "paths.encoder": self.encoder,
                "training.max_steps": self.steps,
                "training.eval_frequency": max(self.steps // EVALUATIONS, 1),
                "training.logger.output_file": partial / LOG,
            }
            if config == "student":
                options["paths.teacher"] = self.trained(mode, "teacher")
            command = [sys.executable, "-m", "spacy", "train", self.configs / f"{config}.cfg"]
            subprocess.run([*command, *(f"--{k}={v}" for k, v in options.items())], check=True)
            partial.rename(folder)
        return folder / "model-best"

    def best(self, mode: str, stages: Sequence[str]) -> Path:
        """Of these stages' models, the best on dev."""
        models = [self.trained(mode, stage) for stage in stages]
        return max(models, key=lambda model: max(row["score"] for row in read_log(model.parent)))


def read_log(folder: Path) -> list[dict]:
    """A trained stage's evaluations on dev."""
    return [*map(json.loads, (folder / LOG).read_text(encoding="utf-8").splitlines())]
