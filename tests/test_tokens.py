"""Splitting tokens."""

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import Span

from spacy_fewshot.pipeline.tokens import split_tokens


@pytest.fixture(scope="module")
def blank():
    return spacy.blank("en")


def edges(doc):
    return {x for token in doc for x in (token.idx, token.idx + len(token))}


@given(st.text("ab=. \n😀", max_size=20), st.lists(st.integers(0, 20)))
def test_tokens_end_at_the_offsets_and_nowhere_new(blank, text, offsets):
    doc = blank(text)
    before = edges(doc)
    split_tokens(doc, offsets)
    assert doc.text == text
    assert edges(doc) == before | {x for x in offsets if x < len(text)}


def test_annotations_keep_their_characters(blank):
    doc = blank("id=7 won't do. rhost=a in Paris")
    doc.ents = [Span(doc, 0, 1, "ID"), Span(doc, 9, 10, "CITY", kb_id="Q90")]
    doc.spans["places"] = [Span(doc, 9, 10, "CITY", span_id="p")]
    doc.spans["places"].attrs["scores"] = [0.5]
    doc.cats, doc.user_data["id"], doc[5].is_sent_start = {"log": 1.0}, 3, True
    held = doc[0]
    split_tokens(doc, [2, 3, 17])
    assert [token.norm_ for token in doc][:6] == ["id", "=", "7", "will", "not", "do"]
    assert [(e.text, len(e), e.kb_id_) for e in doc.ents] == [("id=7", 3, ""), ("Paris", 1, "Q90")]
    assert [(s.text, s.label_, s.id_) for s in doc.spans["places"]] == [("Paris", "CITY", "p")]
    assert [sentence.text for sentence in doc.sents] == ["id=7 won't do.", "rhost=a in Paris"]
    assert doc.spans["places"].attrs == {"scores": [0.5]}
    assert (doc.cats, doc.user_data, held.idx) == ({"log": 1.0}, {"id": 3}, 0)
