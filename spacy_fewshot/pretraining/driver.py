"""The pretraining driver. Run it again with the same arguments and it resumes."""

import copy
import gc
import os
import random
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset

from .. import checkpoint
from ..data.types import Episode
from ..errors import FewshotError
from ..methods.base import Losses
from ..methods.choice import episode_losses
from ..methods.network import Network
from ..methods.span_softmax.batch import EpisodeBatch, lay_out
from ..methods.span_softmax.loss import BatchPass
from ..methods.three_stage.protonet_head import as_sentences
from ..networks.encoder import Encoder
from ..networks.inputs import InputBuilder
from ..networks.optimizer import Optimizer, schedule
from ..networks.settings import LossWeights, Settings
from ..networks.tensors import pack_tensors, round_to_int8, unpack_tensors
from .mixture import Mixture
from .recipe import Run

ENCODER = "intfloat/e5-small-v2"
ENGLISH_ENCODERS = (ENCODER, "sentence-transformers/all-MiniLM-L6-v2")
SPAN_LOSSES = LossWeights(hard=0.1, general=0.05, specific=0.05, bridge=0.01, names=0.7, fitted=1.0)
PROML_LOSS = LossWeights(contrastive=1.0)
PROML_EVERY = 16
PROML_EPISODES = 8
LEARN_RATE = 2e-4
WIDTH = 20
CENTRING_EPISODES = 24
SAVE_EVERY = 500
PROGRESS = "progress.safetensors"


@dataclass(frozen=True)
class Steps(Dataset):
    """Each step's episodes, which depend only on its number and the seed."""

    mixture: Mixture
    reader: InputBuilder
    run: Run

    def __getitem__(self, step: int) -> EpisodeBatch | list[Episode]:
        rng = random.Random(f"{self.run.seed}/{step}")
        if step % PROML_EVERY == PROML_EVERY - 1:
            return [
                self.mixture.episode(rng) for _ in range(min(self.run.episodes, PROML_EPISODES))
            ]
        episodes = [self.mixture.episode(rng) for _ in range(self.run.episodes)]
        return lay_out(episodes, self.reader, WIDTH)


def _unchanged(batch: Any) -> Any:
    return batch


def _losses(network: Network, batch: EpisodeBatch | list[Episode]) -> Losses:
    if isinstance(batch, EpisodeBatch):
        return SPAN_LOSSES.apply(BatchPass(network, batch).losses(SPAN_LOSSES))
    return episode_losses(network, batch, PROML_LOSS)


def _save(network: Network, optimizer: Optimizer, step: int, output: Path) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimizer.adam.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    progress = pack_tensors({**tensors, "run/step": torch.tensor(step)})
    checkpoint.write_files(output, {PROGRESS: progress})


def _resume(network: Network, optimizer: Optimizer, output: Path) -> int:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in unpack_tensors((output / PROGRESS).read_bytes()).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    network.load_state_dict(groups.pop("network"))
    step = int(groups.pop("run")["step"])
    state = {int(index): values for index, values in groups.items()}
    optimizer.adam.load_state_dict({**optimizer.adam.state_dict(), "state": state})
    return step


@torch.no_grad()
def export(networks: Sequence[Network], shares: Sequence[float], folder: Path) -> None:
    """Save a weighted mean of runs from one start, which does better on new domains than any.

    It is rounded, so that the encoder takes a byte a weight.
    """
    final = copy.deepcopy(networks[0]).cpu()
    for weight, *each in zip(*(x.parameters() for x in (final, *networks)), strict=True):
        weight.copy_(sum(share * x.cpu() for share, x in zip(shares, each, strict=True)))
    transformer = final.half().float().encoder.transformer
    for module in transformer.modules():
        if isinstance(module, torch.nn.Linear) or module is transformer.get_input_embeddings():
            module.weight.copy_(round_to_int8(module.weight))
    checkpoint.save(final, folder)


@torch.no_grad()
def new_network(encoder: Encoder, mixture: Mixture) -> Network:
    """New heads, which begin by taking away what all the encoder's vectors share."""
    network, rng = Network(encoder).eval(), random.Random(0)
    episodes = [mixture.episode(rng) for _ in range(CENTRING_EPISODES)]
    words = network.encoder([sentence for episode in episodes for sentence in episode.query[:2]])
    names = network.encoder(
        as_sentences([x for episode in episodes for x in episode.names.values()])
    )
    network.protonet.specific.start_centred(words)
    network.protonet.general.start_centred(names)
    return network


def train(network: Network, steps: Steps, output: Path) -> Network:
    count = steps.run.steps
    network.train().set_dropout(steps.run.dropout)
    optimizer = Optimizer(network)
    done = _resume(network, optimizer, output) if (output / PROGRESS).exists() else 0
    # A GPU takes episodes faster than one core makes them.
    workers = min(4, (os.cpu_count() or 1) - 1) if network.device.type == "cuda" else 0
    gc.freeze()  # the corpus is millions of objects, which each collection would visit
    batches = DataLoader(
        steps, None, sampler=range(done, count), num_workers=workers, collate_fn=_unchanged
    )
    recent, began = defaultdict(list), time.monotonic()
    for step, batch in enumerate(batches, done + 1):
        torch.manual_seed(steps.run.seed + step)  # for dropout, so that a resumed run is the same
        losses = _losses(network, batch)
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step(LEARN_RATE * schedule(step - 1, count, warmup=0.03, decay=0.7))
        for name, loss in losses.items():
            recent[name].append(loss.detach())
        if step % 100 == 0:
            means = (f"{name} {torch.stack(recent[name]).mean():.3f}" for name in sorted(recent))
            print(f"step {step} ({time.monotonic() - began:.0f} s):", *means, flush=True)
            recent.clear()
        if step % SAVE_EVERY == 0 or step == count:
            _save(network, optimizer, step, output)
    return network


def pretrain(
    mixture: Mixture,
    runs: Sequence[Run],
    output: Path,
    encoder: str = ENCODER,
    device: str = "cpu",
) -> None:
    """Train all three heads in each run, and leave the runs' mean in `output`/checkpoint."""
    if not runs:
        raise FewshotError("The recipe lists no runs. Give a number of steps.")
    torch.manual_seed(0)
    settings = Settings(latin_only=encoder in ENGLISH_ENCODERS)
    start = new_network(Encoder.from_pretrained(encoder, settings), mixture)
    networks = [
        train(
            copy.deepcopy(start).to(device),
            Steps(mixture, start.encoder.input_builder, run),
            output / f"run-{i}" if i else output,
        )
        for i, run in enumerate(runs)
    ]
    total = sum(run.share for run in runs)
    export(networks, [run.share / total for run in runs], output / "checkpoint")
