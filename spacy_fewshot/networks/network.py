"""One encoder and up to three heads."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..data.types import Sentence
from ..errors import FewshotError
from .encoder import Encoder
from .joint import JointHead, SpanFeatures
from .layers import group_means
from .proml import ProML
from .protonet import PromptProtoNet, as_sentences, name_prompt
from .recognizer import SpanRecognizer
from .settings import HEADS
from .spans import SpanGrid, widest


class Network(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder
        self.settings = settings = encoder.settings
        if not settings.heads or not set(settings.heads) <= set(HEADS):
            raise FewshotError(f"heads is {list(settings.heads)}; choose from {list(HEADS)}.")
        if "recognizer" in settings.heads:
            self.recognizer = SpanRecognizer(encoder.size, settings.boundary_size)
        if "protonet" in settings.heads:
            self.protonet = PromptProtoNet(encoder.size)
        if "proml" in settings.heads:
            self.proml = ProML(encoder.size, settings.gaussian_size)
        if self.is_joint:
            self.joint = JointHead(encoder.size)

    @property
    def is_joint(self) -> bool:
        return self.settings.joint and {"recognizer", "protonet"} <= set(self.settings.heads)

    @property
    def device(self) -> torch.device:
        return self.encoder.device

    def shallow_copy(self) -> "Network":
        """New modules around the same weights, so that layers can be swapped in the copy."""
        shared = [*self.parameters(), *self.buffers(), self.encoder.pieces]
        return copy.deepcopy(self, {id(item): item for item in shared})

    def trainable_copy(self, frozen_share: float = 0.0) -> "Network":
        """A copy that shares only what is frozen, which includes that share of the lower layers."""
        frozen = [p for p in self.parameters() if not p.requires_grad]
        frozen += self.encoder.lower_parameters(frozen_share)
        shared: dict[int, object] = {id(p): nn.Parameter(p.data, False) for p in frozen}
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

    def general_prototypes(self, names: Sequence[str], words: Tensor | None = None) -> Tensor:
        """Names read alone. `words` is the encoder's output for them, if that is at hand."""
        sentences = as_sentences(names)
        if words is None:
            words = self.encoder(sentences)
        owners = [i for i, sentence in enumerate(sentences) for _ in sentence.words]
        means, _ = group_means(words, torch.tensor(owners, device=self.device), len(names))
        return self.protonet.general(means)

    def read_support(
        self, support: Sequence[Sentence], names: Sequence[str]
    ) -> tuple[Tensor, Tensor | None]:
        """The support's word vectors and the general prototypes (equation 7), if there are any."""
        if self.settings.name_prompt == "none":
            return self.encoder(support), None
        if self.settings.name_prompt == "alone" or not support:
            return self.encoder(support), self.general_prototypes(names)
        prompt, starts = name_prompt(names)
        vectors = self.encoder([Sentence(sentence.words + prompt) for sentence in support])
        parts = vectors.split([n for sentence in support for n in (len(sentence), len(prompt))])
        satellites = self.protonet.general(torch.stack(parts[1::2])[:, starts])
        return torch.cat(parts[::2]), satellites.mean(0)
