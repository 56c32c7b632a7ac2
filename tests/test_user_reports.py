"""One section for each kind of fault that users of other NER tools report."""

import gc
import json
import shutil
import socket
import tracemalloc

import pytest
import spacy
from conftest import EXAMPLES, FACTORIES, TEXTS, build, ents, found
from hypothesis import given
from hypothesis import strategies as st
from pipelines import SEEN, pipe_of, run_python, script, tiny
from spacy.tokens import Doc, DocBin, Span

from spacy_fewshot.data.formats.inline import parse
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.networks import pieces
from spacy_fewshot.pipeline.sources import read_docs

CARRIERS = [
    "We flew to Rome with [Ryanair](CARRIER).",
    "[Delta Air Lines](CARRIER) cancelled the morning flight.",
    "My bag was lost by [Air France](CARRIER) in Paris.",
    "[Qantas](CARRIER) adds a route to Perth.",
    "Microsoft opened an office in Dublin.",
]


@pytest.fixture(scope="module")
def carriers():
    return build(examples=CARRIERS, tune_steps=None)


def record(text, *spans):
    return {"text": text, "spans": [{"start": s, "end": e, "label": x} for s, e, x in spans]}


def aligned(*examples):
    return [ents(doc) for doc in read_docs(list(examples), spacy.blank("en").make_doc)]


def test_offsets_on_spaces_are_trimmed():
    assert aligned(record("Ships to Norway now", (8, 16, "LOC"))) == [[("Norway", "LOC")]]


def test_offsets_that_are_bad_are_all_listed(tmp_path):
    rows = [
        record("Ships to Norway", (9, 14, "LOC")),
        record("Fine"),
        record("Oslo", (2, 9, "LOC")),
    ]
    path = tmp_path / "bad.jsonl"
    path.write_text("\n".join(map(json.dumps, rows)))
    with pytest.raises(FewshotError) as error:
        build(examples=str(path))
    for part in ["bad.jsonl, line 1", "'Norwa'", "'Norway' (9 to 15)", "bad.jsonl, line 3"]:
        assert part in str(error.value)


@pytest.mark.filterwarnings("error")
def test_tokenisation_needs_no_infix_rule():
    assert aligned(record("Ship SKU:88213 today", (9, 14, "ID"))) == [[("88213", "ID")]]


def test_tokenisation_names_inclusive_ends():
    with pytest.raises(FewshotError, match="inclusive"):
        aligned(record("To Norway", (3, 8, "LOC")), record("Oslo is cold", (0, 3, "LOC")))


@pytest.mark.parametrize("gap", ["\n    ", "\u00a0", " \u200b ", "\r\n"])
@pytest.mark.slow
def test_whitespace(carriers, gap):
    text = f"\n{gap}We flew with British{gap}Airways{gap}to Rome.{gap}"
    doc = carriers(text)
    assert doc.text == text
    assert ents(doc) == [(f"British{gap}Airways", "CARRIER")]


@pytest.mark.slow
def test_false_positives(nlp):
    quiet = ["The train to Madrid was late.", "Apple hired Maria Chen in May.", "See you soon!"]
    assert [ents(doc) for doc in nlp.pipe(quiet)] == [[], [], []]
    people = build(examples=["[Ada Lovelace](person) wrote it.", "I met [Omar](person) today."])
    assert ents(people("She told him that they would call me.")) == []
    assert ents(people("She told Ingrid Holm in Oslo.")) == [("Ingrid Holm", "person")]


def test_a_sentence_without_entities_is_a_negative():
    text = "He takes vitamins every day."
    scores = []
    for examples in (EXAMPLES, [*EXAMPLES, text]):
        nlp = build(examples=examples)
        scores.append(nlp.get_pipe("prompt_protonet").explain(nlp(text)[2:3]).scores["DRUG"])
    assert scores[1] < scores[0] / 2


def test_scores_survive_docbin(nlp):
    doc = nlp(TEXTS[0])
    [back] = DocBin().from_bytes(DocBin(docs=[doc]).to_bytes()).get_docs(spacy.blank("en").vocab)
    scores = [entity._.fewshot_score for entity in back.ents]
    assert scores == [entity._.fewshot_score for entity in doc.ents]
    assert len(scores) == 2 and all(0 < score <= 1 for score in scores)


@pytest.mark.slow
def test_scores_threshold_in_config_and_at_load(tmp_path):
    strict = build(threshold={"DRUG": 1.0})
    assert ents(strict(TEXTS[0])) == SEEN[:1]
    strict.to_disk(tmp_path)
    assert ents(spacy.load(tmp_path)(TEXTS[0])) == SEEN[:1]
    for threshold, expected in [(0.2, SEEN), (1.0, [])]:
        config = {"components.prompt_protonet.threshold": threshold}
        assert ents(spacy.load(tmp_path, config=config)(TEXTS[0])) == expected


@pytest.mark.slow
def test_long_text_without_sentence_marks(nlp):
    filler = "and then we walked along the road for a while "
    doc = nlp(filler * 500 + "she had nausea on metformin")
    assert ents(doc) == SEEN and doc.ents[-1].end == len(doc)


@pytest.mark.slow
def test_long_text_entities_cross_window_edges(carriers):
    # The unit's length is prime, so the name falls at every place in a window and a passage.
    unit = "and after that we flew there with British Airways once more "
    doc = carriers(unit * 400)
    assert {text for text, _ in ents(doc)} == {"British Airways"}
    assert len(doc.ents) >= 393


def test_long_token(nlp):
    assert ents(nlp("x" * 5000 + ". " + TEXTS[0]))[-2:] == SEEN


@pytest.mark.parametrize("factory", FACTORIES)
@pytest.mark.slow
def test_order_of_examples_and_labels(factory):
    one = build(factory, EXAMPLES, labels=["DRUG", "SYMPTOM"], tune_steps=3)
    other = build(factory, EXAMPLES[::-1], labels=["SYMPTOM", "DRUG"], tune_steps=3)
    assert [found(one(text)) for text in TEXTS] == [found(other(text)) for text in TEXTS]


@pytest.mark.slow
def test_order_alone_and_in_a_batch(each_nlp):
    texts = [*TEXTS, "", " ".join(TEXTS * 9), *TEXTS[::-1]]
    assert [found(doc) for doc in each_nlp.pipe(texts)] == [found(each_nlp(t)) for t in texts]


@pytest.mark.slow
def test_label_spelling():
    scores = set()
    for label in ["DRUG_NAME", "drugName", "drug-name", " DRUG NAME"]:
        nlp = build(examples=[record("Take lisinopril daily.", (5, 15, label))])
        [entity] = nlp("Take metformin with food.").ents
        assert (entity.text, entity.label_) == ("metformin", label.strip())
        scores.add(entity._.fewshot_score)
    assert len(scores) == 1


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_case(nlp, case):
    assert ents(nlp(case(TEXTS[0]))) == [(case(text), label) for text, label in SEEN]


@pytest.mark.parametrize("label, winner", [("ORG", "CARRIER"), ("MY_RULE", "MY_RULE")])
@pytest.mark.slow
def test_existing_entities_before_ours(carriers, label, winner):
    nlp = spacy.blank("en")
    ruler = nlp.add_pipe("entity_ruler")
    patterns = [(label, "Lufthansa"), ("GPE", "Vienna")]
    ruler.add_patterns([{"label": x, "pattern": words} for x, words in patterns])
    doc = pipe_of(carriers)(nlp("We flew to Vienna with Lufthansa."))
    assert ents(doc) == [("Vienna", "GPE"), ("Lufthansa", winner)]
    assert doc.ents[0]._.fewshot_score is None


@pytest.mark.parametrize(
    "overwrite, expected",
    [
        (True, ("Lufthansa", "CARRIER")),
        (False, ("with Lufthansa", "ORG")),
        (["GPE"], ("with Lufthansa", "ORG")),
    ],
)
def test_existing_entities_are_never_split(overwrite, expected, monkeypatch):
    script(monkeypatch, ("Lufthansa", "CARRIER", 0.9))
    nlp = tiny(labels=["CARRIER"], overwrite=overwrite)
    doc = nlp.make_doc("We flew to Vienna with Lufthansa.")
    doc.ents = [Span(doc, 4, 6, "ORG")]
    assert ents(nlp(doc)) == [expected]


def test_existing_entities_after_ours(monkeypatch):
    script(monkeypatch, ("Lufthansa", "CARRIER", 0.9))
    nlp = tiny(labels=["CARRIER"])
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "Vienna"}])
    doc = nlp("We flew to Vienna with Lufthansa.")
    assert ents(doc) == [("Vienna", "GPE"), ("Lufthansa", "CARRIER")]


@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.slow
def test_existing_entities_in_a_stock_pipeline(place):
    nlp = pytest.importorskip("en_core_web_sm").load()
    text = "Maria Chen flew to Vienna with British Airways on Monday."
    stock = ents(nlp(text))
    assert ("British Airways", "ORG") in stock and len(stock) > 2
    nlp.add_pipe("prompt_protonet", config={"examples": CARRIERS}, **{place: "ner"})
    assert ents(nlp(text)) == [(x, "CARRIER" if x == "British Airways" else y) for x, y in stock]


def test_repeats():
    nlp = build(examples=["[Ada Lovelace](PERSON) wrote it.", "Then [Okoro](PERSON) left."])
    doc = nlp("Holm spoke first. Later Ingrid Holm met Petrov, and Petrov agreed.")
    assert [text for text, _ in ents(doc)] == ["Holm", "Ingrid Holm", "Petrov", "Petrov"]


def test_repeats_of_the_examples_themselves(nlp):
    for example in map(parse, EXAMPLES):
        doc = nlp(example.text)
        assert [(e.start_char, e.end_char, e.label_) for e in doc.ents] == list(example.marks)


@pytest.mark.slow
def test_empty_input(each_nlp):
    for docs in (each_nlp.pipe(["", "  ", "\n"]), map(each_nlp, ["", "  ", "\n"])):
        assert [(doc.text, any(found(doc))) for doc in docs] == [
            ("", False),
            ("  ", False),
            ("\n", False),
        ]


def test_empty_examples_file(tmp_path):
    (tmp_path / "none.jsonl").touch()
    with pytest.raises(FewshotError, match="none.jsonl holds no examples"):
        build(examples=str(tmp_path / "none.jsonl"))


@pytest.mark.parametrize("label", ["$5", "${x}", "[SEP]", "<script>", "#a=b:c", "价格💰"])
def test_special_text(label, tmp_path, monkeypatch):
    script(monkeypatch, ("ibuprofen", label, 0.25))
    text = "Pay $5 or ${x} [SEP] [ <script> 💰 价 for ibuprofen"
    example = record(text, (len(text) - 9, len(text), label))
    nlp = tiny(examples=[example], labels={label: "drug"}, threshold={label: 0.2})
    for _ in range(2):
        nlp.to_disk(tmp_path)
        nlp = spacy.load(tmp_path)
    pipe = nlp.get_pipe("prompt_protonet")
    assert pipe.support_set.examples[0].record().to_json() == example
    assert pipe.threshold == {label: 0.2}
    assert ents(nlp(text)) == [("ibuprofen", label)]


def test_special_tokens_stay_text(nlp):
    split = nlp.get_pipe("prompt_protonet").network.encoder.pieces
    assert split.last not in split("[SEP]")[0]


@pytest.mark.filterwarnings("ignore::spacy_fewshot.errors.FewshotWarning")
@given(st.text(max_size=30), st.text(max_size=30))
def test_any_text_is_unchanged_and_entities_are_not_blank(nlp, before, after):
    text = f"{before} nausea on metformin {after}"
    doc = nlp(text)
    assert doc.text == text
    for entity in doc.ents:
        assert doc.char_span(entity.start_char, entity.end_char) is not None
        assert entity.text == entity.text.strip() != ""


@pytest.mark.slow
def test_offline_and_moved(tmp_path, monkeypatch):
    def refuse(*args):
        raise AssertionError("the network was used")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    path = tmp_path / "examples.txt"
    path.write_text("\n".join(EXAMPLES))
    nlp = build(examples=str(path))
    nlp.to_disk(tmp_path / "here")
    path.unlink()
    shutil.move(tmp_path / "here", tmp_path / "there")
    assert found(spacy.load(tmp_path / "there")(TEXTS[0])) == found(nlp(TEXTS[0]))


@pytest.mark.slow
def test_quantisation(nlp, monkeypatch):
    monkeypatch.setattr("spacy_fewshot.networks.int8.available", lambda: True)
    quantised = build()
    monkeypatch.setattr("spacy_fewshot.networks.int8.available", lambda: False)
    exact = build()
    assert ents(quantised(TEXTS[0])) == SEEN
    for a, b in zip(quantised.pipe(TEXTS), exact.pipe(TEXTS), strict=True):
        assert ents(a) == ents(b)
        scores = ([entity._.fewshot_score for entity in doc.ents] for doc in (a, b))
        assert next(scores) == pytest.approx(next(scores), abs=0.05)


def test_forgetting():
    nlp = build()
    nlp.get_pipe("prompt_protonet").add_examples(["We moved to [Leeds](CITY) in May."])
    assert ents(nlp("In Glasgow she had nausea on metformin.")) == [("Glasgow", "CITY"), *SEEN]


@pytest.mark.slow
def test_memory_stays_flat(monkeypatch):
    nlp = build()
    monkeypatch.setattr(pieces, "CACHE_SIZE", 20)

    def stream(first):
        for batch in range(first, first + 10):
            with nlp.memory_zone():
                words = [f"w{batch}x{i}" for i in range(200)]
                nlp(Doc(nlp.vocab, words=words))
        gc.collect()
        return len(nlp.vocab.strings), tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        _, before, after = map(stream, (0, 10, 20))  # spaCy's tables grow at first
    finally:
        tracemalloc.stop()
    assert after[0] == before[0] and after[1] - before[1] < 150_000


@pytest.mark.slow
def test_install_needs_no_import_and_costs_little():
    code = (
        "import sys, spacy; nlp = spacy.blank('en');"
        "print('spacy_fewshot.networks' in sys.modules);"
        f"nlp.add_pipe('prompt_protonet', config={{'examples': {EXAMPLES[:2]}}});"
        f"print(nlp({TEXTS[0]!r}).ents)"
    )
    assert run_python("-c", code).splitlines() == ["False", "(nausea, metformin)"]
