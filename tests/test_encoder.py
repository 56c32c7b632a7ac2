import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Sentence
from spacy_fewshot.data.windows import sentence_ends, split
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.networks import attention
from spacy_fewshot.networks.encoder import Encoder
from spacy_fewshot.networks.prompts import apply_prompt, register_prompt
from spacy_fewshot.networks.settings import Settings

SENTENCES = [Sentence(tuple(s.split())) for s in ["the cat sat down", "no", "it was red today"]]
SHAPE = dict(vocab_size=30522, hidden_size=32, num_hidden_layers=2, num_attention_heads=2)


@pytest.mark.parametrize("model_type", [*sorted(attention.MODEL_TYPES), "distilbert", "mpnet"])
@torch.no_grad()
def test_matches_transformers_on_each_sentence_alone(model_type):
    config = transformers.AutoConfig.for_model(model_type, **SHAPE)
    model = transformers.AutoModel.from_config(config).eval()
    tokenizer = (checkpoint.SHIPPED / checkpoint.TOKENIZER).read_text(encoding="utf-8")
    encoder = Encoder(model, tokenizer, Settings(word_features=False))
    ids = [[101, *(encoder.pieces(word)[0][0] for word in s.words), 102] for s in SENTENCES]
    expected = torch.cat([model(torch.tensor([row])).last_hidden_state[0, 1:-1] for row in ids])
    assert torch.allclose(encoder(SENTENCES), expected, atol=1e-4)


@torch.no_grad()
def test_the_padded_path_agrees(tiny_network, monkeypatch):
    encoder = tiny_network().encoder
    unpadded = encoder(SENTENCES, layers=4)
    monkeypatch.setattr(attention, "MODEL_TYPES", ())
    assert torch.allclose(encoder(SENTENCES, layers=4), unpadded, atol=1e-4)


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
