"""Peers' architectures, with random weights: they run as fast, and are never scored."""

import tempfile
from collections.abc import Callable, Sequence
from typing import Any

import torch

from spacy_fewshot import checkpoint

DEBERTA_V3_SMALL = {
    "model_type": "deberta-v2",
    "hidden_size": 768,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 3072,
    "vocab_size": 128100,
    "relative_attention": True,
    "position_buckets": 256,
    "max_relative_positions": -1,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_biased_input": False,
    "type_vocab_size": 0,
}
# gliner-bi-edge-v2.0's two encoders.
ETTIN_32M = {
    "model_type": "modernbert",
    "hidden_size": 384,
    "num_hidden_layers": 10,
    "num_attention_heads": 6,
    "intermediate_size": 576,
    "vocab_size": 50370,
    "global_attn_every_n_layers": 3,
    "local_attention": 128,
    "pad_token_id": 0,
}
MINILM_L6 = {
    "model_type": "bert",
    "hidden_size": 384,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 1536,
}
LABELS = "person organization location date product event food tool animal colour".split()  # noqa: SIM905
# Tags texts in batches of a size. Texts are sorted by length, to spare it padding.
Tagger = Callable[[Sequence[str], int], Any]
# Random weights would find entities everywhere. At this threshold decoding is free.
THRESHOLD = 1.0


def _build(config: dict[str, Any], *named_by: str) -> Any:
    """`named_by` are the config's keys that name a tokenizer. All get our English one."""
    from gliner import GLiNER
    from transformers import BertTokenizerFast

    with tempfile.TemporaryDirectory() as folder:
        tokenizer_file = str(checkpoint.SHIPPED / checkpoint.TOKENIZER)
        BertTokenizerFast(tokenizer_file=tokenizer_file).save_pretrained(folder)
        config = config | dict.fromkeys(named_by, folder)
        return GLiNER.from_config(config, backbone_from_pretrained=False).eval()


def gliner_small(int8: bool = False) -> Tagger:
    model = _build({"encoder_config": dict(DEBERTA_V3_SMALL)}, "model_name")
    if int8:
        torch.ao.quantization.quantize_dynamic(model.model, {torch.nn.Linear}, inplace=True)
    return lambda texts, size: model.inference(
        sorted(texts, key=len), LABELS, threshold=THRESHOLD, batch_size=size
    )


def ettin_bi_encoder() -> Tagger:
    """A stand-in for gliner-bi-edge-v2.0, whose span head's settings we lack.

    The head is the library's default at the encoders' width. Labels are encoded beforehand.
    """
    config = {"encoder_config": dict(ETTIN_32M), "labels_encoder_config": dict(MINILM_L6)}
    model = _build({**config, "hidden_size": 384}, "model_name", "labels_encoder")
    vectors = model.encode_labels(LABELS)
    return lambda texts, size: model.batch_predict_with_embeds(
        sorted(texts, key=len), vectors, LABELS, threshold=THRESHOLD, batch_size=size
    )
