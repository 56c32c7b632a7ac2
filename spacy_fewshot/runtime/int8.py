"""The fast path on a CPU: the same modules, with their linear layers in 8-bit integers."""

from collections.abc import Mapping

from torch import Tensor

from ..networks.network import Network


def for_inference(base: Network, tuned: Mapping[str, Tensor]) -> Network:
    network = base.shallow_copy()
    network.load_state_dict(tuned, strict=False, assign=True)
    return network.eval()
