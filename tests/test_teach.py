"""The session behind the page, and its server."""

import json
import tempfile
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import spacy
import torch
from commands import cli  # noqa: F401
from conftest import TEXTS, build
from hypothesis import given, settings
from hypothesis import strategies as st
from teaching import on_disk, serving, start, untuned

from spacy_fewshot.data.records import Mark
from spacy_fewshot.data.types import Sentence
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.methods.span_softmax.method import SpanSoftmax
from spacy_fewshot.workbench.guessing import Guesser
from spacy_fewshot.workbench.teach import learner
from spacy_fewshot.workbench.teach.session import Conflict

CRATES = [
    f"Crate {name} went to Oslo." for name in ("Zorb", "Quil", "Vant", "Merk", "Drox", "Plin")
]


@pytest.fixture(scope="module")
def blank():
    return untuned()


@pytest.fixture
def session(blank, tmp_path):
    return start(blank, tmp_path, CRATES, ["code"])


def code(label="code"):
    return [Mark(6, 10, label)]


@torch.inference_mode()
def score(session, text, start=1, end=2):
    guesser, _ = session.learner.guesser()
    sentence = guesser.words(text).sentence
    return session.pipe.method.span_scores(guesser.state, sentence, start, end)[0].item()


def test_each_answer_is_learnt_and_an_undone_one_leaves_no_trace(session):
    session.answer(CRATES[0], code())
    session.learner.tune()
    before = score(session, CRATES[2], 4, 5)
    marks = [*code(), Mark(19, 23, "code")]
    session.answer(CRATES[1], marks)
    assert score(session, CRATES[2], 4, 5) > 2 * before
    session.undo(CRATES[1], marks)
    assert score(session, CRATES[2], 4, 5) == before


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_guess_is_what_the_pipeline_would_find(gap):
    nlp, text = build(examples=[], terms={"city": ["San Diego"]}), f"We flew to San{gap}Diego."
    pipe = nlp.get_pipe("prompt_protonet")
    guessed = [text[x.start : x.end] for x in Guesser(pipe, pipe.state).guess(text)]
    assert guessed == [entity.text for entity in nlp(text).ents]
    assert (f"San{gap}Diego" in guessed) == (gap == "\n")


def test_nothing_waits_for_tuning_and_answers_given_meanwhile_count(session, monkeypatch):
    session.answer(CRATES[0], code())
    before, started, go_on = score(session, CRATES[2], 4, 5), threading.Event(), threading.Event()
    fit = session.pipe.fit
    monkeypatch.setattr(session.pipe, "fit", lambda *x: (started.set(), go_on.wait(), fit(*x))[2])
    tuning = threading.Thread(target=session.learner.tune, daemon=True)
    tuning.start()
    started.wait()
    session.answer(CRATES[1], [*code(), Mark(19, 23, "code")])
    assert session.next()[0] and score(session, CRATES[2], 4, 5) > 2 * before
    go_on.set()
    tuning.join()
    assert score(session, CRATES[2], 4, 5) > 2 * before


def test_the_next_passage_needs_no_model(session, monkeypatch):
    for name in ("fit", "refit", "predict"):
        monkeypatch.setattr(SpanSoftmax, name, None)
    texts = []
    while passage := session.next()[0]:
        session.answer(passage.text, code())
        texts.append(passage.text)
    assert sorted(texts) == sorted(CRATES)


def test_a_refit_reads_the_latest_answers_and_a_bounded_sample():
    support = [Sentence((str(i),) * 20) for i in range(500)]
    sample = learner.refit_sample(support, frozenset(support[:-7]))
    assert set(support[-7:]) < set(sample) and sum(map(len, sample)) <= learner.REFIT_WORDS + 20


def test_it_goes_on_where_it_was(session, tmp_path):
    session.add_labels({"PLACE": "city"})
    session.aim("PLACE")
    answered, skipped = session.next()[0].text, session.next()[0].text
    session.answer(answered, code(), guesses=[*code(), Mark(0, 5, "code")])
    session.skip(skipped)
    current = [session.next()[0] for _ in range(3)][-1]
    again = start(session.nlp, tmp_path, CRATES)
    assert again.notes.names == {"code": "code", "PLACE": "city"} and again.notes.aim == "PLACE"
    assert sorted(again.notes.recent("code")) == [False, True]
    assert again.next()[0] == current
    assert {again.next()[0].text for _ in range(9)} == set(CRATES) - {answered, skipped}


def test_an_answer_that_cannot_be_written_is_not_taken(session, tmp_path, monkeypatch):
    session.answer(CRATES[0], code())
    monkeypatch.setattr("os.replace", lambda *_: (_ for _ in ()).throw(OSError("disk full")))
    with pytest.raises(OSError, match="disk full"):
        session.answer(CRATES[1], code())
    assert list(on_disk(tmp_path)) == list(session.file.answers) == CRATES[:1]


def test_an_answer_never_replaces_one_that_its_user_has_not_seen(session, tmp_path):
    session.answer(CRATES[0], code())
    with pytest.raises(Conflict):
        session.answer(CRATES[0], [])
    session.answer(CRATES[0], [Mark(0, 5, "code")], seen=code())
    session.undo(CRATES[0], code())  # by the first tab, too late
    assert on_disk(tmp_path) == {CRATES[0]: [("Crate", "code")]}
    session.undo(CRATES[0], [Mark(0, 5, "code")])
    assert on_disk(tmp_path) == {CRATES[0]: [("Zorb", "code")]}


def test_existing_lines_and_outside_edits_stay(blank, tmp_path):
    path = tmp_path / "answers.jsonl"
    first = {"meta": 7, "text": CRATES[0], "spans": [{"start": 6, "end": 10, "label": "code"}]}
    path.write_text(line := json.dumps(first, separators=(",", ":")))
    session = start(blank, tmp_path, CRATES)
    session.answer(CRATES[1], code())
    assert path.read_text().startswith(line + "\n")
    path.write_text(path.read_text() + json.dumps({"text": "By hand.", "spans": []}))
    session.sync()
    session.rename_label("code", "ID")
    session.answer(CRATES[2], code())  # from a tab that has not heard of the new name
    assert [x for marks in on_disk(tmp_path).values() for _, x in marks] == ["ID"] * 3
    assert "By hand." in on_disk(tmp_path) and '"meta": 7' in path.read_text()


@pytest.mark.parametrize("line", ['{"text": "Not labelled."}', '{"text": "Cut', "[1]"])
def test_an_output_with_other_content_is_refused_and_kept(blank, tmp_path, line):
    (tmp_path / "answers.jsonl").write_text(line)
    with pytest.raises(FewshotError, match="answers.jsonl, line 1"):
        start(blank, tmp_path, CRATES)
    assert (tmp_path / "answers.jsonl").read_text() == line


def test_earlier_answers_say_nothing_about_a_new_label(session, tmp_path):
    session.answer(CRATES[0], code())
    session.add_labels({"city": "city"})
    session.answer(CRATES[1], code(), labels=["code"])  # from a tab that has not heard of it
    session.answer(CRATES[2], [*code(), Mark(19, 23, "city")], labels=["code", "city"])
    again = start(session.nlp, tmp_path, CRATES)
    assert [x.is_complete_for("city") for x in again.learner.task.support] == [False, False, True]
    again.save(tmp_path / "model")
    examples = spacy.load(tmp_path / "model").get_pipe("prompt_protonet").support_set.examples
    assert [x.text for x in examples if "city" in x.checked] == [CRATES[2]] and len(examples) == 3
    assert (
        build(examples=str(again.file.path)).get_pipe("prompt_protonet").support_set.examples
        == examples
    )


def test_a_base_lends_its_labels_and_examples(tmp_path):
    base = build()
    session = start(base, tmp_path, [TEXTS[0], "The clinic opens at nine."])
    assert session.labels == ["DRUG", "SYMPTOM"] and not session.learner.needs_tuning()
    while session.pick():
        pass
    passage, guesses, _ = session.next()
    assert passage.text == TEXTS[0]
    assert [x[:3] for x in guesses] == [(*x._.fewshot_chars, x.label_) for x in base(TEXTS[0]).ents]
    with pytest.raises(FewshotError, match="--base"):
        session.rename_label("DRUG", "MEDICINE")


PIECES = [
    "ab",
    "Cd",
    "12",
    " ",
    "\r\n",
    "\u2028",
    "\x85",
    "👩‍🔬",
    "e\u0301",
    "港",
    "שלום",
    '"',
    "\\",
]


@settings(max_examples=25)
@given(st.lists(st.sampled_from(PIECES), max_size=8).map("".join), st.data())
def test_any_selection_gives_a_file_that_reads_back(blank, middle, data):
    text = f"x{middle}y"
    first = data.draw(st.integers(0, len(text) - 1))
    with tempfile.TemporaryDirectory() as folder:
        session = start(blank, Path(folder), [text], ["code"])
        session.answer(text, [Mark(first, len(text), "code")])
        [mark] = start(blank, Path(folder), [text]).marks_of(text)
    assert {mark} == session.marks_of(text) and text[mark.start :].endswith(
        text[first:].lstrip("\u200d").strip()
    )


def test_the_server_answers_only_its_own_page(session, tmp_path):
    with serving(session) as address:
        url = urlsplit(address)

        def status(path, body=None, **headers):
            connection = HTTPConnection(url.hostname, url.port)
            headers = {"Content-Type": "application/json", **headers}
            connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
            return connection.getresponse().status

        act, answer = f"{url.path}api/answer", {"text": CRATES[0], "spans": []}
        assert url.hostname == "127.0.0.1" and status(url.path) == 200
        for path in ("/", "/main.js", "/wrong/", f"{url.path[:-2]}/", "/%C3%A9/"):
            assert status(path) == 403
        assert status("/wrong/api/answer", answer) == 403
        assert status(url.path, Host=f"other.example:{url.port}") == 403
        for origin in ("http://other.example", "null", f"http://127.0.0.1:{url.port + 1}"):
            assert status(act, answer, Origin=origin) == 403
        assert status(act, answer, **{"Content-Type": "text/plain"}) == 415
        assert status(f"{url.path}..%2Fserver.py") == status(f"{url.path}api/_saved", answer) == 404
        assert status(act, {**answer, "spans": [{"start": 0, "end": 99, "label": "code"}]}) == 400
        assert not on_disk(tmp_path)
        assert status(act, answer, Origin=f"http://{url.netloc}") == 200 and on_disk(tmp_path)


def test_the_command_refuses_a_bad_output(cli, tmp_path):  # noqa: F811
    (tmp_path / "texts.jsonl").write_text('{"text": "Hello."}')
    assert "also an input" in cli("teach", "texts.jsonl", "-o", "texts.jsonl", fails=True)
    assert "end in .jsonl" in cli("teach", "texts.jsonl", "-o", "answers.txt", fails=True)
