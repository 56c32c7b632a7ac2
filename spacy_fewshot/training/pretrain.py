"""The pretraining driver. Run it again with the same arguments and it resumes."""

import copy
import gc
import random
import time
from collections import Counter
from pathlib import Path

import torch

from ..networks.encoder import Encoder
from ..networks.loss import episode_losses
from ..networks.network import Network
from ..networks.optimizer import Optimizer, schedule
from ..networks.settings import LossWeights, Settings
from ..runtime import checkpoint
from .mixture import Mixture

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
SPAN_LOSSES = LossWeights(hard=0.1, general=0.05, specific=0.05, bridge=0.01, names=0.7, fitted=1.0)
PROML_LOSS = LossWeights(contrastive=1.0)
PROML_EVERY = 20
EPISODES_A_STEP = 2
SAVE_EVERY = 500
MOVE_BACK = 0.2
PROGRESS = "progress.safetensors"


def _save(network: Network, optimizer: Optimizer, step: int, output: Path) -> None:
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimizer.adam.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    progress = checkpoint.pack_tensors({**tensors, "run/step": torch.tensor(step)})
    checkpoint.write_files(output, {PROGRESS: progress})


@torch.no_grad()
def export(network: Network, encoder: str, folder: Path) -> None:
    """Save in half precision, with the encoder moved part of the way back to where it began.

    That undoes some forgetting, which helps on domains far from the training data.
    """
    final = copy.deepcopy(network).cpu()
    start = Encoder.from_pretrained(encoder, network.settings).transformer
    for weight, original in zip(
        final.encoder.transformer.parameters(), start.parameters(), strict=True
    ):
        weight.lerp_(original, MOVE_BACK)
    checkpoint.save(final.half().float(), folder)


def _resume(network: Network, optimizer: Optimizer, output: Path) -> int:
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in checkpoint.unpack_tensors((output / PROGRESS).read_bytes()).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    network.load_state_dict(groups.pop("network"))
    step = int(groups.pop("run")["step"])
    state = {int(index): values for index, values in groups.items()}
    optimizer.adam.load_state_dict({**optimizer.adam.state_dict(), "state": state})
    return step


def pretrain(
    data: Path,
    recipe: Path,
    output: Path,
    steps: int,
    encoder: str = ENCODER,
    learn_rate: float = 2e-4,
    device: str = "cpu",
    seed: int = 0,
) -> None:
    """Train all three heads on the files of DATA that RECIPE lists, into OUTPUT/checkpoint."""
    torch.manual_seed(seed)
    mixture = Mixture(data, recipe)
    settings = Settings(latin_only=encoder == ENCODER)
    network = Network(Encoder.from_pretrained(encoder, settings)).to(device).train()
    network.set_dropout(0.0)
    optimizer = Optimizer(network)
    done = _resume(network, optimizer, output) if (output / PROGRESS).exists() else 0
    gc.freeze()  # the corpus is millions of objects, which each collection would visit
    totals: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    began = time.monotonic()
    for step in range(done, steps):
        rng = random.Random(f"{seed}/{step}")
        episodes = [mixture.episode(rng) for _ in range(EPISODES_A_STEP)]
        weights = PROML_LOSS if step % PROML_EVERY == PROML_EVERY - 1 else SPAN_LOSSES
        losses = episode_losses(network, episodes, weights)
        torch.stack(list(losses.values())).sum().backward()
        optimizer.step(learn_rate * schedule(step, steps, warmup=0.01, decay=0.7))
        totals.update({name: loss.item() for name, loss in losses.items()})  # type: ignore[arg-type]
        counts.update(list(losses))
        if (step + 1) % 100 == 0:
            means = " ".join(f"{name} {totals[name] / counts[name]:.3f}" for name in sorted(totals))
            print(f"step {step + 1} ({time.monotonic() - began:.0f} s): {means}", flush=True)
            totals.clear()
            counts.clear()
        if (step + 1) % SAVE_EVERY == 0 or step + 1 == steps:
            _save(network, optimizer, step + 1, output)
    export(network, encoder, output / "checkpoint")
