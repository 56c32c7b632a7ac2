"""GLiNER-small's architecture, with random weights: it runs as fast, and is never scored."""

import tempfile
import warnings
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
LABELS = "person organization location date product event food tool animal colour".split()  # noqa: SIM905


def gliner_small(int8: bool) -> Callable[[Sequence[str], int], Any]:
    """A function of texts and a batch size. Texts are sorted by length, to spare it padding."""
    from gliner import GLiNER
    from transformers import BertTokenizerFast

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        tokenizer_file = str(checkpoint.SHIPPED / checkpoint.TOKENIZER)
        BertTokenizerFast(tokenizer_file=tokenizer_file).save_pretrained(folder)
        config = {"model_name": folder, "encoder_config": dict(DEBERTA_V3_SMALL)}
        model = GLiNER.from_config(config, backbone_from_pretrained=False).eval()
        if int8:
            torch.ao.quantization.quantize_dynamic(model.model, {torch.nn.Linear}, inplace=True)

    def run(texts: Sequence[str], batch_size: int) -> Any:
        # Random weights would find entities everywhere. At this threshold decoding is free.
        return model.inference(sorted(texts, key=len), LABELS, threshold=1.0, batch_size=batch_size)

    return run
