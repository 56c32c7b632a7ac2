"""The thinc model of every component: a PyTorch wrapper around a network, loaded lazily."""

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


class TrainableNetwork(nn.Module):
    """A network and how it is trained. Calling it gives the loss of some episodes."""

    def __init__(
        self, settings: Mapping[str, Any], losses: LossWeights | None, head_speed: float
    ) -> None:
        super().__init__()
        self.settings, self.losses, self.head_speed = dict(settings), losses, head_speed
        self.checkpoint = checkpoint.SHIPPED
        self.loaded: Network | None = None
        # In a list, so that it is neither a submodule nor saved.
        self._teacher: list[Network] = []
        self._optimizer: Optimizer | None = None
        self._steps = 0

    def get(self) -> Network:
        """The network, on spaCy's device."""
        if self.loaded is None:
            self.put(checkpoint.load(self.checkpoint, **self.settings))
        assert self.loaded is not None
        return self.loaded

    def put(self, network: Network) -> None:
        self.loaded = network.to(get_torch_default_device())
        self._optimizer, self._steps = None, 0

    def start_from(self, name: str) -> None:
        """New heads on a Hugging Face encoder, fetched through spacy-transformers."""
        try:
            from spacy_transformers.layers.transformer_model import huggingface_from_pretrained
        except ImportError as error:
            raise FewshotError(
                "Training from a Hugging Face encoder needs the train extra. "
                'In a clone of spacy-fewshot, run: pip install ".[train]"'
            ) from error
        loaded = huggingface_from_pretrained(name, {"use_fast": True}, {})
        tokenizer = loaded.tokenizer.backend_tokenizer.to_str()
        settings = Settings.from_dict(self.settings)
        self.put(Network(Encoder(loaded.transformer.float(), tokenizer, settings)))

    def learn_from(self, teacher: Path) -> None:
        self._teacher = [checkpoint.load(teacher).to(get_torch_default_device())]

    def forward(self, episodes: Sequence[Episode], default: LossWeights, drop: float) -> Tensor:
        weights = self.losses or default
        if weights.soft and not self._teacher:
            raise FewshotError("The soft loss needs a teacher: set `teacher` under [initialize].")
        network = self.get().train()
        network.set_dropout(drop)
        losses = episode_losses(network, episodes, weights, *self._teacher)
        return torch.stack(list(losses.values())).sum()

    def step(self, learn_rate: float) -> None:
        """`learn_rate` is the heads'. The encoder's is `head_speed` times less."""
        self._optimizer = self._optimizer or Optimizer(self.get(), head_speed=self.head_speed)
        self._steps += 1
        self._optimizer.step(learn_rate / self.head_speed * min(self._steps / RAMP_STEPS, 1))
        weights_changed(self.get())

    def __getstate__(self) -> dict[str, Any]:
        # Pickled tensors would go to workers as one shared-memory handle each.
        weights = None if self.loaded is None else _to_bytes(self)
        bare = TrainableNetwork(self.settings, self.losses, self.head_speed)
        return {**bare.__dict__, "checkpoint": self.checkpoint, "weights": weights}

    def __setstate__(self, state: dict[str, Any]) -> None:
        weights = state.pop("weights")
        super().__setstate__(state)
        if weights is not None:
            _from_bytes(self, weights, get_torch_default_device())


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
    )


def trainable_of(model: Model) -> TrainableNetwork:
    trainable = model.shims[0]._model if model.shims else None
    if not isinstance(trainable, TrainableNetwork):
        raise FewshotError('`model` must be built by "spacy_fewshot.Network.v1".')
    return trainable
