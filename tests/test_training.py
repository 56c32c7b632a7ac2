"""Training and scoring through spaCy."""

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





def as_examples(nlp, marked):
    return [Example(nlp.make_doc(doc.text), doc) for doc in read_docs(marked, nlp.make_doc)]


def test_initialize_keeps_weights_and_examples():
    nlp = build()
    before = found(nlp(TEXTS[0]))
    nlp.initialize()
    assert found(nlp(TEXTS[0])) == before


@pytest.mark.parametrize("factory", FACTORIES)
def test_overfits_through_update(factory):
    marked = ["She [walked to](A) the end .", "The [mill](B) has [shut at](A) last ."]
    nlp = build(factory, ["He [went off](A) into the [barn](B) again ."])
    examples, key = as_examples(nlp, marked), "spans_f" if "span" in factory else "ents_f"
    assert nlp.evaluate(examples)[key] < 1
    optimizer = Adam(0.002)
    losses = [nlp.update(examples, sgd=optimizer)[factory] for _ in range(25)]
    assert losses[-1] < losses[0]
    assert nlp.evaluate(examples)[key] == 1


def test_training_on_ordinary_docs_learns_their_labels():
    nlp = build(examples=None)
    examples = as_examples(nlp, EXAMPLES)
    nlp.initialize(lambda: examples)
    nlp.update(examples)
    assert pipe_of(nlp).labels == ("DRUG", "SYMPTOM")
    assert ents(nlp(TEXTS[0])) == SEEN


def test_tuning_leaves_the_lower_layers_and_the_base_alone(nlp):
    pipe = pipe_of(nlp)
    layers = {
        name.split(".layer.")[1].split(".")[0] for name in pipe.state.tuned if ".layer." in name
    }
    assert layers == set(map(str, range(6, 12)))
    assert not [name for name in pipe.state.tuned if "embeddings" in name or "shapes" in name]
    assert pipe.network.encoder.shapes.requires_grad
