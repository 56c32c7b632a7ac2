"""The network that pretraining starts from."""

import random
from pathlib import Path
from typing import Any

import torch

from .. import checkpoint
from ..methods.network import Network
from ..methods.three_stage.protonet_head import as_sentences
from ..networks.encoder import Encoder
from ..networks.settings import Settings
from .mixture import Mixture

ENCODER = "intfloat/e5-small-v2"
ENGLISH_ENCODERS = (ENCODER, "sentence-transformers/all-MiniLM-L6-v2")
RAW_TEXT: dict[str, Any] = {
    "raw_text": True,
    "by_sentence": False,
    "window": 160,
    "margin": 16,
    "max_width": 16,
}
CENTRING_EPISODES = 24


@torch.no_grad()
def new_network(name: str, mixture: Mixture) -> Network:
    """New heads on a Hugging Face encoder. They begin by taking away what all its vectors share."""
    torch.manual_seed(0)
    settings = Settings(**RAW_TEXT, latin_only=name in ENGLISH_ENCODERS)
    network, rng = Network(Encoder.from_pretrained(name, settings)).eval(), random.Random(0)
    episodes = [mixture.episode(rng) for _ in range(CENTRING_EPISODES)]
    words = network.encoder([sentence for episode in episodes for sentence in episode.query[:2]])
    names = as_sentences([x for episode in episodes for x in episode.names.values()])
    network.protonet.specific.start_centred(words)
    network.protonet.general.start_centred(network.encoder(names))
    return network


def continued(folder: Path) -> Network:
    """A checkpoint's weights. One that read tokens gains the layers for raw text, at no effect."""
    torch.manual_seed(0)
    old = checkpoint.load(folder)
    settings = Settings.from_dict(vars(old.settings) | RAW_TEXT)
    network = Network(Encoder.from_config(old.encoder.config, old.encoder.pieces.json, settings))
    network.load_state_dict(old.state_dict(), strict=False)
    return network
