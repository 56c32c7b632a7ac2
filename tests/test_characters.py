"""Mentions on exact characters, and what that does to a Doc's tokens."""

import numpy as np
import pytest
import spacy
from conftest import ents
from hypothesis import given
from hypothesis import strategies as st
from pipelines import pipe_of, script, tiny
from spacy.tokens import Doc, DocBin, Span
from spacy.training import Example

from spacy_fewshot.data.types import GLUED, LINE, PARAGRAPH, START
from spacy_fewshot.pipeline import passages
from spacy_fewshot.pipeline.sources import read_docs

LOG = "Failed user_root rhost=10.2.3.4 today"
TOKENS = LOG.split()


@pytest.fixture(autouse=True)
def read(monkeypatch):
    found = [("10.2.3.4", "IP", 0.9), ("root", "USER", 0.8), ("New York", "IP", 0.7)]
    return script(monkeypatch, *found, ("Nîmes", "IP", 0.6), ("北京", "IP", 0.6))


@pytest.fixture(scope="module")
def hosts():
    return tiny(labels=["IP"])


def exact(doc):
    return [doc.text[slice(*entity._.fewshot_chars)] for entity in doc.ents]


def test_the_first_component_splits_only_what_it_needs(hosts):
    doc = hosts(LOG)
    assert [token.text for token in doc] == ["Failed", "user_root", "rhost=", "10.2.3.4", "today"]
    assert ents(doc) == [("10.2.3.4", "IP")] and exact(doc) == ["10.2.3.4"]
    assert doc[0:2]._.fewshot_chars == (0, 16)


def test_splitting_can_be_turned_off():
    doc = tiny(labels=["IP"], split_tokens=False)(LOG)
    assert ents(doc) == [("rhost=10.2.3.4", "IP")] and exact(doc) == ["10.2.3.4"]


@pytest.mark.parametrize(
    "annotate",
    [
        lambda doc: setattr(doc[0], "tag_", "VBN"),
        lambda doc: setattr(doc[0], "lemma_", "fail"),
        lambda doc: setattr(doc[0], "dep_", "ROOT"),
        lambda doc: setattr(doc[3], "is_sent_start", True),
        lambda doc: setattr(doc, "tensor", np.ones((4, 2), "float32")),
        lambda doc: doc.set_ents([]),
        lambda doc: doc.spans.update(when=[doc[3:]]),
        lambda doc: doc.user_data.update({("._.", "stem", 0, None): "fail"}),
        lambda doc: doc.user_data.update(heads=[0, 0, 0, 0]),
    ],
)
def test_tokens_that_others_annotated_stay(hosts, annotate):
    doc = hosts.make_doc(LOG)
    annotate(doc)
    assert [token.text for token in hosts(doc)] == TOKENS
    assert ents(doc) == [("rhost=10.2.3.4", "IP")] and exact(doc) == ["10.2.3.4"]


def test_metadata_is_no_annotation(hosts):
    doc = hosts.make_doc(LOG)
    doc.user_data[("._.", "source", None, None)] = {"id": 7}
    assert ents(hosts(doc)) == [("10.2.3.4", "IP")] and len(doc.user_data) == 1


def test_two_of_our_components_both_split():
    doc = tiny(tiny(labels=["IP"]), name="users", labels=["USER"])(LOG)
    assert ents(doc) == [("root", "USER"), ("10.2.3.4", "IP")]
    assert [entity._.fewshot_score for entity in doc.ents] == [0.8, 0.9]
    assert [span.text for span in doc.spans["prompt_protonet"]] == ["10.2.3.4"]


def test_of_two_mentions_in_one_token_the_better_is_the_entity():
    doc = tiny(labels=["IP", "USER"], split_tokens=False)("ssh root@10.2.3.4")
    assert exact(doc) == ["10.2.3.4"]
    assert [span._.fewshot_chars for span in doc.spans["prompt_protonet"]] == [(9, 17), (4, 8)]


def test_the_range_survives_docbin_and_merges():
    doc = tiny(labels=["IP"], split_tokens=False)(LOG)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[0:2])
    assert exact(doc) == ["10.2.3.4"]
    [back] = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(spacy.vocab.Vocab())
    assert exact(back) == ["10.2.3.4"] and back.ents[0]._.fewshot_score == 0.9


def test_the_tokenizer_does_not_matter(hosts, read):
    text = "我住在北京。\nrhost=10.2.3.4"
    whole = Doc(hosts.vocab, [text], [False])
    assert exact(hosts(text)) == [x.text for x in hosts(whole).ents] == ["北京", "10.2.3.4"]
    assert read[0] == read[1] and LINE in read[0].gaps


def test_context_crosses_a_blank_line_and_an_entity_does_not(hosts, read):
    assert exact(hosts("New\nYork or New\n \nYork")) == ["New\nYork"]
    assert [sentence.gaps.count(PARAGRAPH) for sentence in read] == [1]


def test_each_mention_of_a_long_text_is_found_once(hosts, read, monkeypatch):
    monkeypatch.setattr(passages, "RAW_PASSAGE", (40, 8))
    doc = hosts("in host=10.2.3.4 or then " * 50)
    assert [span.text for span in doc.spans["prompt_protonet"]] == ["10.2.3.4"] * 50
    assert max(map(len, read)) == 40


def test_an_example_is_cut_at_its_marks():
    examples = ["id=[ab](X)Cd\n[7](X)"]
    [raw] = pipe_of(tiny(examples=examples)).sentences
    assert [raw.text(mention) for mention in raw.mentions] == [("ab",), ("7",)]
    assert list(raw.gaps) == [START, GLUED, GLUED, GLUED, LINE]


@pytest.mark.filterwarnings("error")
def test_an_older_checkpoint_reads_tokens_and_widens_marks(read):
    nlp = tiny(raw_text=False, examples=["From rhost=[10.2.3.4](IP)"])
    [sentence] = pipe_of(nlp).sentences
    assert sentence.text(sentence.mentions[0]) == ("rhost=10.2.3.4",)
    assert [token.text for token in nlp(LOG)] == TOKENS
    nlp("One\n\ntwo")
    assert [sentence.words for sentence in read] == [tuple(TOKENS), ("One",), ("two",)]


@pytest.mark.parametrize("raw_text", [True, False])
def test_invisible_differences_change_nothing(raw_text, read):
    nlp = tiny(raw_text=raw_text, labels=["IP"])
    assert all(nlp(f"in {x} now").ents for x in ["Nîmes", "Ni\u0302mes", "Nîmes\u200b"])
    assert read[0] == read[1] == read[2]


def test_spacy_scores_split_tokens(hosts):
    [gold] = read_docs(["rhost=[10.2.3.4](IP) and [it](IP)"], hosts.make_doc)
    scores = hosts.evaluate([Example(hosts.make_doc(gold.text), gold)])
    assert (scores["ents_p"], scores["ents_r"]) == (1, 0.5)


def test_a_doc_teaches_its_exact_characters():
    nlp = tiny(labels=["IP"], split_tokens=False)
    pipe_of(nlp).set_examples([nlp(LOG)])
    assert pipe_of(nlp).support_set.examples[0].marks == ((23, 31, "IP"),)


def test_a_rulers_id_goes_with_its_entity():
    nlp = tiny(labels=["IP"], overwrite=True)
    doc = nlp.make_doc("Go to New York City")
    doc.ents = [Span(doc, 0, 1, "VERB", span_id="go"), Span(doc, 3, 5, "SKU", "Q7", span_id="sku")]
    assert [(e.text, e.id_, e.kb_id_) for e in nlp(doc).ents] == [
        ("Go", "go", ""),
        ("New York", "", ""),
    ]
    assert doc[4].ent_id_ == doc[4].ent_kb_id_ == ""


@given(st.lists(st.sampled_from(["10.2.3.4", "=", " ", "\n", "é", "😀", "\u200b", "x"])))
def test_text_is_unchanged_and_entities_are_exact(hosts, parts):
    doc = hosts("".join(parts))
    assert doc.text == "".join(parts)
    assert [entity.text for entity in doc.ents] == exact(doc)
