"""Scores, examples to check, and the report."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from conftest import EXAMPLES, TEXTS, build, found
from pipelines import pipe_of, script, tiny
from spacy.tokens import Doc

from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.span_softmax.method import SpanSoftmax
from spacy_fewshot.pipeline.explanations import ExampleIndex
from spacy_fewshot.scores import interval
from spacy_fewshot.workbench.evaluation import evaluate
from spacy_fewshot.workbench.report import render_report


@pytest.fixture
def read(monkeypatch):
    mentions = [("nausea", "SYMPTOM", 0.9), ("metformin", "DRUG", 0.8), ("zinc", "DRUG", 0.12)]
    return script(monkeypatch, *mentions)


@pytest.fixture
def drugs(read):
    return tiny(examples=["[Bo](DRUG) or [Ada](SYMPTOM)"], threshold=0.3)


def test_each_kind_of_mistake(drugs):
    test = [
        "She had [nausea](SYMPTOM) on [metformin](SYMPTOM).",
        "He [had nausea](SYMPTOM) on metformin.",
        "[See](DRUG) you soon!",
    ]
    result = evaluate(drugs, test)
    assert result.overall == (25, 25, 25, 4)
    assert result.labels["SYMPTOM"] == pytest.approx((50, 100 / 3, 40, 3))
    kinds = [mistake.kind for mistake in result.mistakes]
    assert kinds == ["wrong label", "wrong extent", "false alarm", "missed"]
    assert result.confusions["SYMPTOM", "DRUG"] == 1
    assert all(len(mistake.nearest) == 2 for mistake in result.mistakes)


def test_scores_are_on_the_users_offsets(drugs):
    test = ["Take rx_[metformin](DRUG) now"]
    drugs.add_pipe("sentencizer", first=True)  # so our entity covers the whole token
    assert evaluate(drugs, test).overall.f1 == 100
    ruled = tiny(raw_text=False, labels=["DRUG"])
    ruled.add_pipe("entity_ruler").add_patterns([{"label": "DRUG", "pattern": "rx_metformin"}])
    assert [mistake.kind for mistake in evaluate(ruled, test).mistakes] == ["wrong extent"]


def test_one_pass_gives_every_threshold_and_no_error_needs_no_index(drugs, read, monkeypatch):
    monkeypatch.setattr(ExampleIndex, "__init__", None)
    result = evaluate(drugs, ["[metformin](DRUG) or zinc"])
    assert len(read) == 1 and result.overall.f1 == 100
    assert [result.by_threshold[x][:2] for x in (0.1, 0.15, 0.85)] == [
        (50, 100),
        (100, 100),
        (0, 0),
    ]


def test_unknown_words_are_not_judged(drugs):
    record = Record(TEXTS[0], (Mark(8, 14, "SYMPTOM"),), unknown=((18, 27),))
    assert evaluate(drugs, [record]).overall.f1 == 100


def test_a_value_is_right_in_any_of_its_places(drugs):
    text, places = "metformin, zinc, zinc", (Mark(11, 15, "DRUG"), Mark(17, 21, "DRUG"))
    record = Record(text, (Mark(0, 9, "DRUG"),), alternatives=(places,))
    assert evaluate(drugs, [record]).overall[:2] == (100, 50)
    pipe_of(drugs).threshold = 0.1
    assert evaluate(drugs, [record]).overall.f1 == 100


@pytest.mark.parametrize("raw_text", [True, False])
def test_cross_validation_holds_out_and_leaves_the_pipe_alone(raw_text, monkeypatch):
    nlp = tiny(raw_text=raw_text)
    nlp.tokenizer = lambda text: Doc(nlp.vocab, words=text.split())  # adds a final space
    pipe = pipe_of(nlp)
    pipe.set_examples(["[Bo](A) left", "we saw [Rome](B)"])
    state, fit, fitted = pipe.state, SpanSoftmax.fit, []

    def spy(self, task):
        assert pipe.state is state
        fitted.append([sentence.written() for sentence in task.support])
        return fit(self, task)

    monkeypatch.setattr(SpanSoftmax, "fit", spy)
    read = script(monkeypatch)
    evaluate(nlp)
    pairs = {(*support, sentence.written()) for support, sentence in zip(fitted, read, strict=True)}
    assert pairs == {("Bo left", "we saw Rome"), ("we saw Rome", "Bo left")}
    with pytest.raises(FewshotError, match="two example documents"):
        evaluate(tiny(examples=["[Bo](A) left"]))


@pytest.mark.slow
def test_suspects_are_named():
    nlp = build(examples=[*EXAMPLES, "Take ibuprofen at night.", "He stopped [warfarin](SYMPTOM)."])
    before = found(nlp(TEXTS[0]))
    result = evaluate(nlp)
    assert result.labels["DRUG"].recall > 50
    assert {"ibuprofen", "warfarin"} <= {suspect.words for suspect in result.suspects}
    assert found(nlp(TEXTS[0])) == before


@pytest.mark.slow
def test_what_context_tells_apart_is_not_suspect():
    examples = [
        "This Agreement is governed by the laws of the State of [Delaware](governing law).",
        "This Agreement shall be construed under the laws of [New York](governing law).",
        "The laws of [California](governing law) govern this contract.",
        "Acme Inc., a Delaware corporation, is the Company.",
        "This Note is subject to the laws of California.",
    ]
    suspects = evaluate(build(examples=examples)).suspects
    assert [suspect.text for suspect in suspects] == examples[-1:]


def test_the_interval_is_wide_for_few_documents():
    few, many = (interval(np.array([[2, 2, 2]] * n)) for n in (5, 500))
    assert few[0] < 70 and many[0] > 98


def test_unspaced_and_right_to_left_text(monkeypatch):
    script(monkeypatch, ("北京", "城市", 0.9))
    nlp = tiny(examples=["他明天去[广州](城市)开会。"])
    result = evaluate(nlp, ["很" * 500 + "我住在北京。", "אני גר [בחיפה](城市) היום"])
    page = render_report(result)
    assert "他明天去广州开会。" in page and "很我住在<mark" in page and "很" * 200 not in page
    assert '<div class="context" dir="auto">אני גר <mark' in page
    assert "\n城市         0.0" in str(result) and "\nall          0.0" in str(result)


@pytest.fixture
def page(monkeypatch):
    label = "<b id='injected'>"
    script(monkeypatch, ("ibuprofen", label, 0.9))
    nlp = tiny()
    pipe_of(nlp).set_examples([Record("Stop <i>x</i> ibuprofen $5 😀", (Mark(14, 23, label),))])
    attack = "<script>document.title = 'ran'</script>"
    return render_report(evaluate(nlp, [Record(f"note {attack} ibuprofen", (Mark(0, 4, label),))]))


def test_the_report_keeps_text_as_text(page):
    assert not [tag for tag in ("<script", "<b id", "<i>", "://") if tag in page]
    assert "&lt;b id=" in page and "😀" in page


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_in_a_browser(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    flags += " --disable-component-update --disable-sync --disable-quic"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile"]
    url = (tmp_path / "report.html").as_uri()
    dom = subprocess.run([*command, url], capture_output=True, text=True, timeout=90).stdout
    assert "<title>spacy-fewshot evaluation</title>" in dom and '<b id="injected"' not in dom
    assert dom.count("<polyline") == 3 and '<mark class="entity' in dom
