import os
from pathlib import Path

# Threads that spin while they wait take over ten times as long on a busy machine. torch reads this
# when it is imported, here and in each process that a test starts.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

import pytest
import spacy
import torch
from hypothesis import settings

from spacy_fewshot import checkpoint
from spacy_fewshot.methods.network import Network
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.settings import Settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
EXAMPLES = (ROOT / "assets/examples.txt").read_text(encoding="utf-8").splitlines()
TEXTS = (ROOT / "assets/texts.txt").read_text(encoding="utf-8").splitlines()
FACTORIES = ["prompt_protonet", "proml_tagger", "fewshot_span_recognizer"]


def build(factory="prompt_protonet", examples=EXAMPLES, **config):
    nlp = spacy.blank("en")
    nlp.add_pipe(factory, config={"examples": examples, "tune_steps": 0, **config})
    return nlp


def ents(doc):
    return [(entity.text, entity.label_) for entity in doc.ents]


def found(doc):
    """All that any of our components wrote."""
    return [
        [(s.start_char, s.end_char, s.label_, round(s._.fewshot_score, 3)) for s in spans]
        for spans in [doc.ents, *doc.spans.values()]
    ]


@pytest.fixture(scope="session")
def nlp():
    """Default settings. Tests must not change it."""
    return build(tune_steps=None)


@pytest.fixture(scope="session", params=FACTORIES)
def each_nlp(request):
    return build(request.param, tune_steps=3)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A Hugging Face folder with a small, untrained BERT."""
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("tiny_encoder")
    torch.manual_seed(0)
    shape = dict(hidden_size=48, num_hidden_layers=2, num_attention_heads=2, intermediate_size=96)
    BertModel(BertConfig(**shape)).save_pretrained(folder)
    tokenizer_file = str(checkpoint.SHIPPED / checkpoint.TOKENIZER)
    PreTrainedTokenizerFast(tokenizer_file=tokenizer_file, pad_token="[PAD]").save_pretrained(
        folder
    )
    return str(folder)


@pytest.fixture
def tiny_network(tiny_encoder):
    def make(**options):
        torch.manual_seed(0)
        return Network(Encoder.from_pretrained(tiny_encoder, Settings(**options))).eval()

    return make


@pytest.fixture
def float32(monkeypatch):
    """No bfloat16, so that results can be compared closely."""
    monkeypatch.setattr("spacy_fewshot.networks.layers._cpu_has_bfloat16", lambda: False)
