"""The pretraining driver. Run it again with the same arguments and it resumes."""

import gc
import multiprocessing
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader

from ..data.types import Episode
from ..errors import FewshotError
from ..methods.base import Losses
from ..methods.choice import episode_losses
from ..methods.network import Network, for_inference
from ..methods.span_softmax.batch import EpisodeBatch
from ..methods.span_softmax.loss import BatchPass
from ..networks.optimizer import Optimizer, schedule
from ..networks.settings import LossWeights
from .export import export
from .lessons import Lesson, lesson_losses
from .mixture import Mixture
from .multilingual import translations
from .recipe import Run
from .resuming import resume, save_progress
from .steps import Steps

SPAN_LOSSES = LossWeights(hard=0.1, general=0.05, specific=0.05, bridge=0.01, names=0.7, fitted=1.0)
PROML_LOSS = LossWeights(contrastive=1.0)
SAVE_SECONDS = 120


def _unchanged(batch: Any) -> Any:
    return batch


def _losses(
    network: Network,
    teacher: Network | None,
    batch: EpisodeBatch | Lesson | list[Episode],
    run: Run,
) -> Losses:
    if isinstance(batch, EpisodeBatch):
        return SPAN_LOSSES.apply(BatchPass(network, batch).losses(SPAN_LOSSES))
    if isinstance(batch, Lesson):
        assert teacher is not None
        return lesson_losses(network, teacher, batch, SPAN_LOSSES, run.match)
    return episode_losses(network, batch, PROML_LOSS)


@dataclass(frozen=True)
class Job:
    """One run from `start`. A teacher is a checkpoint of the same width, on any encoder."""

    start: Network
    teacher: Network | None
    mixture: Mixture
    run: Run
    output: Path

    def resumed(self, device: str) -> tuple[Network, Optimizer, int]:
        network = self.start.trainable_copy()
        if self.teacher and self.run.match_steps:  # once the word vectors match, its heads fit
            weights = self.teacher.state_dict().items()
            heads = {name: x for name, x in weights if not name.startswith("encoder.")}
            network.load_state_dict(heads, strict=False)
        optimizer = Optimizer(network.to(device), head_speed=self.run.head_speed)
        return network, optimizer, resume(network, optimizer, self.output)

    def train(self, device: str, workers: int) -> None:
        (network, optimizer, done), run = self.resumed(device), self.run
        network.train().set_dropout(run.dropout)
        teacher = self.teacher and for_inference(self.teacher.trainable_copy().to(device), {})
        steps = Steps(
            self.mixture,
            run,
            network.encoder.input_builder,
            teacher.encoder.input_builder if teacher else None,
            translations(network.encoder) if run.code_switch else None,
        )
        batches = DataLoader(
            steps, None, sampler=range(done, run.steps), num_workers=workers, collate_fn=_unchanged
        )
        recent, began = defaultdict(list), (saved := time.monotonic())
        for step, batch in enumerate(batches, done + 1):
            torch.manual_seed(run.seed + step)  # for dropout, so that a resumed run is the same
            losses = _losses(network, teacher, batch, run)
            torch.stack(list(losses.values())).sum().backward()
            optimizer.step(run.rate * schedule(step - 1, run.steps, warmup=0.03, decay=0.7))
            for name, loss in losses.items():
                recent[name].append(loss.detach())
            if step % 100 == 0:
                means = (f"{x} {torch.stack(recent[x]).mean():.3f}" for x in sorted(recent))
                print(f"step {step} ({time.monotonic() - began:.0f} s):", *means, flush=True)
                recent.clear()
            if time.monotonic() - saved > SAVE_SECONDS or step == run.steps:
                save_progress(network, optimizer, step, self.output)
                saved = time.monotonic()


def _in_child(job: Job, device: str, workers: int) -> None:
    torch.set_num_threads(1)  # the parent's thread pool does not survive a fork
    job.train(device, workers)


def _side_by_side(jobs: Sequence[Job], device: str) -> None:
    """One run leaves a GPU waiting for Python, and one core cannot make its episodes."""
    workers = max((os.cpu_count() or 1) // len(jobs) - 1, 0)
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=_in_child, args=(job, device, workers)) for job in jobs]
    for child in children:
        child.start()
    for child in children:
        child.join()
    if any(child.exitcode for child in children):
        raise FewshotError("A run failed, as shown above. Run the command again to resume.")


def pretrain(
    start: Network,
    mixture: Mixture,
    runs: Sequence[Run],
    output: Path,
    device: str = "cpu",
    teacher: Network | None = None,
) -> None:
    """Train all three heads in each run, and leave the runs' mean in `output`/checkpoint."""
    if not runs:
        raise FewshotError("The recipe lists no runs. Give a number of steps.")
    folders = [output, *(output / f"run-{i}" for i in range(1, len(runs)))]
    jobs = [Job(start, teacher, mixture, *pair) for pair in zip(runs, folders, strict=True)]
    gc.freeze()  # the corpus is millions of objects, which each collection would visit
    if device != "cpu" and "fork" in multiprocessing.get_all_start_methods():
        _side_by_side(jobs, device)
    else:
        for job in jobs:
            job.train(device, workers=0)
    total = sum(run.share for run in runs)
    networks = [job.resumed("cpu")[0] for job in jobs]
    export(networks, [run.share / total for run in runs], output / "checkpoint")
