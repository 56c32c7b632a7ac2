"""The one encoder: sentences of any length in, one vector a word out."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..data.types import Sentence
from ..errors import FewshotError
from . import attention
from .inputs import GAP_FEATURES, EncoderInput, InputBuilder, Prompt, ranges
from .layers import ROW_MULTIPLE, mixed_precision
from .pieces import SHAPES, Pieces
from .settings import Settings

BATCH_PIECES = {"cpu": 2048, "cuda": 65536}


class Encoder(nn.Module):
    def __init__(self, transformer: Any, tokenizer_json: str, settings: Settings) -> None:
        super().__init__()
        self.transformer = transformer
        self.pieces = Pieces(tokenizer_json)
        self.settings = settings
        self.size: int = transformer.config.hidden_size
        if getattr(transformer, "pooler", None) is not None:
            transformer.pooler = None
        embeddings = transformer.get_input_embeddings().requires_grad_(False)
        if settings.word_features:
            self.shapes = nn.Parameter(torch.zeros(SHAPES, embeddings.embedding_dim))
            # How much of each piece's static embedding joins its contextual one.
            self.lexical = nn.Parameter(torch.full((embeddings.embedding_dim,), 0.1))
        if settings.raw_text:
            self.gaps = nn.Parameter(torch.zeros(GAP_FEATURES, embeddings.embedding_dim))

    @classmethod
    def from_pretrained(cls, name: str, settings: Settings) -> "Encoder":
        from transformers import AutoModel, AutoTokenizer

        tokenizer = AutoTokenizer.from_pretrained(name).backend_tokenizer
        return cls(AutoModel.from_pretrained(name, dtype="float32"), tokenizer.to_str(), settings)

    @classmethod
    def from_config(
        cls, config: dict[str, Any], tokenizer_json: str, settings: Settings
    ) -> "Encoder":
        """An encoder of the right shape, whose weights are still to be loaded."""
        from transformers import AutoConfig, AutoModel
        from transformers.initialization import no_init_weights

        with no_init_weights():
            transformer = AutoModel.from_config(AutoConfig.for_model(**config), dtype="float32")
        return cls(transformer, tokenizer_json, settings)

    @property
    def config(self) -> dict[str, Any]:
        return json.loads(self.transformer.config.to_json_string())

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
        lengths, limit = inputs.lengths, self.transformer.config.max_position_embeddings - 2
        if not len(lengths):
            return torch.zeros(0, self.size, device=self.device)
        if lengths.max() > limit:
            raise FewshotError(
                f"A prompted text has {lengths.max()} word pieces and the encoder reads {limit}. "
                "Use fewer or shorter label names, or prompt_protonet, which has no such limit."
            )
        batch_of = (lengths.cumsum() - 1) // BATCH_PIECES.get(self.device.type, 2048)
        batches = np.split(lengths, np.flatnonzero(np.diff(batch_of)) + 1)
        pieces, bags, offsets = map(self._tensor, (inputs.pieces, inputs.bags, inputs.offsets))
        parts = pieces.split([int(batch.sum()) for batch in batches], dim=1)
        vectors = [
            self._run(part, batch, layers) for part, batch in zip(parts, batches, strict=True)
        ]
        return nn.functional.embedding_bag(bags, torch.cat(vectors), offsets)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)

    def _run(self, pieces: Tensor, lengths: np.ndarray, layers: int) -> Tensor:
        ids, shapes, gaps = pieces
        embedded = static = self.transformer.get_input_embeddings()(ids)
        if self.settings.word_features:
            embedded = static + nn.functional.embedding(shapes, self.shapes)
        if self.settings.raw_text:
            embedded = embedded + nn.functional.embedding(gaps, self.gaps)
        unpadded = attention.available(self.transformer.config.model_type, ids.device)
        arguments = (self._unpadded if unpadded else self._padded)(embedded, lengths)
        with mixed_precision(ids.device):
            output = self.transformer(**arguments, output_hidden_states=layers > 1)
        hidden = output.last_hidden_state
        if layers > 1:
            hidden = torch.stack(output.hidden_states[-layers:]).mean(0)
        hidden = (
            hidden[0, : len(ids)] if unpadded else hidden[arguments["attention_mask"]]
        ).float()
        if self.settings.word_features:
            lexical = self.lexical * nn.functional.layer_norm(static, static.shape[1:])
            hidden = hidden + nn.functional.pad(lexical, (0, self.size - static.shape[1]))
        return hidden

    def _unpadded(self, embedded: Tensor, lengths: np.ndarray) -> dict[str, Any]:
        if self.transformer.config._attn_implementation != attention.NAME:
            self._use_attention(attention.NAME)
        first = getattr(self.transformer.embeddings, "padding_idx", -1) + 1  # RoBERTa's offset
        if torch.is_grad_enabled() and (filler := -len(embedded) % ROW_MULTIPLE):
            embedded = nn.functional.pad(embedded, (0, 0, 0, filler))
            lengths = np.append(lengths, [1] * filler)
        positions = self._tensor(ranges(np.full_like(lengths, first), lengths))[None]
        return {
            "inputs_embeds": embedded[None],
            "position_ids": positions,
            "token_type_ids": torch.zeros_like(positions),
            **attention.arguments(lengths, embedded.device),
        }

    def _padded(self, embedded: Tensor, lengths: np.ndarray) -> dict[str, Any]:
        if self.transformer.config._attn_implementation == attention.NAME:
            self._use_attention("sdpa")
        mask = self._tensor(np.arange(lengths.max()) < lengths[:, None]).bool()
        padded = embedded.new_zeros(*mask.shape, embedded.shape[1])
        padded[mask] = embedded
        return {"inputs_embeds": padded, "attention_mask": mask}

    def _use_attention(self, name: str) -> None:
        from transformers import AttentionInterface

        AttentionInterface.register(attention.NAME, attention.attend)
        self.transformer.config._attn_implementation = name
