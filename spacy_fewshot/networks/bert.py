"""BERT and XLM-R over sequences laid end to end. The weights have Hugging Face's names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from . import attention
from .inputs import ranges
from .layers import ROW_MULTIPLE, placed

MODEL_TYPES = ("bert", "roberta", "xlm-roberta")
Config = Mapping[str, Any]


def is_bert(config: Config) -> bool:
    """Whether `Bert` computes the model that this Hugging Face config describes."""
    return (
        config["model_type"] in MODEL_TYPES
        and config["hidden_act"] == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


class Linear(nn.Linear):
    def reset_parameters(self) -> None:
        """Random weights would take time and memory, only to be replaced."""


def _table(rows: int, size: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.empty(rows, size), freeze=False)


class Embeddings(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size = config["hidden_size"]
        self.word_embeddings = _table(config["vocab_size"], size)
        self.position_embeddings = _table(config["max_position_embeddings"], size)
        self.token_type_embeddings = _table(config["type_vocab_size"], size)
        self.LayerNorm = nn.LayerNorm(size, config["layer_norm_eps"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])
        self.first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1

    def forward(self, embedded: Tensor, lengths: np.ndarray) -> Tensor:
        positions = ranges(np.full_like(lengths, self.first_position), lengths)
        by_position = self.position_embeddings(placed(positions, embedded.device))
        summed = embedded + self.token_type_embeddings.weight[0] + by_position
        return self.dropout(self.LayerNorm(summed))


class SelfAttention(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size, self.heads = config["hidden_size"], config["num_attention_heads"]
        self.query, self.key, self.value = (Linear(size, size) for _ in range(3))
        self.dropout = nn.Dropout(config["attention_probs_dropout_prob"])
        # For serving, one layer that gives all three.
        self.joined: nn.Module | None = None

    def forward(self, hidden: Tensor, attend: attention.Attend) -> Tensor:
        if self.joined is None:
            inputs = torch.cat([self.query(hidden), self.key(hidden), self.value(hidden)], 1)
        else:
            inputs = self.joined(hidden)
        return attend(inputs.view(len(hidden), 3, self.heads, -1), self.dropout.p * self.training)


class AddAndNorm(nn.Module):
    def __init__(self, inputs: int, config: Config) -> None:
        super().__init__()
        self.dense = Linear(inputs, config["hidden_size"])
        self.LayerNorm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])
        self.dropout = nn.Dropout(config["hidden_dropout_prob"])

    def forward(self, inputs: Tensor, residual: Tensor) -> Tensor:
        change = self.dense(inputs)
        return self.LayerNorm(residual + (self.dropout(change) if self.training else change))


class Layer(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        size, wide = config["hidden_size"], config["intermediate_size"]
        self.attention = nn.ModuleDict(
            {"self": SelfAttention(config), "output": AddAndNorm(size, config)}
        )
        self.intermediate = nn.ModuleDict({"dense": Linear(size, wide)})
        self.output = AddAndNorm(wide, config)

    def forward(self, hidden: Tensor, attend: attention.Attend) -> Tensor:
        hidden = self.attention["output"](self.attention["self"](hidden, attend), hidden)
        return self.output(nn.functional.gelu(self.intermediate["dense"](hidden)), hidden)


class Bert(nn.Module):
    """Built with weights that are still to be loaded."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = dict(config)
        self.embeddings = Embeddings(config)
        layers = nn.ModuleList(Layer(config) for _ in range(config["num_hidden_layers"]))
        self.encoder = nn.ModuleDict({"layer": layers})

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.word_embeddings

    def forward(self, embedded: Tensor, lengths: np.ndarray, layers: int = 1) -> Tensor:
        """[pieces, size]: from word embeddings to the mean of the last `layers` layers."""
        pieces = len(embedded)
        if torch.is_grad_enabled() and (filler := -pieces % ROW_MULTIPLE):
            embedded = nn.functional.pad(embedded, (0, 0, 0, filler))
            lengths = np.append(lengths, [1] * filler)
        attend = attention.over(lengths, embedded.device)
        last = [self.embeddings(embedded, lengths)]
        for layer in self.encoder["layer"].children():
            last = [*last, layer(last[-1], attend)][-layers:]
        return (torch.stack(last).mean(0) if layers > 1 else last[0])[:pieces]
