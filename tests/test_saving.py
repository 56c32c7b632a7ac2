"""Saving, loading, sourcing and forgetting."""

import copy
import json
import pickle

import pytest
import spacy
from conftest import EXAMPLES, FACTORIES, TEXTS, build, ents, found
from pipes import SEEN, pipe_of, tiny
from spacy.tokens import Span
from spacy.training import Example
from thinc.api import Adam

from spacy_fewshot import checkpoint
from spacy_fewshot.errors import FewshotError, FewshotWarning
from spacy_fewshot.pipeline.sources import read_docs





def through_disk(nlp, folder):
    nlp.to_disk(folder)
    return spacy.load(folder)


def through_bytes(nlp, folder):
    return spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())


def through_sourcing(nlp, folder):
    other = spacy.blank("en")
    other.add_pipe(nlp.pipe_names[0], source=copy.deepcopy(nlp))
    return through_disk(other, folder)


@pytest.mark.parametrize(
    "move",
    [through_disk, through_bytes, through_sourcing, lambda nlp, _: pickle.loads(pickle.dumps(nlp))],
)
def test_survives(each_nlp, move, tmp_path, monkeypatch):
    expected = [found(each_nlp(text)) for text in TEXTS]
    monkeypatch.setattr(type(pipe_of(each_nlp).method), "fit", None)  # a copy never fits again
    moved = move(each_nlp, tmp_path)
    assert [found(moved(text)) for text in TEXTS] == expected
    assert pipe_of(moved).support_set == pipe_of(each_nlp).support_set


def test_examples_leave_the_config(tmp_path):
    nlp = build(examples=None)
    nlp.replace_pipe("prompt_protonet", "prompt_protonet", config={"examples": EXAMPLES[:1]})
    nlp.rename_pipe("prompt_protonet", "drugs")
    assert "ibuprofen" not in nlp.config.to_str()
    assert ents(through_disk(nlp, tmp_path)(TEXTS[0])) == SEEN


def test_examples_given_at_load_are_not_dropped_silently(tmp_path):
    build().to_disk(tmp_path)
    config = {"components": {"prompt_protonet": {"examples": ["We moved to [York](CITY)."]}}}
    with pytest.warns(FewshotWarning, match="takes its saved examples"):
        assert ents(spacy.load(tmp_path, config=config)(TEXTS[0])) == SEEN


def test_a_saved_pipeline_never_reads_its_checkpoint(tmp_path):
    folder = tmp_path / "checkpoint"
    folder.symlink_to(checkpoint.SHIPPED)
    build(checkpoint=str(folder)).to_disk(tmp_path / "saved")
    folder.unlink()
    nlp = spacy.load(tmp_path / "saved")
    pipe_of(nlp).add_examples(["Try [codeine](DRUG)."])
    assert ents(nlp(TEXTS[0])) == SEEN


def test_saved_without_examples(tmp_path):
    nlp = build(
        examples=[*EXAMPLES, "Zebulon took [qwertazol](DRUG)."], terms={"DRUG": ["xyzzamine"]}
    )
    nlp.to_disk(tmp_path)
    pipe_of(nlp).forget_examples()
    loaded = through_disk(nlp, tmp_path)
    saved = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [word for word in (b"Zebulon", b"qwertazol", b"xyzzamine") if word in saved]
    assert ents(loaded(TEXTS[0])) == SEEN
    with pytest.raises(FewshotError, match="no longer has its examples"):
        pipe_of(loaded).add_examples(EXAMPLES)


@pytest.mark.parametrize(
    "name",
    [
        "network.safetensors",
        "network.json",
        "tokenizer.json",
        "examples.json",
        "fitted.safetensors",
    ],
)
def test_a_damaged_save_is_refused_by_name(name, tmp_path):
    build().to_disk(tmp_path)
    path = tmp_path / "prompt_protonet" / name
    path.write_bytes(path.read_bytes()[:-7])
    with pytest.raises(FewshotError, match=f"{name} is missing or damaged"):
        spacy.load(tmp_path)


def test_a_newer_save_is_refused(tmp_path):
    build().to_disk(tmp_path)
    path = tmp_path / "prompt_protonet/component.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(FewshotError, match="component.json has format version 99"):
        spacy.load(tmp_path)


