"""The one encoder: sentences of any length in, one vector a word out."""

from collections.abc import Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor, nn

from ..data.types import Sentence
from ..errors import FewshotError
from . import hugging_face
from .bert import Bert, is_bert
from .compact import rows_of
from .inputs import GAP_FEATURES, EncoderInput, InputBuilder, Prompt
from .layers import mixed_precision, placed
from .pieces import SHAPES, Pieces
from .settings import Settings

BATCH_PIECES = {"cpu": 1024, "cuda": 65536}
# Encoders with the same tokenizer share it.
_pieces: WeakValueDictionary[str, Pieces] = WeakValueDictionary()


@cache
def _keep_freed_memory() -> None:
    """glibc hands large freed blocks back to the system, and faulting them in again for each
    layer can halve our speed. Once it has freed one block of this size, it keeps smaller ones."""
    torch.empty(31 * 2**20, dtype=torch.uint8)


class Encoder(nn.Module):
    def __init__(self, transformer: Any, tokenizer_json: str, settings: Settings) -> None:
        super().__init__()
        self.transformer = transformer
        self.pieces = _pieces.get(tokenizer_json) or Pieces(tokenizer_json)
        _pieces[self.pieces.json] = self.pieces
        self.settings = settings
        self.config = hugging_face.config_of(transformer)
        # Other architectures have their own words for these, which their config objects translate.
        shape = (
            SimpleNamespace(**self.config) if isinstance(transformer, Bert) else transformer.config
        )
        self.size: int = shape.hidden_size
        self.max_pieces: int = shape.max_position_embeddings - 2
        embeddings = transformer.get_input_embeddings().requires_grad_(False)
        if settings.word_features:
            self.shapes = nn.Parameter(torch.zeros(SHAPES, embeddings.embedding_dim))
            # How much of each piece's static embedding joins its contextual one.
            self.lexical = nn.Parameter(torch.full((embeddings.embedding_dim,), 0.1))
        if settings.raw_text:
            self.gaps = nn.Parameter(torch.zeros(GAP_FEATURES, embeddings.embedding_dim))

    @classmethod
    def from_pretrained(cls, name: str, settings: Settings) -> Encoder:
        """The one way to import a Hugging Face encoder, by its name or folder."""
        return cls(*hugging_face.load(name), settings)

    @classmethod
    def from_config(
        cls, config: dict[str, Any], tokenizer_json: str, settings: Settings
    ) -> Encoder:
        """An encoder of the right shape, whose weights are still to be loaded."""
        transformer = Bert(config) if is_bert(config) else hugging_face.build(config)
        return cls(transformer, tokenizer_json, settings)

    @property
    def device(self) -> torch.device:
        return self.transformer.get_input_embeddings().weight.device

    def lower_parameters(self, share: float) -> list[nn.Parameter]:
        """Those of a share of the layers, from the bottom, and all others but the upper layers'."""
        layers = next(x for x in self.transformer.modules() if isinstance(x, nn.ModuleList))
        if not (count := int(share * len(layers))):
            return []
        upper = {*map(id, layers[count:].parameters()), id(getattr(self, "lexical", None))}
        return [parameter for parameter in self.parameters() if id(parameter) not in upper]

    @property
    def input_builder(self) -> InputBuilder:
        return InputBuilder(self.pieces, self.settings)

    def forward(
        self, sentences: Sequence[Sentence], *, prompts: Sequence[Prompt] = (), layers: int = 1
    ) -> Tensor:
        """[words, size]: all sentences' words in order, as the mean of the last `layers` layers."""
        return self.encode(self.input_builder(sentences, prompts), layers)

    def encode(self, inputs: EncoderInput, layers: int = 1) -> Tensor:
        lengths, limit = inputs.lengths, self.max_pieces
        if not len(lengths):
            return torch.zeros(0, self.size, device=self.device)
        if lengths.max() > limit:
            raise FewshotError(
                f"A prompted text has {lengths.max()} word pieces and the encoder reads {limit}. "
                "Use fewer or shorter label names, or prompt_protonet, which has no such limit."
            )
        _keep_freed_memory()
        batch_of = (lengths.cumsum() - 1) // BATCH_PIECES.get(self.device.type, BATCH_PIECES["cpu"])
        batches = np.split(lengths, np.flatnonzero(np.diff(batch_of)) + 1)
        pieces, bags, offsets = map(self._tensor, (inputs.pieces, inputs.bags, inputs.offsets))
        parts = pieces.split([int(batch.sum()) for batch in batches], dim=1)
        vectors = [
            self._run(part, batch, layers) for part, batch in zip(parts, batches, strict=True)
        ]
        return nn.functional.embedding_bag(bags, torch.cat(vectors), offsets)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return placed(array, self.device, torch.long)

    def _run(self, pieces: Tensor, lengths: np.ndarray, layers: int) -> Tensor:
        ids, shapes, gaps = pieces
        embedded = static = rows_of(self.transformer.get_input_embeddings().weight, ids)
        if self.settings.word_features:
            embedded = static + nn.functional.embedding(shapes, self.shapes)
        if self.settings.raw_text:
            embedded = embedded + nn.functional.embedding(gaps, self.gaps)
        with mixed_precision(ids.device):
            if isinstance(self.transformer, Bert):
                hidden = self.transformer(embedded, lengths, layers).float()
            else:
                hidden = hugging_face.run(self.transformer, embedded, lengths, layers).float()
        if self.settings.word_features:
            lexical = self.lexical * nn.functional.layer_norm(static, static.shape[1:])
            hidden = hidden + nn.functional.pad(lexical, (0, self.size - static.shape[1]))
        return hidden
