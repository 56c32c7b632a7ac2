"""Saved data keeps opening. `saved/` has a tiny, untrained pipeline in each released format."""

import json
import shutil

import pytest
import spacy
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from spacy_fewshot.networks.tensors import pack_tensors, round_to_int8, unpack_tensors


@pytest.mark.parametrize("archive", sorted(ROOT.glob("tests/saved/*.zip")), ids=lambda x: x.stem)
def test_a_released_format_opens_whole(archive, tmp_path, monkeypatch):
    monkeypatch.setattr("spacy_fewshot.networks.int8.available", lambda: False)
    shutil.unpack_archive(archive, tmp_path / "old")
    expected = json.loads((tmp_path / "old/expected.json").read_text())
    spacy.load(tmp_path / "old").to_disk(tmp_path / "new")
    for name in ("old", "new"):
        nlp = spacy.load(tmp_path / name)
        doc = nlp(expected["text"])
        scores = {
            f"{key} {span.text} {span.label_}": score
            for key, group in doc.spans.items()
            for span, score in zip(group, group.attrs["scores"], strict=True)
        }
        assert scores == pytest.approx(expected["scores"], abs=1e-3)
    saved = json.loads((tmp_path / "old/prompt_protonet/examples.json").read_text())["examples"]
    for _, pipe in nlp.pipeline:
        assert [(s.words, s.mentions, s.coverage, s.unknown) for s in pipe.sentences] == [
            (tuple(x["words"]), tuple(map(tuple, x["mentions"])), x["coverage"], {*x["unknown"]})
            for x in saved
        ]
        pipe.add_examples(["a [cat](PET) sat"], labels=["PET"])
        assert pipe.labels == ("CITY", "NAME", "PET")


@given(arrays("float32", array_shapes(max_side=12), elements=st.floats(-1e4, 1e4, width=32)))
def test_packing_loses_nothing(array):
    tensor = torch.tensor(array)
    assert torch.equal(unpack_tensors(pack_tensors({"x": tensor}))["x"], tensor)


@given(st.integers(0, 1000), st.integers(-20, 10))
def test_a_rounded_matrix_takes_a_byte_a_number(seed, exponent):
    matrix = 2.0**exponent * torch.randn(20, 300, generator=torch.manual_seed(seed))
    rounded = round_to_int8(matrix)
    assert (rounded - matrix).abs().max() < matrix.abs().max() / 250
    packed = pack_tensors({"x": rounded})
    assert len(packed) < 1.1 * matrix.numel()
    assert torch.equal(unpack_tensors(packed)["x"], rounded)
