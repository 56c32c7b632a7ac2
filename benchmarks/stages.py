"""Training the papers' stages and their ablations on one mode of Few-NERD, with `spacy train`."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from spacy_fewshot.data.episode_files import read_names
from spacy_fewshot.workbench.conversion import convert_to_episodes

ENCODER = "intfloat/e5-small-v2"
LOG = "log.jsonl"
EVALUATIONS = 5
PROTONET = "components.prompt_protonet.model"
PROML = "components.proml_tagger.model.settings"
# A stage's config, and its overrides.
STAGES: dict[str, tuple[str, dict[str, object]]] = {
    "teacher": ("teacher", {}),
    "student": ("student", {}),
    "classifier": ("classifier", {}),
    "no_prompt": ("classifier", {f"{PROTONET}.settings.name_prompt": "none"}),
    "proml": ("proml", {}),
    "plain": ("proml", {f"{PROML}.prompt": "plain", f"{PROML}.rho": 1.0}),
    "a": ("proml", {f"{PROML}.rho": 1.0}),
    "b": ("proml", {f"{PROML}.prompt": "plain", f"{PROML}.rho": 0.0}),
    "plain_b": ("proml", {f"{PROML}.prompt": "plain"}),
}


@dataclass(frozen=True)
class Stages:
    """`data` holds a folder a mode, with `train` and `dev`. What is finished is kept in `runs`."""

    data: Path
    runs: Path
    configs: Path
    encoder: str
    steps: int
    gpu_id: int = -1
    dev_episodes: int = 60
    # In place of the configs' own, for a run too short for those.
    warmup_steps: int | None = None

    def episodes(self, mode: str, part: str) -> Path:
        """Sampled 5-way 1-shot episodes, on which every setting's models are trained."""
        folder = self.runs / mode / part
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            count = self.dev_episodes if part == "dev" else 4 * self.steps
            names = read_names(self.data / "labels.json")
            source = self.data / mode / f"{part}.jsonl.gz"
            convert_to_episodes(source, folder, ways=5, shots=1, count=count, names=names)
        return folder

    def trained(self, mode: str, stage: str) -> Path:
        """The stage's best model on dev."""
        folder = self.runs / mode / stage
        if not folder.exists():
            config, overrides = STAGES[stage]
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            options = overrides | {
                "output": partial,
                "gpu-id": self.gpu_id,
                "paths.train": self.episodes(mode, "train"),
                "paths.dev": self.episodes(mode, "dev"),
                "paths.encoder": self.encoder,
                "training.max_steps": self.steps,
                "training.eval_frequency": max(self.steps // EVALUATIONS, 1),
                "training.logger.output_file": partial / LOG,
            }
            if self.warmup_steps is not None:
                options["training.optimizer.learn_rate.warmup_steps"] = self.warmup_steps
            if stage == "student":
                options["paths.teacher"] = self.trained(mode, "teacher")
            command = [sys.executable, "-m", "spacy", "train", self.configs / f"{config}.cfg"]
            subprocess.run([*command, *(f"--{k}={v}" for k, v in options.items())], check=True)
            partial.rename(folder)
        return folder / "model-best"
