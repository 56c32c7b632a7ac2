"""One encoder and up to three heads."""

import copy
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from ..data.types import Sentence
from ..errors import FewshotError
from ..networks import int8
from ..networks.compact import Compact, expanded
from ..networks.encoder import Encoder
from ..networks.settings import HEADS
from ..networks.spans import SpanGrid, widest
from .proml.head import ProMLHead
from .span_softmax.head import SpanFeatures, SpanSoftmaxHead
from .three_stage.protonet_head import ProtoNetHead
from .three_stage.recognizer_head import RecognizerHead


class Network(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.settings = settings = encoder.settings
        if not settings.heads or not set(settings.heads) <= set(HEADS):
            raise FewshotError(f"heads is {list(settings.heads)}; choose from {list(HEADS)}.")
        if "recognizer" in settings.heads:
            self.recognizer = RecognizerHead(encoder.size, settings.boundary_size)
        if "protonet" in settings.heads:
            self.protonet = ProtoNetHead(encoder.size)
        if "proml" in settings.heads:
            self.proml = ProMLHead(encoder.size, settings.gaussian_size)
        if self.is_joint:
            self.joint = SpanSoftmaxHead(encoder.size, settings.raw_text)

    @property
    def is_joint(self) -> bool:
        return self.settings.joint and {"recognizer", "protonet"} <= set(self.settings.heads)

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def shallow_copy(self) -> Network:
        """New modules around the same weights, so that layers can be swapped in the copy."""
        shared = [*self.parameters(), *self.buffers(), self.encoder.pieces]
        return copy.deepcopy(self, {id(item): item for item in shared})

    def trainable_copy(self, frozen_share: float = 0.0) -> Network:
        """A copy that may be changed or moved. It shares only what is frozen: the word
        embeddings and that share of the lower layers."""
        frozen = [p for p in self.parameters() if not p.requires_grad]
        frozen += self.encoder.lower_parameters(frozen_share)
        shared: dict[int, object] = {id(p): nn.Parameter(expanded(p).data, False) for p in frozen}
        return copy.deepcopy(self, {**shared, id(self.encoder.pieces): self.encoder.pieces})

    def set_dropout(self, rate: float) -> None:
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def grid(self, sentences: Sequence[Sentence], width: int | None = None) -> SpanGrid:
        """The spans up to `width`, or else wide enough for the sentences' own mentions."""
        width = width or widest(sentences, self.settings.max_width)
        return SpanGrid([*map(len, sentences)], width, self.device)

    def span_features(self, words: Tensor, grid: SpanGrid) -> SpanFeatures:
        return self.joint(words, self.protonet.specific(words), self.recognizer(words, grid), grid)


_untuned: WeakKeyDictionary[Network, Network] = WeakKeyDictionary()


def for_inference(base: Network, tuned: Mapping[str, Tensor]) -> Network:
    """A network that serves `base` with the `tuned` weights, and leaves `base` as it is."""
    if not tuned and base in _untuned:
        return _untuned[base]
    network = base.shallow_copy().eval()
    network.load_state_dict(tuned, strict=False, assign=True)
    if network.device.type == "cpu" and int8.available():
        int8.use_int8(network, network.encoder.transformer)
    words = network.encoder.transformer.get_input_embeddings()
    for layer in network.modules():
        if layer is not words and isinstance(getattr(layer, "weight", None), Compact):
            layer.weight = nn.Parameter(expanded(layer.weight), False)
    if not tuned:
        _untuned[base] = network
    return network


def weights_changed(base: Network) -> None:
    _untuned.pop(base, None)
