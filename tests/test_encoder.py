import copy
import gc
import os
import pickle
import subprocess
import sys
import weakref

import pytest
import torch
import transformers
from conftest import TEXTS
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import LINE, PARAGRAPH, Sentence
from spacy_fewshot.data.windows import sentence_ends, split
from spacy_fewshot.data.words import split_text
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.network import Network, for_inference
from spacy_fewshot.networks import bert, int8
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.prompts import apply_prompt, register_prompt
from spacy_fewshot.networks.settings import Settings
from spacy_fewshot.networks.tensors import pack_tensors, unpack_tensors

SENTENCES = [Sentence(tuple(s.split())) for s in ["the cat sat down", "no", "it was red today"]]
SHAPE = dict(vocab_size=30522, hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
SHAPE |= dict(intermediate_size=64)
needs_int8 = pytest.mark.skipif(not int8.available(), reason="this processor uses float32")


@pytest.mark.parametrize("model_type", [*bert.MODEL_TYPES, "electra", "distilbert", "mpnet"])
@torch.no_grad()
def test_matches_transformers_on_each_sentence_alone(model_type, tiny_encoder, tmp_path):
    config = transformers.AutoConfig.for_model(model_type, **SHAPE, initializer_range=0.3)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(tmp_path)
    encoder = Encoder.from_pretrained(str(tmp_path), Settings(word_features=False))
    assert isinstance(encoder.transformer, bert.Bert) == (model_type in bert.MODEL_TYPES)
    files = checkpoint.to_files(Network(encoder))
    ids = [[101, *(encoder.pieces(word)[0][0] for word in s.words), 102] for s in SENTENCES]
    outputs = [model(torch.tensor([row]), output_hidden_states=True) for row in ids]
    states = torch.cat([torch.cat(x.hidden_states)[:, 1:-1] for x in outputs], dim=1)
    for ours in (encoder, checkpoint.from_files(files, "saved").encoder):
        assert torch.allclose(ours(SENTENCES), states[-1], atol=1e-4)
        assert torch.allclose(ours(SENTENCES, layers=2), states[-2:].mean(0), atol=1e-4)


@given(st.lists(st.tuples(st.integers(1, 12), st.sampled_from("aaaaaaaaaaaa.")), max_size=120))
def test_windows_fit_and_tile(words):
    costs = [cost for cost, _ in words]
    windows = split(costs, 64, 24, sentence_ends([word for _, word in words]))
    assert [i for w in windows for i in range(w.keep_start, w.keep_end)] == list(range(len(costs)))
    for w in windows:
        assert w.start <= w.keep_start < w.keep_end <= w.end and sum(costs[w.start : w.end]) <= 64


def test_sentence_ends_skip_initials():
    words = ["We", "met", "J", ".", "Holm", "there", ".", "She", "was", "late", "."]
    assert sentence_ends(words) == [7]


def test_the_end_of_a_short_line_is_read_as_a_hard_break(tiny_network):
    def last_gap(text):
        builder = tiny_network(raw_text=True, by_sentence=False).encoder.input_builder
        return builder([split_text(text).sentence]).pieces[2, -2]

    assert last_gap("we have been to new\nyork") == LINE
    assert last_gap("we have been to\nnew\nyork") == last_gap("new\n\nyork") == PARAGRAPH


def test_a_prompt_may_only_insert():
    register_prompt("shouting")(lambda s, names: ([w.upper() for w in s.words], [True] * len(s)))
    with pytest.raises(FewshotError, match="not mask-reducible"):
        apply_prompt("shouting", {}, SENTENCES[0])


def test_a_half_precision_number_is_unpacked():
    assert unpack_tensors(pack_tensors({"x": torch.tensor(0.5)}))["x"].item() == 0.5


def linear_of(weight):
    linear = torch.nn.Linear(*weight.shape[::-1])
    linear.weight.data = weight
    return linear


@needs_int8
@given(st.integers(0, 1000), st.integers(1, 40), st.integers(2, 70), st.integers(1, 70))
@torch.no_grad()
def test_int8_is_near_float32_and_ignores_the_other_rows(seed, rows, inputs, outputs):
    torch.manual_seed(seed)
    linear = linear_of(torch.randn(outputs, inputs))
    values = torch.randn(rows, inputs) * 10.0 ** torch.randint(-2, 3, (rows, 1))
    layer = int8.Int8Linear(linear)
    result, size = layer(values), values.norm(dim=1, keepdim=True)
    assert ((result - linear(values)).abs() <= 0.1 * size).all()
    assert torch.allclose(result[-1:], layer(values[-1:]), rtol=1e-6, atol=1e-6)
    assert layer(values[:0]).shape == (0, outputs)


SATURATING = """
import torch
from spacy_fewshot.networks.int8 import Int8Linear
linear = torch.nn.Linear(384, 129, bias=False)
torch.nn.init.ones_(linear.weight)
print(min(Int8Linear(linear)(torch.ones(rows, 384)).min().item() for rows in (1, 30, 500)))
"""


@needs_int8
@pytest.mark.slow
@pytest.mark.parametrize("instructions", ["AVX2", "AVX2_VNNI", "AVX512_CORE"])
def test_the_largest_products_do_not_overflow(instructions):
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": instructions}
    output = subprocess.check_output([sys.executable, "-c", SATURATING], env=environment)
    assert float(output) == pytest.approx(384, rel=0.01)


@torch.inference_mode()
def test_served_vectors_are_the_same_alone_in_a_batch_and_in_a_copy():
    base = checkpoint.load(checkpoint.SHIPPED)
    served = for_inference(base, {}).encoder
    words = " ".join(TEXTS * 9).split()
    sentences = [Sentence(tuple(words[i : i + n])) for n in (1, 9, 30, 100) for i in (0, 1, 2)]
    together = served(sentences)
    assert torch.allclose(together, torch.cat([served([s]) for s in sentences]), atol=1e-5)
    assert torch.cosine_similarity(together, base.encoder(sentences)).mean() > 0.995
    assert torch.equal(copy.deepcopy(served)(sentences[:4]), served(sentences[:4]))


def test_networks_share_weights_while_one_is_alive(tiny_network):
    files = checkpoint.to_files(tiny_network())
    first = checkpoint.from_files(files, "one")
    second = checkpoint.from_files(dict(files), "two", threshold=0.123)
    assert (first.settings.threshold, second.settings.threshold) != (0.123, 0.123)
    name = "encoder.transformer.encoder.layer.0.output.dense.weight"
    places = [x.get_parameter(name).data_ptr() for x in (first, second, first.trainable_copy())]
    assert places[0] == places[1] != places[2]
    weights = weakref.ref(checkpoint._loaded[first][1][name])
    del first, second
    gc.collect()
    assert weights() is None


def test_shipped_weights_stay_small_and_read_only_and_a_copy_trains():
    network = checkpoint.load(checkpoint.SHIPPED)
    name = "encoder.transformer.encoder.layer.11.output.dense.weight"
    weight, trainable = network.get_parameter(name), network.trainable_copy(0.5)
    assert weight.numbers.dtype == torch.int8
    with torch.no_grad(), pytest.raises(RuntimeError, match="trainable_copy"):
        weight.zero_()
    assert torch.equal(trainable.get_parameter(name), weight)
    assert torch.equal(pickle.loads(pickle.dumps(weight)), weight)
    trainable.encoder(SENTENCES).square().sum().backward()
    assert trainable.get_parameter(name).grad.any() and weight.grad is None
    stored = (checkpoint.SHIPPED / checkpoint.WEIGHTS).read_bytes()
    assert checkpoint.to_files(network)[checkpoint.WEIGHTS] == stored
    moved = network.double().get_parameter(name)  # as to a GPU
    assert type(moved) is torch.nn.Parameter and moved.dtype == torch.float64
    assert torch.equal(moved.float(), trainable.get_parameter(name))


@pytest.mark.slow
def test_serving_needs_no_transformers():
    code = (
        "import sys; sys.modules['transformers'] = None\n"
        "from spacy_fewshot import checkpoint\n"
        "encoder = checkpoint.load(checkpoint.SHIPPED).encoder\n"
        "encoder.from_pretrained('any', encoder.settings)"
    )
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "in from_pretrained" in error and 'pip install ".[train]"' in error
