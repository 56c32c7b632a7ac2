"""Unlabelled text reaches the method, and goes nowhere else."""

import json
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pipelines import pipe_of, tiny

from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.span_softmax.method import SpanSoftmax
from spacy_fewshot.pipeline import unlabelled

EXAMPLES = ["we saw [Oslo](CITY)"]


@pytest.fixture
def given_text(monkeypatch):
    """What the latest fit was given."""
    fit, texts = SpanSoftmax.fit, []

    def spy(self, task):
        texts[:] = sorted(sentence.written() for sentence in task.unlabelled)
        return fit(self, task)

    monkeypatch.setattr(SpanSoftmax, "fit", spy)
    return texts


def test_texts_and_paths(given_text, tmp_path):
    (tmp_path / "a.txt").write_text("Bo left")
    (tmp_path / "b.jsonl").write_text(json.dumps({"text": "Ada saw"}))
    pipe = pipe_of(tiny(unlabelled=str(tmp_path)))
    pipe.set_examples(EXAMPLES)
    assert given_text == ["Ada saw", "Bo left"]
    pipe.add_examples(unlabelled=iter(["Rome"]))
    assert given_text == ["Ada saw", "Bo left", "Rome"]
    pipe.set_examples(EXAMPLES, unlabelled=[])
    assert given_text == []
    with pytest.raises(FewshotError, match=r"unlabelled\[1\] is a dict"):
        pipe.add_examples(unlabelled=["fine", {"text": "not"}])


@pytest.mark.parametrize("raw_text", [True, False])
def test_it_is_never_saved(raw_text, given_text):
    nlp = tiny(raw_text=raw_text, examples=EXAMPLES, unlabelled=["Zebulon left"])
    assert given_text == ["Zebulon left"]
    assert b"Zebulon" not in nlp.to_bytes() + pickle.dumps(nlp)


def test_the_sample_is_bounded_seeded_and_ignores_order():
    texts = [f"line {i} " + "word " * (i % 400) for i in range(1000)]
    sample = unlabelled.sample(texts, 0)
    assert sample == unlabelled.sample(texts[::-1] * 2, 0) != unlabelled.sample(texts, 1)
    assert sample == unlabelled.sample(texts[:500], 0, unlabelled.sample(texts[500:], 0))
    assert 30_000 <= sum(map(len, unlabelled.to_sentences(sample, True))) < 30_500


@given(st.lists(st.sampled_from(["a" * 700, " ", "\n", "b c " * 200]), max_size=8).map("".join))
def test_parts_lose_nothing(text):
    assert "".join("".join(unlabelled.PART.findall(text)).split()) == "".join(text.split())
