import random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM

from benchmarks.few_nerd import noun_types
from benchmarks.few_nerd.noun_types import NounTypes, Typed, type_mentions
from spacy_fewshot import checkpoint
from spacy_fewshot.data.types import Mention, Sentence

CHANCES = {"lake": {"lake": 0.9}, "town": {"town": 0.6, "city": 0.1}, "city": {"city": 0.5}}
SENTENCES = [
    Sentence((f"{first}{i}", "and", f"{second}{i}"), (Mention(1, 2, "own label"),))
    for first in CHANCES
    for second in CHANCES
    for i in range(4)
]
TYPED = [
    Typed(i, start, start + 1, CHANCES[sentence.words[start][:-1]])
    for i, sentence in enumerate(SENTENCES)
    for start in (0, 2)
]


@given(st.integers(), st.integers(1, 3), st.integers(1, 2))
def test_a_mention_is_marked_where_sure_and_unknown_where_possible(seed, ways, shots):
    episode = NounTypes(SENTENCES, TYPED).episode((ways, shots), random.Random(seed))
    assert len(episode.names) == ways and not set(episode.support) & set(episode.query)
    for part in (episode.support, episode.query):
        labels = [m.label for sentence in part for m in sentence.mentions]
        assert all(shots <= labels.count(name) <= 2 * shots for name in episode.names)
        for sentence in part:
            nouns = {i: sentence.words[i][:-1] for i in (0, 2)}
            marked = [Mention(i, i + 1, x) for i, x in nouns.items() if x in episode.names]
            might_be_city = "city" in episode.names and "town" not in episode.names
            assert list(sentence.mentions) == marked
            assert sentence.unknown == {i for i in nouns if might_be_city and nouns[i] == "town"}


def test_a_rare_noun_is_no_type_and_too_few_sentences_give_no_episode():
    types = NounTypes(SENTENCES, [*TYPED, Typed(0, 1, 2, {"word": 1.0})])
    assert sorted(types.holders) == sorted(CHANCES)
    assert types.episode((3, 20), random.Random(0)) is None
    assert NounTypes(SENTENCES, []).episode((3, 1), random.Random(0)) is None


def test_marked_and_found_mentions_get_the_language_models_nouns(
    tiny_encoder, tmp_path, monkeypatch
):
    torch.manual_seed(0)
    model = BertForMaskedLM(BertConfig.from_pretrained(tiny_encoder, initializer_range=0.1)).eval()
    tokenizer = AutoTokenizer.from_pretrained(tiny_encoder, mask_token="[MASK]")
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    monkeypatch.setattr(noun_types, "LANGUAGE_MODEL", tmp_path)
    sentences = [
        Sentence((*name, "saw", "the", noun, "in", "London", "."), (Mention(0, len(name), "who"),))
        for name in (("Ada",), ("Mary", "Ann", "Evans"))
        for noun in ("lake", "farm")
    ]
    finder = checkpoint.load(checkpoint.SHIPPED)
    assert len({x.sentence for x in type_mentions(sentences, finder, 2)}) == 2
    typed = {x[:3]: x.chances for x in type_mentions(sentences, finder, 100)}
    assert {(0, 0, 1), (0, 5, 6), (3, 0, 3), (3, 7, 8)} <= set(typed) and (3, 0, 1) not in typed

    inputs = tokenizer("ada and any other [MASK] saw the lake in london .", return_tensors="pt")
    [logits] = model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
    lake, farm = logits[tokenizer.convert_tokens_to_ids(["lake", "farm"])].softmax(0).tolist()
    assert typed[0, 0, 1] == pytest.approx({"lake": lake, "farm": farm}, abs=1e-4)
    assert typed[0, 5, 6] != pytest.approx(typed[0, 0, 1], abs=1e-3)
