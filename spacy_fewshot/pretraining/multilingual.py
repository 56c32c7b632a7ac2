"""A multilingual encoder's vocabulary: making it fit in a wheel, and using it as a dictionary."""

import json
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

from ..errors import FewshotError
from ..methods.network import Network
from ..networks.encoder import Encoder
from ..networks.inputs import SAME_WORD, EncoderInput
from ..networks.settings import Settings
from .export import export

# An embedding keeps this many levels on each side of zero, which a wheel compresses to four bits.
LEVELS = 16
LATIN_WORD = re.compile(r"▁?[A-Za-z]{3,}")
# A piece of three Chinese characters can hide a name's edge, as 在上海 ("in Shanghai") does.
HAN_PHRASE = re.compile(r"▁?[\u4e00-\u9fff]{3,}")
NEVER_CHOSEN = -100.0
NEIGHBOURS, LEAST_SIMILARITY = 48, 0.4
# The share of a window's words that are switched is one of these.
SWITCH_RATES = (0, 0, 0, 0, 0.3, 0.9)


def without_han_phrases(pieces: Iterable[tuple[str, float]]) -> list[tuple[str, float]]:
    """Pieces and their scores, such that text is always split into shorter ones than those."""
    return [(x, NEVER_CHOSEN if HAN_PHRASE.fullmatch(x) else score) for x, score in pieces]


@torch.no_grad()
def prune(name: str, output: Path, size: int) -> None:
    """Save an encoder with new heads, its characters and its likeliest pieces: `size` in all."""
    whole = Encoder.from_pretrained(name, Settings())
    tokenizer = json.loads(whole.pieces.json)
    if tokenizer["model"]["type"] != "Unigram":
        raise FewshotError(f"{name} has no unigram vocabulary, which is the kind that is pruned.")
    pieces = tokenizer["model"]["vocab"]
    ranked = sorted(range(len(pieces)), key=lambda i: (len(pieces[i][0]) > 1, -pieces[i][1]))
    kept = sorted(ranked[:size])
    tokenizer["model"]["vocab"] = without_han_phrases(pieces[i] for i in kept)
    for token in tokenizer["added_tokens"]:
        token["id"] = kept.index(token["id"])
    rows = whole.transformer.get_input_embeddings().weight[kept]
    largest = rows.abs().amax(1, keepdim=True).clamp(min=1e-9)
    rows = ((rows / largest * LEVELS).round() * 127 / LEVELS).round() * largest / 127
    config = whole.config | {"vocab_size": len(kept)}
    encoder = Encoder.from_config(config, json.dumps(tokenizer, ensure_ascii=False), whole.settings)
    encoder.load_state_dict(
        whole.state_dict() | {"transformer.embeddings.word_embeddings.weight": rows}
    )
    export([Network(encoder)], [1.0], output)


@torch.no_grad()
def translations(encoder: Encoder) -> np.ndarray:
    """[pieces, NEIGHBOURS]: the pieces nearest to each Latin word, or else the piece itself.

    In an encoder that learnt from parallel text, these are mostly its translations.
    """
    table = encoder.transformer.get_input_embeddings().weight
    vectors = normalize(table - table.mean(0))
    ids = [i for piece, i in encoder.pieces.vocabulary().items() if LATIN_WORD.fullmatch(piece)]
    found = torch.arange(len(table), device=table.device)[:, None].repeat(1, NEIGHBOURS)
    for rows in torch.tensor(sorted(ids), device=table.device).split(1024):
        similarity, nearest = (vectors[rows] @ vectors.T).topk(NEIGHBOURS)
        found[rows] = nearest.where(similarity >= LEAST_SIMILARITY, rows[:, None])
    return found.cpu().numpy()


def code_switched(inputs: EncoderInput, table: np.ndarray, seed: int) -> EncoderInput:
    """Some words of one piece in other languages, so that English data teaches them all."""
    rng, (ids, _, gaps) = np.random.default_rng(seed), inputs.pieces
    rates = rng.choice(SWITCH_RATES, len(inputs.lengths)).repeat(inputs.lengths)
    chosen = (rng.random(len(ids)) < rates) & (gaps != SAME_WORD) & (np.roll(gaps, -1) != SAME_WORD)
    pieces = inputs.pieces.copy()
    pieces[0, chosen] = table[ids[chosen], rng.integers(NEIGHBOURS, size=chosen.sum())]
    return inputs._replace(pieces=pieces)
