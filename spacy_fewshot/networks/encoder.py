"""The one encoder: sentences of any length in, one vector a word out."""

import json
from collections.abc import Callable, Sequence
from itertools import chain, groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..data.types import Sentence
from ..data.windows import sentence_ends, split
from ..errors import FewshotError
from . import attention
from .layers import ROW_MULTIPLE, mixed_precision
from .pieces import SHAPES, Pieces
from .settings import Settings

# A mask-reducible prompt: the words with insertions, and True where a word is the sentence's own.
Prompt = Callable[[Sentence], tuple[Sequence[str], Sequence[bool]]]
WINDOW_MARGIN = 24
BATCH_PIECES = {"cpu": 2048, "cuda": 65536}


def _ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    return np.repeat(starts - (lengths.cumsum() - lengths), lengths) + np.arange(lengths.sum())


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

    def forward(
        self, sentences: Sequence[Sentence], *, prompt: Prompt | None = None, layers: int = 1
    ) -> Tensor:
        """[words, size]: all sentences' words in order, as the mean of the last `layers` layers."""
        ids: list[int] = []
        shapes: list[int] = []
        counts: list[int] = []  # pieces of each word that is read, special tokens included
        lengths: list[int] = []  # pieces of each window
        kept: list[int] = []  # the words that we return, as indices into `counts`
        first, last = ((self.pieces.first,), 0), ((self.pieces.last,), 0)
        for sentence in sentences:
            pieces = list(map(self.pieces, sentence.words))
            costs = [len(word_ids) for word_ids, _ in pieces]
            cuts = sentence_ends(sentence.words) if self.settings.by_sentence else ()
            for window in split(costs, self.settings.window, WINDOW_MARGIN, cuts):
                read = pieces[window.start : window.end]
                own: Sequence[int] = range(len(counts) + 1, len(counts) + 1 + len(read))
                if prompt is not None:
                    words, mask = prompt(sentence.slice(window.start, window.end))
                    read = list(map(self.pieces, words))
                    own = [i for i, is_own in enumerate(mask, len(counts) + 1) if is_own]
                kept.extend(own[window.keep_start - window.start : window.keep_end - window.start])
                word_ids, word_shapes = zip(first, *read, last, strict=True)
                before = len(ids)
                ids.extend(chain.from_iterable(word_ids))
                counts.extend(map(len, word_ids))
                shapes.extend(word_shapes)
                lengths.append(len(ids) - before)
        if not kept:
            return torch.zeros(0, self.size, device=self.device)
        sizes = np.array(counts)
        inputs = np.stack([np.array(ids), np.repeat(shapes, sizes)])
        vectors, rows = self._read(inputs, np.array(lengths), layers)
        starts, sizes = (sizes.cumsum() - sizes)[kept], sizes[kept]
        bags, offsets = rows[_ranges(starts, sizes)], sizes.cumsum() - sizes
        return nn.functional.embedding_bag(self._tensor(bags), vectors, self._tensor(offsets))

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, dtype=torch.long, device=self.device)

    def _read(
        self, inputs: np.ndarray, lengths: np.ndarray, layers: int
    ) -> tuple[Tensor, np.ndarray]:
        """Encode windows in order of length. Returns the vectors and each piece's row in them."""
        limit = self.transformer.config.max_position_embeddings - 2
        if lengths.max() > limit:
            raise FewshotError(
                f"A prompted text has {lengths.max()} word pieces and the encoder reads {limit}. "
                "Use fewer or shorter label names, or prompt_protonet, which has no such limit."
            )
        order = np.argsort(lengths, kind="stable")
        moved = _ranges((lengths.cumsum() - lengths)[order], lengths[order])
        lengths, pieces = lengths[order], self._tensor(inputs[:, moved])
        batch_of = (lengths.cumsum() - 1) // BATCH_PIECES.get(self.device.type, 2048)
        batches = np.split(lengths, np.flatnonzero(np.diff(batch_of)) + 1)
        parts = pieces.split([int(batch.sum()) for batch in batches], dim=1)
        vectors = [
            self._run(ids, shapes, batch, layers)
            for (ids, shapes), batch in zip(parts, batches, strict=True)
        ]
        return torch.cat(vectors), np.argsort(moved)

    def _run(self, ids: Tensor, shapes: Tensor, lengths: np.ndarray, layers: int) -> Tensor:
        embedded = static = self.transformer.get_input_embeddings()(ids)
        if self.settings.word_features:
            embedded = static + nn.functional.embedding(shapes, self.shapes)
        unpadded = (
            ids.device.type == "cpu" and self.transformer.config.model_type in attention.MODEL_TYPES
        )
        inputs = (self._unpadded if unpadded else self._padded)(embedded, lengths)
        with mixed_precision(ids.device):
            output = self.transformer(**inputs, output_hidden_states=layers > 1)
        hidden = output.last_hidden_state
        if layers > 1:
            hidden = torch.stack(output.hidden_states[-layers:]).mean(0)
        hidden = (hidden[0, : len(ids)] if unpadded else hidden[inputs["attention_mask"]]).float()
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
        positions = self._tensor(_ranges(np.full_like(lengths, first), lengths))[None]
        return {
            "inputs_embeds": embedded[None],
            "position_ids": positions,
            "token_type_ids": torch.zeros_like(positions),
            "runs": [(length, len(list(run))) for length, run in groupby(lengths.tolist())],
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
