"""Saving a training run's weights and optimiser, so that it can go on after it is cut off."""

from pathlib import Path

import torch

from ..methods.network import Network
from ..networks.optimizer import Optimizer
from ..networks.tensors import pack_tensors, unpack_tensors
from ..outputs import write_files

PROGRESS = "progress.safetensors"


def save_progress(network: Network, optimizer: Optimizer, step: int, folder: Path) -> None:
    tensors = {
        f"network/{name}": value
        for name, value in network.named_parameters()
        if value.requires_grad
    }
    for index, state in optimizer.adam.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    progress = pack_tensors({**tensors, "run/step": torch.tensor(step)})
    write_files(folder, {PROGRESS: progress})


def resume(network: Network, optimizer: Optimizer, folder: Path) -> int:
    """Load what was saved, if anything was. Returns the number of steps that are done."""
    if not (folder / PROGRESS).exists():
        return 0
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, value in unpack_tensors((folder / PROGRESS).read_bytes()).items():
        group, name = key.split("/")
        groups.setdefault(group, {})[name] = value
    network.load_state_dict(groups.pop("network"), strict=False)
    step = int(groups.pop("run")["step"])
    state = {int(index): values for index, values in groups.items()}
    optimizer.adam.load_state_dict({**optimizer.adam.state_dict(), "state": state})
    return step
