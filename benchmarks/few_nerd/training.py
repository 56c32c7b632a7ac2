"""Training one stage as its config says. It is `spacy train` without Docs, and it resumes."""

import json
import random
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from spacy_fewshot import checkpoint
from spacy_fewshot.methods.base import Method
from spacy_fewshot.methods.choice import episode_losses, method_for
from spacy_fewshot.methods.network import Network, for_inference, weights_changed
from spacy_fewshot.networks import hugging_face
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.optimizer import Optimizer, schedule
from spacy_fewshot.networks.settings import LossWeights, Settings
from spacy_fewshot.outputs import write_files
from spacy_fewshot.pretraining.resuming import PROGRESS, resume, save_progress

from .episodes import Mode, Size
from .guesses import best_cutoffs, guess
from .made_up_types import MadeUpTypes
from .noun_types import NounTypes, Typed, type_mentions
from .remembering import remember_sentences
from .sharing import make_once

LOG, BEST = "log.json", "model-best"
EVALUATIONS = 10
SAVE_SECONDS = 600
_pretrained = cache(hugging_face.load)


@dataclass(frozen=True)
class Recipe:
    """All that a stage's training depends on, apart from its data and teacher."""

    encoder: str
    settings: dict[str, Any]
    losses: dict[str, Any]
    # The arguments of `Optimizer`.
    adam: dict[str, Any]
    # The encoder's peak rate.
    rate: float
    steps: int
    warmup_steps: int
    batch: int
    dropout: float
    seed: int
    # Each step takes the next of these. Dev episodes have the first.
    sizes: tuple[Size, ...]
    dev_episodes: int
    # The share of each episode's labels that become made-up types.
    made_up: float
    # The share of episodes that are of noun types, and the sentences that are labelled for them.
    noun_types: float
    noun_sentences: int


def method_of(network: Network) -> Method:
    return method_for(network.settings.heads[-1], network)


def load(folder: Path, device: str, **settings: Any) -> Network:
    return checkpoint.load(folder / BEST, **settings).trainable_copy().to(device)


def read_log(folder: Path) -> list[dict[str, float]]:
    """For each evaluation: the step, the F1 on dev, and the mean loss since the last evaluation
    or since the run resumed."""
    return json.loads((folder / LOG).read_bytes())


def _dev_score(network: Network, mode: Mode, recipe: Recipe) -> float:
    episodes = mode.sampled("dev", recipe.sizes[0], recipe.dev_episodes)
    remember_sentences(network)
    guesses = [guess([method_of(network)], episode) for episode in episodes]
    weights_changed(network)
    return best_cutoffs(guesses, episodes, network.settings.heads == ("recognizer",))[0]


def _noun_types(mode: Mode, finder: Path, count: int, device: str) -> NounTypes:
    """The typed mentions are kept with the stage that found them, so they are typed only once."""
    sentences, kept = mode.sentences("train"), finder / f"typed-{count}.json"

    def make() -> None:
        typed = type_mentions(sentences, load(finder, device), count)
        write_files(finder, {kept.name: json.dumps(typed).encode()})

    make_once({kept: make})
    return NounTypes(sentences, [*map(Typed._make, json.loads(kept.read_bytes()))])


def train(recipe: Recipe, mode: Mode, folder: Path, device: str, teacher: Path | None) -> None:
    """Leaves in `folder` the network that was best on dev, and the log.

    `teacher` is a trained stage. It gives the soft labels, or finds the mentions of noun types.
    """
    torch.manual_seed(recipe.seed)
    encoder = Encoder(*_pretrained(recipe.encoder), Settings.from_dict(recipe.settings))
    network = Network(encoder).trainable_copy().to(device).train()
    network.set_dropout(recipe.dropout)
    optimizer, weights = Optimizer(network, **recipe.adam), LossWeights(**recipe.losses)
    teachers = [for_inference(load(teacher, device), {})] if teacher and weights.soft else []
    made_up = MadeUpTypes(mode.sentences("train"), encoder) if recipe.made_up else None
    nouns = None
    if teacher and recipe.noun_types:
        nouns = _noun_types(mode, teacher, recipe.noun_sentences, device)
    done = resume(network, optimizer, folder)
    log = [row for row in read_log(folder) if row["step"] <= done] if done else []
    warmup, interval = recipe.warmup_steps / recipe.steps, max(recipe.steps // EVALUATIONS, 1)
    best, recent, saved = None, [], time.monotonic()
    for step in range(done + 1, recipe.steps + 1):
        seed = recipe.seed * recipe.steps + step  # so that a resumed run is the same
        torch.manual_seed(seed)
        size, rng = recipe.sizes[step % len(recipe.sizes)], random.Random(seed)
        episodes = mode.sampled("train", size, recipe.batch, seed)
        if made_up:
            episodes = [made_up.apply(episode, recipe.made_up, rng) for episode in episodes]
        if nouns:
            per_step = recipe.noun_types * recipe.batch  # its fraction carries over to the next
            for i in range(int(per_step * step) - int(per_step * (step - 1))):
                episodes[i] = nouns.episode(size, rng) or episodes[i]
        loss = torch.stack([*episode_losses(network, episodes, weights, *teachers).values()]).sum()
        loss.backward()
        share = schedule(step - 1, recipe.steps, warmup=warmup, decay=1 - warmup)
        optimizer.step(recipe.rate * share)
        recent.append(loss.detach())
        if (recipe.steps - step) % interval == 0:
            score = _dev_score(network, mode, recipe)
            if all(score > row["dev"] for row in log):
                best = network.trainable_copy()
            log.append({"step": step, "loss": torch.stack(recent).mean().item(), "dev": score})
            print(mode.name, folder.stem, log[-1], flush=True)
            recent.clear()
        if step == recipe.steps or time.monotonic() - saved > SAVE_SECONDS:
            if best is not None:
                checkpoint.save(best, folder / BEST)
            write_files(folder, {LOG: json.dumps(log).encode()})
            if step < recipe.steps:
                save_progress(network, optimizer, step, folder)
            best, saved = None, time.monotonic()
    (folder / PROGRESS).unlink(missing_ok=True)
