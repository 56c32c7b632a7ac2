"""Passages are whole sentences or paragraphs, and `suggest` picks among them."""

import json
import textwrap

import pytest
from commands import cli  # noqa: F401
from conftest import ROOT, TEXTS, build
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot.data.texts import read_texts
from spacy_fewshot.errors import FewshotError
from spacy_fewshot.workbench import pool as pools
from spacy_fewshot.workbench import suggestions
from spacy_fewshot.workbench.passages import LONGEST, Passage, read_passages, split_passages
from spacy_fewshot.workbench.suggestions import suggest

PROSE = {
    "en": [
        f"Dr. Reyes of Acme Inc. paid $1.{i}0 for lot No. {i}, e.g. the barn by the U.S. border."
        for i in range(12)
    ],
    "de": [
        f"Am {i}. Mai hat der Verein die Halle an der Brücke wieder geöffnet." for i in range(12)
    ],
    "zh": [f"第{i}天，船长说我们明天一早就要离开港口，向南方的群岛航行。" for i in range(12)],
    "ja": [f"{i}日目に、船長は「明日の朝に港を出る」と皆に伝えました。" for i in range(12)],
    "ar": [f"في اليوم {i} قال القبطان إننا سنغادر الميناء صباح الغد نحو الجزر." for i in range(12)],
}


def squeezed(text):
    return "".join(text.split())


def passages_of(path, whole_files=False):
    return [passage.text for passage in read_passages(read_texts([path], whole_files))]


@pytest.mark.parametrize("whole_files", [False, True])
@pytest.mark.parametrize("language", PROSE)
def test_wrapped_prose_is_cut_only_between_sentences(tmp_path, language, whole_files):
    sentences, dense = PROSE[language], language in ("zh", "ja")
    text = textwrap.fill(("" if dense else " ").join(sentences), 25 if dense else 60)
    (tmp_path / "a.txt").write_text(text, encoding="utf-8", newline="\r\n")
    passages = passages_of(tmp_path / "a.txt", whole_files)
    assert len(passages) > 1 and squeezed("".join(passages)) == squeezed(text)
    starts = tuple(map(squeezed, sentences))
    assert all(squeezed(passage).startswith(starts) for passage in passages)


def test_short_wrapped_letters_give_no_fragments():
    passages = passages_of(ROOT / "assets/trees/letters")
    assert all(x[0].isupper() and x.endswith((".", "Office")) and len(x) > 80 for x in passages)


@pytest.mark.parametrize(
    "lines",
    [
        TEXTS,
        [f"worker {i} lost its link to the store and will try again" for i in range(20)],
        [f"Mar {i} 10:00:01 gate kernel: link is down. Retrying on eth{i}" for i in range(20)],
        [f"Wool scarf no. {i}, red. Hand wash. Made in Peru, 180 x 30 cm" for i in range(20)],
        [f"the pump in bay {i} has been leaking since the morning." for i in range(20)],
        PROSE["zh"],
    ],
)
def test_one_text_a_line_stays_so(tmp_path, lines):
    (tmp_path / "a.txt").write_text("\n".join(lines), encoding="utf-8")
    assert passages_of(tmp_path / "a.txt") == lines


def test_rows_of_jsonl_are_never_joined(tmp_path):
    lines = textwrap.wrap(" ".join(PROSE["en"]), 60)
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"text": x}) for x in lines))
    assert passages_of(tmp_path / "a.jsonl") == lines


PIECES = ["Word", "x" * 700, "and so on " * 20, ". ", "。", "港", "\n", "\n\n", "\r\n", " ", "😀"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_passages_lose_nothing_and_are_bounded(text):
    passages = split_passages(text)
    assert squeezed("".join(passages)) == squeezed(text)
    assert all(x and x in text and len(x) <= LONGEST + 200 for x in passages)


def test_a_large_input_is_sampled_from_end_to_end(monkeypatch):
    monkeypatch.setattr(pools, "MOST_PASSAGES", 50)
    numbers = [int(x.text) for x in pools.Pool(Passage(str(i)) for i in range(1000)).passages]
    assert len(numbers) == 50 and min(numbers) < 200 and max(numbers) > 800


@pytest.mark.parametrize("chat", ["Thanks again.", "Thanks a lot.", "It was the best of times."])
def test_suggest_ranks_entities_first_and_skips_what_it_has(nlp, chat):
    texts = [chat, *[TEXTS[0]] * 3, TEXTS[1], "The clinic opens at nine."]
    docs = suggest(nlp, texts, 10, 1)
    assert sorted(doc.text for doc in docs) == sorted([chat, *TEXTS[:2]])
    assert docs[0].ents
    with pytest.raises(FewshotError, match="already an example"):
        suggest(nlp, texts[-1:])
    with pytest.raises(FewshotError, match="The labels are DRUG, SYMPTOM"):
        suggest(nlp, texts, label="drug")


def test_suggest_with_the_other_tagger():
    docs = suggest(build("proml_tagger"), TEXTS, 2)
    assert len({doc.text for doc in docs} & set(TEXTS)) == 2


def test_a_rare_label_is_found_in_more_text_than_is_read(monkeypatch):
    monkeypatch.setattr(suggestions, "READ_WORDS", 300)
    nlp = build(examples=["The ship sails under the flag of [Panama](FLAG).", "Ask [Ana](NAME)."])
    rare = [f"Our ship now sails under the flag of {x}." for x in ("Malta", "Liberia", "Cyprus")]
    common = [f"Tom counted {i} crates on the quay." for i in range(3000)]
    assert {doc.text for doc in suggest(nlp, common + rare, 3, label="FLAG")} == set(rare)
    assert {doc.text for doc in suggest(nlp, common + rare, 2)} & set(rare)


def test_the_suggest_command(cli, nlp, tmp_path):  # noqa: F811
    nlp.to_disk(tmp_path / "model")
    (tmp_path / "a.csv").write_text(f'id,note\n1,"😀 {TEXTS[0]}"\n', encoding="utf-8")
    options = ["--text-column", "note", "--label", "SYMPTOM"]
    assert "[nausea](SYMPTOM)" in cli("suggest", "model", "a.csv", *options)
    assert "corrections" in cli("suggest", "model", "a.csv", "-o", "a.csv", fails=True)
