"""Teaching, candidates and explaining, through the spaCy API."""

import pytest
from conftest import EXAMPLES, TEXTS, build, ents, found
from pipelines import SEEN, pipe_of, script, tiny
from spacy.tokens import Span

from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.errors import FewshotError, FewshotWarning
from spacy_fewshot.networks.encoder import Encoder


def score(nlp, text, start, end, label):
    return pipe_of(nlp).explain(nlp.make_doc(text)[start:end]).scores[label]


def test_names_alone():
    nlp = build(examples=None, labels={"A": "city", "B": "person"})
    assert ents(nlp("Ingrid Holm moved to Glasgow.")) == [("Ingrid Holm", "B"), ("Glasgow", "A")]


def test_labels_are_the_whole_set():
    assert ents(build(labels=["DRUG"])(TEXTS[0])) == SEEN[1:]


def test_proml_tags():
    assert ents(build("proml_tagger")(TEXTS[0])) == SEEN


def test_span_group_and_its_key():
    doc = build(spans_key="mine")(TEXTS[0])
    assert doc.spans["mine"].attrs["scores"] == [e._.fewshot_score for e in doc.ents]


def test_nothing_found_still_annotates(nlp):
    assert nlp("See you soon!").has_annotation("ENT_IOB", require_complete=True)


@pytest.mark.slow
def test_recognizer_then_classifier():
    nlp = build("fewshot_span_recognizer", tune_steps=None)
    doc = nlp(TEXTS[0])
    assert [span.text for span in doc.spans["fewshot_span_recognizer"]] == ["nausea", "metformin"]
    config = {"examples": EXAMPLES, "candidates": "fewshot_span_recognizer", "tune_steps": 0}
    nlp.add_pipe("prompt_protonet", config=config)
    assert ents(nlp(TEXTS[0])) == SEEN


def test_candidates_relabel_or_stay():
    nlp = build(candidates="ents")
    doc = nlp.make_doc("In Leeds she had nausea on metformin.")
    doc.ents = [Span(doc, 1, 2, "MINE"), Span(doc, 6, 7, "MINE")]
    assert ents(nlp(doc)) == [("Leeds", "MINE"), ("metformin", "DRUG")]


@pytest.mark.slow
def test_long_mentions_and_long_examples():
    title = "A Study of the Many Odd Ways in Which Small Grey Birds Cross the Open Sea at Night"
    nlp = build(
        examples=["We waited a while . " * 60 + f"She read [{title}](TITLE) twice."], tune_steps=20
    )
    assert ents(nlp(f"She read {title} twice.")) == [(title, "TITLE")]


def test_terms_are_evidence_and_not_rules():
    nlp = build(examples=None, terms={"T1": ["Paris", "Nice", "Lyon", "Toulouse", "Lille"]})
    assert ents(nlp("We drove from Lyon to Marseille.")) == [("Lyon", "T1"), ("Marseille", "T1")]
    assert ents(nlp("It was very nice of you to come.")) == []


def test_partial_examples_do_not_teach_that_unmarked_words_are_nothing():
    examples = [
        "Stop [ibuprofen](DRUG) and naproxen.",
        "Take aspirin, codeine and [insulin](DRUG).",
    ]
    complete, partial = (build(examples=examples, partial=flag) for flag in (False, True))
    asked = ("Stop ibuprofen and naproxen.", 3, 4, "DRUG")
    assert score(partial, *asked) > score(complete, *asked) + 0.15


def test_a_later_label_leaves_older_examples_open():
    old, new = ["In Leeds he takes [ibuprofen](DRUG)."], ["We moved to [York](CITY)."]
    later = build(examples=old)
    pipe_of(later).add_examples(new)
    asked = ("In Leeds he takes ibuprofen.", 1, 2, "CITY")
    assert score(later, *asked) > score(build(examples=old + new), *asked) + 0.2


def test_a_later_label_leaves_older_examples_open_for_proml():
    old = ["In Leeds he takes [ibuprofen](DRUG).", "In Leeds she takes [codeine](DRUG) now."]
    old.append("In Leeds we take [aspirin](DRUG).")
    new = ["In [York](CITY) we live well.", "They went to [Bristol](CITY)."]
    later = build("proml_tagger", old)
    pipe_of(later).add_examples(new)
    asked = ("In Leeds he takes ibuprofen.", 1, 2, "CITY")
    assert score(later, *asked) > score(build("proml_tagger", old + new), *asked) + 0.1


@pytest.mark.slow
def test_adding_examples_equals_setting_them():
    nlp = build(examples=EXAMPLES[:2], tune_steps=2)
    pipe_of(nlp).add_examples(EXAMPLES[2:])
    assert found(nlp(TEXTS[1])) == found(build(tune_steps=2)(TEXTS[1]))


def test_a_correction_replaces_the_example():
    nlp = build(examples=["Take [aspirin](DRUG) for [pain](DRUG)."])
    pipe_of(nlp).add_examples(["Take [aspirin](DRUG) for pain."])
    assert ents(nlp("Take aspirin for pain.")) == [("aspirin", "DRUG")]


def test_docs_keep_their_missing_tags():
    nlp = build(examples=None)
    doc = nlp.make_doc("Stop ibuprofen and naproxen.")
    doc.set_ents([Span(doc, 1, 2, "DRUG")], missing=[doc[3:4]])
    pipe_of(nlp).set_examples([doc])
    assert pipe_of(nlp).sentences[0].unknown == {3}


def test_a_failed_call_changes_nothing():
    nlp = build()
    before = found(nlp(TEXTS[0]))
    with pytest.raises(FewshotError):
        pipe_of(nlp).set_examples(["Take [ibupro](DRUG)fen."])
    assert found(nlp(TEXTS[0])) == before


@pytest.mark.parametrize(
    "config, message",
    [
        ({"examples": ["No marks here."]}, "nothing to find"),
        ({"examples": "no/such/file.txt"}, "does not exist"),
        ({"threshold": 50}, "between 0 and 1"),
        ({"tune_steps": -1}, "tune_steps"),
        ({"checkpoint": "no/such/folder"}, "no checkpoint"),
        ({"candidates": "absent"}, "span groups"),
        ({"model": {"settings": {"radious": 1}}}, "radious"),
        ({"examples": ["[" + "a " * 300 + "b](X)"]}, "limit is 256"),
        ({"factory": "proml_tagger", "examples": None, "labels": ["A"]}, "needs examples"),
    ],
)
def test_mistakes_are_named(config, message):
    with pytest.raises(FewshotError, match=message):
        build(**config)("Some text.")


def test_labels_that_differ_only_in_spelling_are_named():
    with pytest.warns(FewshotWarning, match="'DRUG', 'drug'.* differ only in spelling"):
        build(examples=["Take [aspirin](DRUG) or [codeine](drug)."])


def test_an_untaught_component_says_so():
    with pytest.warns(FewshotWarning, match="no examples or labels"):
        build(examples=None)("Some text.")


@pytest.mark.slow
def test_explain(nlp):
    doc = nlp(TEXTS[0])
    why = pipe_of(nlp).explain(doc.ents[1])
    assert why.scores["DRUG"] == pytest.approx(doc.ents[1]._.fewshot_score, abs=1e-4)
    assert list(why.scores) == ["DRUG", "SYMPTOM"]
    assert [example.label for example in why.examples] == ["DRUG"] * 3
    assert max(pipe_of(nlp).explain(doc[0:2]).scores.values()) < 0.1


@pytest.mark.slow
def test_every_component_explains(each_nlp):
    doc = each_nlp(TEXTS[0])
    drug, other = (pipe_of(each_nlp).explain(doc[i : i + 1]).scores for i in (4, 3))
    assert max(drug.values()) > max(other.values())


def test_explaining_reads_the_examples_once(monkeypatch):
    nlp, read = tiny(terms={"A": [f"term {i}" for i in range(30)]}), []
    forward = Encoder.forward
    monkeypatch.setattr(Encoder, "forward", lambda *args: read.extend(args[1]) or forward(*args))
    span = nlp.make_doc("Bo left")[:1]
    for _ in range(3):
        pipe_of(nlp).explain(span)
    assert sum(sentence.words[0] == "term" for sentence in read) == 30
    pipe_of(nlp).set_examples(["id=[Bo](B), then"])
    assert [x[:3] for x in pipe_of(nlp).explain(span).examples] == [("Bo", "B", "id=Bo, then")]


def test_a_values_places_are_settled_by_their_scores(monkeypatch):
    scores = [("a Bo", 0.8), ("b Bo", 0.6), ("c Bo", 0.2), ("d Bo", 0.02), ("Bo Ltd", 0.9)]
    script(monkeypatch, *((text, "X", score) for text, score in scores))
    places = tuple(Mark(start, start + 2, "X") for start in (2, 7, 12, 17, 20))
    nlp = tiny()
    record = Record("a Bo b Bo c Bo d Bo Bo Ltd", (Mark(20, 26, "Y"),), alternatives=(places,))
    pipe_of(nlp).set_examples([record])
    [sentence] = pipe_of(nlp).sentences
    assert sentence.mentions == ((1, 2, "X"), (3, 4, "X"), (8, 10, "Y"))
    assert sentence.unknown == {5}
