import io
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import spacy
from conftest import EXAMPLES, ROOT, TEXTS, build, ents, found
from spacy.tokens import Doc, DocBin

from spacy_fewshot.cli import main
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.pipeline.sources import read_docs
from spacy_fewshot.scores import interval
from spacy_fewshot.workbench.evaluation import evaluate
from spacy_fewshot.workbench.report import render_report
from spacy_fewshot.workbench.suggestions import suggest

SEEN = [("nausea", "SYMPTOM"), ("metformin", "DRUG")]
EXAMPLES_FILE, TEXTS_FILE = ROOT / "assets/examples.txt", ROOT / "assets/texts.txt"


@pytest.fixture
def cli(monkeypatch, capsys):
    """Runs a command. Returns its output, or its error message if it fails."""

    def run(*args, stdin=b"", fails=False):
        monkeypatch.setattr(sys, "argv", ["spacy-fewshot", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stop:
            main()
        assert bool(stop.value.code) == fails, stop.value.code
        return stop.value.code if fails else capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def saved(nlp, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    nlp.to_disk(folder)
    return folder


def test_tag_keeps_other_fields(cli, saved):
    out = cli("tag", saved, stdin=json.dumps({"id": 7, "text": TEXTS[0]}).encode())
    row = json.loads(out)
    assert row["id"] == 7
    assert [(row["text"][s["start"] : s["end"]], s["label"]) for s in row["spans"]] == SEEN


@pytest.mark.parametrize("name", ["out.jsonl", "out.spacy", "out.txt"])
def test_what_tag_writes_loads_as_examples(cli, saved, nlp, tmp_path, name):
    cli("tag", saved, TEXTS_FILE, "-o", tmp_path / name)
    docs = read_docs(tmp_path / name, nlp.make_doc)
    assert [ents(doc) for doc in docs] == [ents(nlp(text)) for text in TEXTS]


def test_tag_highlights_and_disarms_control_characters(cli, saved):
    out = cli("tag", saved, "-f", "highlight", stdin=b"\x1b[2J " + TEXTS[0].encode())
    assert "\x1b[1;7mnausea\x1b[0m" in out and "\x1b[2J" not in out


def test_a_failed_tag_keeps_the_old_output(cli, saved, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"text": "fine"}\n{"txet": "oops"}\n')
    (tmp_path / "out.jsonl").write_text("precious")
    message = cli("tag", saved, tmp_path / "in.jsonl", "-o", tmp_path / "out.jsonl", fails=True)
    assert "in.jsonl, line 2" in message
    assert (tmp_path / "out.jsonl").read_text() == "precious"
    assert len(list(tmp_path.iterdir())) == 2


def test_build_then_teach_more(cli, tmp_path):
    folder, words = tmp_path / "drugs", tmp_path / "cities.txt"
    words.write_text("Leeds\nOslo\nLima\n")
    cli("build", EXAMPLES_FILE, "-o", folder)
    (folder / "notes.md").write_text("mine")
    cli("build", "--base", folder, "--terms", f"CITY={words}", "-o", folder, "--no-keep-examples")
    assert ents(spacy.load(folder)("In Oslo she had nausea on metformin.")) == [
        ("Oslo", "CITY"),
        *SEEN,
    ]
    assert "ibuprofen" not in (folder / "prompt_protonet/examples.json").read_text()
    assert (folder / "notes.md").read_text() == "mine"


def test_mistakes_give_one_message(cli, saved, tmp_path):
    (tmp_path / "mine.txt").write_text("Hello")
    for args, message in [
        (["build", EXAMPLES_FILE, "-o", tmp_path], "no saved pipeline"),
        (["tag", "no_such_pipeline"], "neither a saved pipeline"),
        (["tag", saved, tmp_path / "absent.txt"], "absent.txt"),
        (["tag", saved, TEXTS_FILE, "-f", "xml"], "no format 'xml'"),
        (["evaluate", "blank:en"], "Run build first"),
        (["suggest", saved, TEXTS_FILE, "-o", tmp_path / "mine.txt"], "your corrections"),
        (["convert", EXAMPLES_FILE, tmp_path, "--episodes"], "other files"),
        (["convert", EXAMPLES_FILE, tmp_path / "e", "--episodes"], "Lower the ways"),
    ]:
        assert message in cli(*args, fails=True)


def test_convert(cli, nlp, tmp_path):
    cli("convert", EXAMPLES_FILE, tmp_path / "a.spacy")
    first = json.loads(cli("convert", tmp_path / "a.spacy").splitlines()[0])
    assert first["spans"][0] == {"start": 5, "end": 14, "label": "DRUG"}
    cli("convert", EXAMPLES_FILE, tmp_path / "e", "--episodes", "--ways", 2, "--count", 3)
    docs = DocBin().from_disk(tmp_path / "e/00000.spacy").get_docs(nlp.vocab)
    assert [len(doc.spans["support_mentions"]) for doc in docs] == [2, 2, 2]


def test_evaluate_counts_each_kind_of_mistake(nlp):
    test = [
        "She had [nausea](SYMPTOM) on [metformin](SYMPTOM).",
        "He [had nausea](SYMPTOM) on metformin.",
        "[See](DRUG) you soon!",
    ]
    result = evaluate(nlp, test)
    assert result.overall == (25, 25, 25, 4)
    assert result.labels["SYMPTOM"] == pytest.approx((50, 100 / 3, 40, 3))
    assert [m.kind for m in result.mistakes] == [
        "wrong label",
        "wrong extent",
        "false alarm",
        "missed",
    ]
    assert result.confusions["SYMPTOM", "DRUG"] == 1


def test_evaluate_does_not_judge_unknown_words(nlp):
    row = {
        "text": TEXTS[0],
        "spans": [{"start": 8, "end": 14, "label": "SYMPTOM"}],
        "unknown": [[18, 27]],
    }
    assert evaluate(nlp, [row]).overall.f1 == 100


def test_cross_validation_holds_out_and_names_suspects():
    flawed = ["Take ibuprofen at night.", "He stopped [warfarin](SYMPTOM).", "[Please](ODD) sit."]
    nlp = build(examples=EXAMPLES + flawed)
    before = found(nlp(TEXTS[0]))
    result = evaluate(nlp)
    assert result.labels["ODD"].recall == 0  # its one example was held out
    assert result.labels["DRUG"].recall > 50
    assert {"ibuprofen", "warfarin"} <= {suspect.words for suspect in result.suspects}
    assert found(nlp(TEXTS[0])) == before
    with pytest.raises(FewshotError, match="two example documents"):
        evaluate(build(examples=EXAMPLES[:1]))


def test_cross_validation_holds_out_whatever_the_tokenizer_does_to_the_text():
    nlp = spacy.blank("en")
    nlp.tokenizer = lambda text: Doc(nlp.vocab, words=text.split())  # adds a final space
    nlp.add_pipe(
        "prompt_protonet", config={"examples": ["[Please](ODD) sit", "We use [C](A) here"]}
    )
    assert evaluate(nlp).labels["ODD"].recall == 0


def test_the_interval_is_wide_for_few_documents():
    few, many = (interval(np.array([[2, 2, 2]] * n)) for n in (5, 500))
    assert few[0] < 70 and many[0] > 98


def test_suggest_ranks_entities_first_and_skips_what_it_has(nlp):
    texts = ["Thanks a lot.", *[TEXTS[0]] * 3, TEXTS[1], "The clinic opens at nine."]
    docs = suggest(nlp, texts, count=10)
    assert sorted(doc.text for doc in docs) == sorted(["Thanks a lot.", *TEXTS[:2]])
    assert docs[0].ents


def test_suggest_for_label_studio(cli, saved):
    [task] = json.loads(
        cli("suggest", saved, "-f", "label-studio", stdin=f"😀 {TEXTS[0]}".encode())
    )
    value = task["predictions"][0]["result"][0]["value"]
    assert value == {"start": 11, "end": 17, "text": "nausea", "labels": ["SYMPTOM"]}


@pytest.fixture(scope="module")
def page():
    label = "<b id='injected'>"
    nlp = build(examples=[f"Stop <i>x</i> [ibuprofen]({label}) $5 😀"])
    script = "<script>document.title = 'ran'</script>"
    return render_report(evaluate(nlp, [f"{script} take [note]({label}) of ibuprofen"]))


def test_report_keeps_text_as_text(page):
    assert not [tag for tag in ("<script", "<b id", "<i>", "://") if tag in page]
    assert "&lt;b id=" in page and "😀" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_report_in_a_browser(page, tmp_path):
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
    flags += " --disable-component-update --disable-sync --disable-quic"
    flags += " --no-sandbox" * (os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}/profile"]
    url = (tmp_path / "report.html").as_uri()
    dom = subprocess.run([*command, url], capture_output=True, text=True, timeout=90).stdout
    assert "<title>spacy-fewshot evaluation</title>" in dom and '<b id="injected"' not in dom
    assert dom.count("<polyline") == 3 and '<mark class="entity"' in dom
