"""The thinc model of every component: a PyTorch wrapper around a network, loaded lazily."""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import srsly
import torch
from thinc.api import ArgsKwargs, Model, PyTorchWrapper_v3, get_torch_default_device
from torch import Tensor, nn

from .. import checkpoint
from ..data.types import Episode
from ..errors import FewshotError
from ..methods.choice import episode_losses
from ..methods.network import Network, weights_changed
from ..networks.encoder import Encoder
from ..networks.optimizer import Optimizer
from ..networks.settings import LossWeights, Settings, build

# Adam's first steps move every weight by the whole rate, which would wreck a trained network.
RAMP_STEPS = 10
SHIPPED = ("english", "multilingual")
IMPORTING_PROCESS = os.getpid()


def checkpoint_folder(name: str | None, lang: str | None) -> Path:
    """The folder that the `checkpoint` setting names. By default it follows the language."""
    if name is None:
        name = "english" if lang == "en" else "multilingual"
    return checkpoint.PRETRAINED / name if name in SHIPPED else Path(name).expanduser().absolute()


def _device() -> torch.device:
    """spaCy's device, unless it is Apple's GPU, which lacks kernels that we need."""
    device = get_torch_default_device()
    return device if device.type == "cuda" else torch.device("cpu")


def _placed(network: Network) -> Network:
    """On our device. Other components may share `network`, so it is never moved itself."""
    device = _device()
    return network if network.device.type == device.type else network.trainable_copy().to(device)


def _one_thread_in_workers() -> None:
    """A forked child hangs if it uses torch's thread pool, and workers would oversubscribe."""
    is_worker = os.getpid() != IMPORTING_PROCESS or multiprocessing.parent_process() is not None
    if is_worker and torch.get_num_threads() > 1:
        torch.set_num_threads(1)


class TrainableNetwork(nn.Module):
    """A network and how it is trained. Calling it gives the loss of some episodes."""

    def __init__(
        self, settings: Mapping[str, Any], losses: LossWeights | None, head_speed: float
    ) -> None:
        super().__init__()
        self.settings, self.losses, self.head_speed = dict(settings), losses, head_speed
        self.checkpoint = checkpoint.SHIPPED
        # In lists, so that they are no submodules: thinc would put shared ones in training mode.
        self._network: list[Network] = []
        self._teacher: list[Network] = []
        self._is_shared = True
        self._optimizer: Optimizer | None = None
        self._steps = 0

    def get(self) -> Network:
        """The network, to read only. Every use of torch by a component starts here."""
        _one_thread_in_workers()
        if not self._network:
            self.put(checkpoint.load(self.checkpoint, **self.settings))
        return self._network[0]

    def put(self, network: Network) -> None:
        self._network, self._is_shared = [_placed(network)], True
        self._optimizer, self._steps = None, 0

    def start_from(self, name: str) -> None:
        """New heads on a Hugging Face encoder."""
        self.put(Network(Encoder.from_pretrained(name, Settings.from_dict(self.settings))))

    def learn_from(self, teacher: Path) -> None:
        self._teacher = [_placed(checkpoint.load(teacher))]

    def forward(self, episodes: Sequence[Episode], default: LossWeights, drop: float) -> Tensor:
        weights = self.losses or default
        if weights.soft and not self._teacher:
            raise FewshotError("The soft loss needs a teacher: set `teacher` under [initialize].")
        if self._is_shared:
            self._network, self._is_shared = [self.get().trainable_copy()], False
        network = self.get().train()
        network.set_dropout(drop)
        losses = episode_losses(network, episodes, weights, *self._teacher)
        return torch.stack(list(losses.values())).sum()

    def step(self, sgd: Any) -> None:
        """The rate of thinc's optimiser is the heads'. The encoder's is `head_speed` times less."""
        if self._optimizer is None:
            self._optimizer = Optimizer.from_thinc(self.get(), sgd, head_speed=self.head_speed)
        self._steps += 1
        self._optimizer.step(sgd.learn_rate / self.head_speed * min(self._steps / RAMP_STEPS, 1))
        weights_changed(self.get())

    def __getstate__(self) -> dict[str, Any]:
        # Pickled tensors would go to workers as one shared-memory handle each.
        weights = _to_bytes(self) if self._network else None
        bare = TrainableNetwork(self.settings, self.losses, self.head_speed)
        return {**bare.__dict__, "checkpoint": self.checkpoint, "weights": weights}

    def __setstate__(self, state: dict[str, Any]) -> None:
        weights = state.pop("weights")
        super().__setstate__(state)
        if weights is not None:
            _from_bytes(self, weights, _device())


def _to_bytes(trainable: TrainableNetwork) -> bytes:
    return srsly.msgpack_dumps(checkpoint.to_files(trainable.get()))


def _from_bytes(trainable: TrainableNetwork, data: bytes, device: torch.device) -> TrainableNetwork:
    trainable.put(
        checkpoint.from_files(srsly.msgpack_loads(data), "The model", **trainable.settings)
    )
    return trainable


def _no_gradient(gradient: Any) -> None:
    """Episodes are text, so nothing flows back into them."""


def _convert_inputs(model: Model, inputs: tuple, is_train: bool) -> tuple[ArgsKwargs, Any]:
    return ArgsKwargs(args=inputs, kwargs={}), _no_gradient


def _convert_outputs(model: Model, pair: tuple[Any, Tensor], is_train: bool) -> tuple[float, Any]:
    loss = pair[1]

    def to_gradient(scale: float) -> ArgsKwargs:
        return ArgsKwargs(args=(loss,), kwargs={"grad_tensors": torch.full_like(loss, scale)})

    return loss.item(), to_gradient


def build_model(
    settings: dict[str, Any] | None = None,
    losses: dict[str, Any] | None = None,
    head_speed: float = 10.0,
) -> Model:
    """`settings` override the checkpoint's. Without `losses`, the component picks its own."""
    Settings.from_dict(settings or {})
    weights = build(LossWeights, losses) if losses else None
    return PyTorchWrapper_v3(
        TrainableNetwork(settings or {}, weights, head_speed),
        convert_inputs=_convert_inputs,
        convert_outputs=_convert_outputs,
        serialize_model=_to_bytes,
        deserialize_model=_from_bytes,
        device=_device(),
    )


def trainable_of(model: Model) -> TrainableNetwork:
    trainable = model.shims[0]._model if model.shims else None
    if not isinstance(trainable, TrainableNetwork):
        raise FewshotError('`model` must be built by "spacy_fewshot.Network.v1".')
    return trainable
