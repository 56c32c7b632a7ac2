import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Sentence
from spacy_fewshot.data.windows import sentence_ends, split
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.network import Network
from spacy_fewshot.networks import bert
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.prompts import apply_prompt, register_prompt
from spacy_fewshot.networks.settings import Settings

SENTENCES = [Sentence(tuple(s.split())) for s in ["the cat sat down", "no", "it was red today"]]
SHAPE = dict(vocab_size=30522, hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
SHAPE |= dict(intermediate_size=64)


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


def test_a_prompt_may_only_insert():
    register_prompt("shouting")(lambda s, names: ([w.upper() for w in s.words], [True] * len(s)))
    with pytest.raises(FewshotError, match="not mask-reducible"):
        apply_prompt("shouting", {}, SENTENCES[0])
