"""Trained networks as one small checkpoint."""

import copy
from collections.abc import Sequence
from pathlib import Path

import torch

from .. import checkpoint
from ..methods.network import Network
from ..networks.tensors import round_to_int8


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
