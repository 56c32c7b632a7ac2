"""Training and scoring through spaCy."""

import copy

import pytest
import torch
from conftest import EXAMPLES, FACTORIES, TEXTS, build, ents, found
from pipelines import SEEN, pipe_of, script, tiny
from spacy.training import Example
from thinc.api import Adam

from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.data.types import Episode
from spacy_fewshot.pipeline import episodes, model
from spacy_fewshot.pipeline.docs import episode_to_doc, gold_sentence
from spacy_fewshot.pipeline.model import trainable_of
from spacy_fewshot.pipeline.sources import read_docs


def as_examples(nlp, marked):
    return [Example(nlp.make_doc(doc.text), doc) for doc in read_docs(marked, nlp.make_doc)]


def test_initialize_keeps_weights_and_examples():
    nlp = build()
    before = found(nlp(TEXTS[0]))
    nlp.initialize()
    assert found(nlp(TEXTS[0])) == before


@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.slow
def test_overfits_through_update(factory):
    marked = ["She [walked to](A) the end .", "The [mill](B) has [shut at](A) last ."]
    nlp = build(factory, ["He [went off](A) into the [barn](B) again ."])
    examples, key = as_examples(nlp, marked), "spans_f" if "span" in factory else "ents_f"
    # ProML's loss reaches its least in heads that tagging does not use.
    enough = 0.8 if factory == "proml_tagger" else 1
    assert nlp.evaluate(examples)[key] < enough
    optimizer = Adam(0.002)
    losses = [nlp.update(examples, sgd=optimizer)[factory] for _ in range(25)]
    assert losses[-1] < losses[0]
    assert nlp.evaluate(examples)[key] >= enough


@pytest.mark.slow
def test_training_on_ordinary_docs_learns_their_labels():
    nlp = build(examples=None)
    examples = as_examples(nlp, EXAMPLES)
    nlp.initialize(lambda: examples)
    nlp.update(examples)
    assert pipe_of(nlp).labels == ("DRUG", "SYMPTOM")
    assert ents(nlp(TEXTS[0])) == SEEN


@pytest.mark.slow
def test_tuning_leaves_the_lower_layers_and_the_base_alone(nlp):
    pipe = pipe_of(nlp)
    layers = {
        name.split(".layer.")[1].split(".")[0] for name in pipe.state.tuned if ".layer." in name
    }
    assert layers == set(map(str, range(6, 12)))
    assert not [name for name in pipe.state.tuned if "embeddings" in name or "shapes" in name]
    assert pipe.network.encoder.shapes.requires_grad


def test_a_label_added_by_hand_does_not_close_the_set():
    nlp = tiny()
    assert [pipe_of(nlp).add_label("DRUG") for _ in range(2)] == [1, 0]
    nlp.initialize(lambda: as_examples(nlp, EXAMPLES))
    assert pipe_of(nlp).labels == ("DRUG", "SYMPTOM")
    pipe_of(nlp).set_examples(["[Bo](NAME) left"])
    assert pipe_of(nlp).labels == ("DRUG", "NAME")


@pytest.mark.parametrize("raw_text", [True, False])
def test_training_one_component_leaves_another_alone(raw_text):
    trained, other = (tiny(raw_text=raw_text, examples=["[Bo](A) left"]) for _ in range(2))
    before = copy.deepcopy(pipe_of(other).network.state_dict())

    def is_unchanged(nlp):
        weights = pipe_of(nlp).network.state_dict()
        return all(weights[name].equal(weight) for name, weight in before.items())

    trained.update(as_examples(trained, ["we saw id=[Ada](A)"]), sgd=Adam(0.01))
    assert is_unchanged(other) and not is_unchanged(trained)
    assert not pipe_of(other).network.training


def test_the_optimisers_settings_are_used():
    nlp = tiny(examples=["[Bo](A) left"])
    nlp.update(as_examples(nlp, ["we saw [Ada](A)"]), sgd=Adam(0.01, beta1=0.5, beta2=0.75))
    assert trainable_of(pipe_of(nlp).model)._optimizer.adam.defaults["betas"] == (0.5, 0.75)


def test_apples_gpu_is_left_alone(monkeypatch):
    monkeypatch.setattr(model, "get_torch_default_device", lambda: torch.device("mps"))
    nlp = tiny(examples=["[Bo](A) left"], tune_steps=1)
    assert nlp.update(as_examples(nlp, ["we saw [Ada](A)"]))["prompt_protonet"] > 0
    assert pipe_of(nlp).network.device.type == "cpu"


def episode_doc(nlp, support, query):
    sentences = [[read_docs([x], nlp.make_doc)[0] for x in part] for part in (support, query)]
    support, query = ([gold_sentence(doc) for doc in docs] for docs in sentences)
    return episode_to_doc(Episode(support, query, {"A": "a", "B": "b"}), nlp.vocab)


@pytest.mark.filterwarnings("ignore:.*no examples or labels")
@pytest.mark.parametrize("candidates", ["ents", "mine"])
def test_a_classifier_types_an_episodes_gold_spans(candidates, monkeypatch):
    script(monkeypatch, ("Ada", "A", 0.9), ("saw", "A", 0.9))
    nlp = tiny(candidates=candidates)
    reference = episode_doc(nlp, ["[Bo](A) left"], ["[Ada](A) saw [Rome](B)"])
    scores = nlp.evaluate([Example(nlp.make_doc(reference.text), reference)])
    assert (scores["ents_p"], scores["ents_r"]) == (1, 0.5)


def test_an_episode_is_decoded_by_its_own_support_set(monkeypatch):
    script(monkeypatch, ("Rome", "A", 0.9), ("Rome today", "B", 0.6))
    nested = Record("Bo left", (Mark(0, 2, "A"), Mark(0, 7, "B")))
    for own, support, expected in [
        ("[Bo](A) [left](B)", nested, ("Rome today", "B")),
        (nested, "[Bo](A) [left](B)", ("Rome", "A")),
    ]:
        nlp = tiny()
        pipe_of(nlp).set_examples([own])
        reference = episode_doc(nlp, [support], ["in Rome today"])
        assert ents(episodes.run([pipe_of(nlp)], reference)) == [expected]
