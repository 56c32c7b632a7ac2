"""Saving, loading, sourcing and forgetting."""

import copy
import json
import pickle
import re
import shutil

import pytest
import spacy
import srsly
from conftest import EXAMPLES, FACTORIES, TEXTS, build, ents, found
from pipelines import SEEN, pipe_of, tiny

from spacy_fewshot import checkpoint
from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.errors import FewshotError, FewshotWarning
from spacy_fewshot.pipeline.sources import read_docs
from spacy_fewshot.workbench.evaluation import evaluate


def through_disk(nlp, folder):
    nlp.to_disk(folder)
    return spacy.load(folder)


def through_bytes(nlp, folder):
    return spacy.util.load_model_from_config(nlp.config).from_bytes(nlp.to_bytes())


def through_sourcing(nlp, folder):
    other = spacy.blank(nlp.lang)
    other.add_pipe(nlp.pipe_names[0], source=copy.deepcopy(nlp))
    return through_disk(other, folder)


@pytest.mark.parametrize(
    "move",
    [through_disk, through_bytes, through_sourcing, lambda nlp, _: pickle.loads(pickle.dumps(nlp))],
)
@pytest.mark.parametrize("factory", FACTORIES)
def test_survives(factory, move, tmp_path, monkeypatch):
    nlp = tiny(factory=factory, examples=EXAMPLES, tune_steps=2, threshold=0.01)
    expected = [found(nlp(text)) for text in TEXTS]
    assert any(map(any, expected))
    monkeypatch.setattr(type(pipe_of(nlp).method), "fit", None)  # a copy never fits again
    moved = move(nlp, tmp_path)
    assert [found(moved(text)) for text in TEXTS] == expected
    assert pipe_of(moved).support_set == pipe_of(nlp).support_set


@pytest.mark.slow
def test_examples_leave_the_config(tmp_path):
    nlp = build(examples=None)
    nlp.replace_pipe("prompt_protonet", "prompt_protonet", config={"examples": EXAMPLES[:1]})
    nlp.rename_pipe("prompt_protonet", "drugs")
    assert "ibuprofen" not in nlp.config.to_str()
    assert ents(through_disk(nlp, tmp_path)(TEXTS[0])) == SEEN


@pytest.mark.slow
def test_examples_given_at_load_are_not_dropped_silently(tmp_path):
    build().to_disk(tmp_path)
    config = {"components": {"prompt_protonet": {"examples": ["We moved to [York](CITY)."]}}}
    with pytest.warns(FewshotWarning, match="takes its saved examples"):
        assert ents(spacy.load(tmp_path, config=config)(TEXTS[0])) == SEEN


@pytest.mark.slow
def test_a_saved_pipeline_never_reads_its_checkpoint(tmp_path):
    folder = tmp_path / "checkpoint"
    shutil.copytree(checkpoint.SHIPPED, folder)
    build(checkpoint=str(folder)).to_disk(tmp_path / "saved")
    shutil.rmtree(folder)
    nlp = spacy.load(tmp_path / "saved")
    pipe_of(nlp).add_examples(["Try [codeine](DRUG)."])
    assert ents(nlp(TEXTS[0])) == SEEN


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
    tiny(examples=EXAMPLES).to_disk(tmp_path)
    path = tmp_path / "prompt_protonet" / name
    path.write_bytes(path.read_bytes()[:-7])
    with pytest.raises(FewshotError, match=f"{name} is missing or damaged"):
        spacy.load(tmp_path)


def test_a_newer_save_is_refused(tmp_path):
    tiny(examples=EXAMPLES).to_disk(tmp_path)
    path = tmp_path / "prompt_protonet/component.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), "format_version": 99}))
    with pytest.raises(FewshotError, match="component.json has format version 99"):
        spacy.load(tmp_path)


SECRET = "Zebulon took [qwertazol](DRUG) at ward=Xq7"


def everything_saved(nlp, folder):
    nlp.to_disk(folder)
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return b"".join([*files, nlp.to_bytes(), pickle.dumps(nlp)]).lower()


@pytest.mark.parametrize("raw_text", [True, False])
@pytest.mark.parametrize("way", ["text", "doc", "replaced", "evaluated", "loaded", "sourced"])
def test_forgetting_leaves_no_word(way, raw_text, tmp_path):
    nlp = tiny(raw_text=raw_text)
    [doc] = read_docs([SECRET], spacy.blank("xx").make_doc if way == "text" else nlp.make_doc)
    examples = [SECRET if way in ("text", "evaluated") else doc, "[Bo](DRUG) left"]
    pipe_of(nlp).set_examples(examples, terms={"DRUG": ["xyzzamine"]})
    assert b"zebulon" in everything_saved(nlp, tmp_path)
    if way == "replaced":
        pipe_of(nlp).set_examples(examples[1:])
    elif way == "evaluated":
        evaluate(nlp)
    elif way == "loaded":
        nlp = spacy.load(tmp_path)
    elif way == "sourced":
        source, nlp = nlp, spacy.blank("xx")
        nlp.add_pipe("prompt_protonet", source=source)
    for _ in range(2):
        pipe_of(nlp).forget_examples()
    saved = everything_saved(nlp, tmp_path)
    assert not [x for x in (b"zebulon", b"qwertazol", b"xyzzamine", b"=xq7") if x in saved]
    assert doc[0].text == nlp("Zebulon")[0].text == spacy.load(tmp_path)("Zebulon")[0].text
    with pytest.raises(FewshotError, match="no longer has its examples"):
        pipe_of(spacy.load(tmp_path)).add_examples(EXAMPLES)


@pytest.mark.slow
def test_forgetting_keeps_the_strings_that_other_components_need(tmp_path):
    nlp = pytest.importorskip("en_core_web_sm").load()
    pipe_of(tiny(nlp, examples=["Go TO [case](X) IN mark"], threshold=1)).forget_examples()
    text = "She went to Oslo in May, because it is Bo's home."
    assert through_disk(nlp, tmp_path)(text).to_json() == nlp(text).to_json()


def test_a_sourced_component_belongs_to_its_host(tmp_path):
    source, host = tiny(raw_text=False, labels=["X"], threshold=0.2), spacy.blank("xx")
    host.tokenizer.infix_finditer = re.compile("_").finditer
    pipe = host.add_pipe("prompt_protonet", source=source)
    pipe.threshold = 0.9
    pipe.set_examples(["id_[7](X)"])
    assert pipe.sentences[0].words == ("id", "_", "7")
    assert [pipe_of(through_disk(x, tmp_path)).threshold for x in (host, source)] == [0.9, 0.9]


def test_parts_can_be_excluded():
    pipe = pipe_of(tiny(examples=[SECRET], threshold={"DRUG": 0.01}))
    assert b"Zebulon" not in pipe.to_bytes(exclude=["examples"])
    assert pipe.support_set.examples
    small = pipe.to_bytes(exclude=["model", "cfg"])
    assert "network.safetensors" not in srsly.msgpack_loads(small)
    other = pipe_of(tiny()).from_bytes(small)
    assert other.support_set == pipe.support_set and other.threshold is None
    assert other.state.prototypes.equal(pipe.state.prototypes)


def test_a_save_keeps_exact_marks_and_alternatives(tmp_path):
    places = (Mark(5, 7, "X"), Mark(8, 10, "X"))
    nlp = tiny(examples=["id=[7](X)"])
    pipe_of(nlp).add_examples([Record("a b: Bo Bo", unknown=((0, 1),), alternatives=(places,))])
    assert pipe_of(through_disk(nlp, tmp_path)).support_set == pipe_of(nlp).support_set
