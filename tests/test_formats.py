import gzip
import json

import pytest
import spacy
from conftest import ents
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin

from spacy_fewshot.data.formats import files, inline
from spacy_fewshot.data.formats.terms import read_terms
from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.errors import FewshotError, FewshotWarning
from spacy_fewshot.pipeline.alignment import to_docs
from spacy_fewshot.pipeline.docs import to_record
from spacy_fewshot.pipeline.sources import read_docs, read_records

TEXT = "Ada King left Rome"
WANT = [("Ada King", "PER"), ("Rome", "LOC")]
TRIPLES = [[0, 8, "PER"], [14, 18, "LOC"]]
SPANS = [{"start": s, "end": e, "label": x} for s, e, x in TRIPLES]
MAKE_DOC = spacy.blank("en").make_doc


def lines(*rows):
    return "\n".join(map(json.dumps, rows)) + "\n"


def studio(text, *annotations):
    def result(start, end, label, quote):
        value = {"start": start, "end": end, "labels": [label], "text": quote}
        return {"type": "labels", "value": value}

    notes = [{"result": [result(*span) for span in spans]} for spans in annotations]
    return {
        "data": {"source": "a field that is longer than the text", "body": text},
        "annotations": notes,
    }


def columns(tags, row="{word} {tag}"):
    pairs = zip(TEXT.split(), tags.split(), strict=True)
    return "".join(row.format(word=w, tag=t, n=n) + "\n" for n, (w, t) in enumerate(pairs, 1))


@pytest.fixture
def load(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_docs(tmp_path / name, MAKE_DOC)

    return read


SAMPLES = {
    "ours.jsonl": lines({"text": TEXT, "spans": SPANS}),
    "prodigy.jsonl": lines({"text": TEXT, "spans": SPANS, "answer": "accept", "_session_id": "a"}),
    "doccano.jsonl": lines({"id": 1, "text": TEXT, "label": TRIPLES}),
    "doccano_old.jsonl": lines({"id": 1, "data": TEXT, "label": TRIPLES}),
    "doccano_relations.jsonl": lines(
        {
            "text": TEXT,
            "entities": [{"start_offset": s, "end_offset": e, "label": x} for s, e, x in TRIPLES],
        }
    ),
    "offsets.json": json.dumps([[TEXT, {"entities": TRIPLES}]], indent=2),
    "classes.json": json.dumps({"classes": [], "annotations": [[TEXT, {"entities": TRIPLES}]]}),
    "studio.json": json.dumps([studio(TEXT, [(0, 8, "PER", "Ada King"), (14, 18, "LOC", "Rome")])]),
    "words.jsonl": lines({"words": TEXT.split(), "ents": [[0, 2, "PER"], [3, 4, "LOC"]]}),
    "io.txt": columns("PER PER O LOC"),
    "iob1.txt": "-DOCSTART- -X- O O\n\n" + columns("I-PER I-PER O I-LOC", "{word} NN I-NP {tag}"),
    "bio.conll": "# id = 1\n" + columns("B-PER I-PER O B-LOC", "{n}\t{word}\t{tag}\t-"),
    "bioes.tsv": columns("B-PER E-PER O S-LOC", "{tag}\t{word}"),
    "piped.iob": "Ada|NNP|B-PER King|NNP|I-PER left|VBD|O Rome|NNP|B-LOC\n",
    "inline.txt": "[Ada King](PER) left [Rome](LOC)\n",
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "loose": lambda text: "\n\n" + text.replace("\n", " \n") + "\n\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", SAMPLES)
def test_formats(load, name, saving):
    [doc] = load(name, SAVINGS[saving](SAMPLES[name]))
    assert (doc.text, ents(doc)) == (TEXT, WANT)


def test_a_folder_of_everything(tmp_path, load):
    DocBin(docs=load("inline.txt", SAMPLES["inline.txt"])).to_disk(tmp_path / "docs.spacy")
    load("ours.jsonl.gz", gzip.compress(SAMPLES["ours.jsonl"].encode()))
    (tmp_path / "brat.txt").write_text(TEXT)
    (tmp_path / "brat.ann").write_text("T1\tPER 0 8\tAda King\nT2\tLOC 14 18\tRome\n")
    (tmp_path / "photo.png").touch()
    with pytest.warns(FewshotWarning, match="no known format: 1 .photo.png"):
        assert [ents(doc) for doc in read_docs(tmp_path, MAKE_DOC)] == [WANT] * 4


@pytest.mark.parametrize(
    "row, reason",
    [
        ({"text": "x", "spans": [], "answer": "reject"}, "rejected"),
        ({"text": "x", "spans": [], "answer": "ignore"}, "ignored"),
        ({"text": "x"}, "unannotated"),
        ({"id": 2, "text": "x", "label": []}, "unannotated"),
        (studio("x"), "unannotated"),
        (
            {"data": {"text": "x"}, "annotations": [{"result": [], "was_cancelled": True}]},
            "cancelled",
        ),
    ],
)
def test_tasks_that_teach_nothing(load, row, reason):
    with pytest.warns(FewshotWarning, match=f"{reason}.*line 2"):
        assert len(load("a.jsonl", SAMPLES["ours.jsonl"] + lines(row))) == 1


def test_an_accepted_task_without_spans_is_a_negative(load):
    [doc] = load("a.jsonl", lines({"text": "Hello", "answer": "accept"}))
    assert [token.ent_iob_ for token in doc] == ["O"]


@pytest.mark.parametrize(
    "content",
    [
        lines(
            studio(
                TEXT,
                [(0, 8, "PER", "Ada King"), (14, 18, "LOC", "Rome")],
                [(0, 8, "PER", "Ada King")],
            )
        ),
        lines(*({"text": TEXT, "spans": SPANS[:n], "_annotator_id": f"user{n}"} for n in (1, 2))),
    ],
)
def test_where_two_annotators_disagree_is_unknown(load, content):
    with pytest.warns(FewshotWarning, match="disagree"):
        [doc] = load("a.jsonl", content)
    assert [token.ent_iob_ for token in doc] == ["B", "I", "O", ""]


@pytest.mark.parametrize(
    "text, start", [("😀😀 in Rome", 8), ("a\r\nb\r\nin Rome", 7), ("a\nb\nin Rome", 9)]
)
def test_shifted_offsets_follow_the_quote(load, text, start):
    [doc] = load("a.json", lines(studio(text, [(start, start + 4, "LOC", "Rome")])))
    assert (doc.text, ents(doc)) == (text, [("Rome", "LOC")])


def test_emoji_offsets_without_a_quote(load):
    [doc] = load(
        "a.jsonl", lines({"id": 1, "text": "😀😀 in Rome today", "label": [[8, 12, "LOC"]]})
    )
    assert ents(doc) == [("Rome", "LOC")]


def test_brat_nesting_parts_and_relations(load, tmp_path):
    (tmp_path / "a.txt").write_text("New York\nTimes covers left and right knee")
    notes = [
        "T1\tORG 0 8;9 14\tNew York Times",
        "T2\tLOC 0 8\tNew York",
        "T3\tPART 22 26;37 41\tleft knee",
        "R1\tIn Arg1:T1 Arg2:T2",
        "A1\tNegated T1",
    ]
    with pytest.warns(FewshotWarning, match="several parts.*line 3.*attribute and note lines: 2"):
        [doc] = load("a.ann", "\n".join(notes))
    assert ents(doc) == [("New York\nTimes", "ORG")]
    assert sorted(span.label_ for span in doc.spans["sc"]) == ["LOC", "ORG"]
    assert [token.text for token in doc if not token.ent_iob] == ["left", "and", "right", "knee"]


def test_a_slip_in_an_export_is_skipped_and_named(load):
    slip = lines({"id": 9, "text": "To Norway", "label": [[3, 8, "LOC"]]})
    with pytest.warns(FewshotWarning, match=r"(?s)skipped.*line 6.*'Norwa'"):
        docs = load("a.jsonl", SAMPLES["doccano.jsonl"] * 5 + slip)
    assert [token.ent_iob_ for token in docs[-1]] == ["O", ""]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.jsonl", SAMPLES["ours.jsonl"] + "{oops}\n", "line 2: this is not JSON"),
        ("a.jsonl", lines({"text": "x", "spans": [{"start": 0}]}), "line 1: .* no layout"),
        ("a.jsonl", lines({"text": 5, "spans": []}), "line 1: .* no layout"),
        ("a.jsonl", lines({"label": "X", "pattern": "y"}), "line 1: .*`terms`"),
        ("a.json", lines(studio(TEXT, [(0, 3, "PER", "Bob")])), "line 1: .*quotes 'Bob'"),
        ("a.txt", "fine\ncafé".encode("cp1252"), "line 2: this is not UTF-8"),
        ("a.txt", "[x](A)\nTake [this](DRUG now", "line 2: .*closing"),
        ("a.conll", "a O\nb B-X\nc\n", "line 3: 1 columns"),
        ("a.conll", "a O\nb B-X\nc 0\n", "line 3: '0' is not a tag"),
        ("a.spacy", "not a DocBin", "not a DocBin"),
        ("a.csv", "a,b", "spreadsheets"),
    ],
)
def test_a_bad_file_is_named(load, name, content, message):
    with pytest.raises(FewshotError, match=f"{name}.*{message}"):
        load(name, content)


def test_size_limit(load, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 100)
    for name, content in [("a.txt", b"x" * 101), ("a.txt.gz", gzip.compress(b"x" * 5000))]:
        with pytest.raises(FewshotError, match="over the limit"):
            load(name, content)


@pytest.mark.parametrize(
    "source, text, marks",
    [
        (r"see \[a\](b) and [1]", "see [a](b) and [1]", []),
        ("[docs](https://example.org) C:\\dir", "[docs](https://example.org) C:\\dir", []),
        ("[[York](L) Times](O)", "York Times", [(0, 4, "L"), (0, 10, "O")]),
        ("[5 mg](DOSE (MG))", "5 mg", [(0, 4, "DOSE (MG)")]),
    ],
)
def test_inline_marks(source, text, marks):
    assert inline.parse(source) == Record(text, tuple(marks))


def test_terms_from_patterns_and_lists(tmp_path):
    patterns = ["St Ives", [{"LOWER": "new"}, {"LOWER": "york"}], [{"IS_DIGIT": True}]]
    (tmp_path / "p.jsonl").write_text(lines(*({"label": "LOC", "pattern": p} for p in patterns)))
    with pytest.warns(FewshotWarning, match="not plain words: 1"):
        assert read_terms(tmp_path / "p.jsonl") == [("LOC", "St Ives"), ("LOC", "new york")]
    (tmp_path / "w.txt").write_bytes(b"\xef\xbb\xbfOslo \r\n\r\n")
    assert read_terms({"A": tmp_path / "w.txt", "B": ["x"]}) == [("A", "Oslo"), ("B", "x")]


@st.composite
def valid_records(draw):
    word = st.text(st.sampled_from("ab5é😀$[]()\\{}\"'北"), min_size=1, max_size=6)
    text, marks = "", []
    for chunk, label in draw(
        st.lists(st.tuples(word, st.sampled_from(["", "A", "$b c"])), min_size=1)
    ):
        marks += [Mark(len(text), len(text) + len(chunk), label)] * bool(label)
        text += chunk + " "
    return Record(text.strip(), tuple(marks))


@given(valid_records())
def test_round_trips(record):
    assert inline.parse(inline.write(record)) == record
    assert read_records([json.loads(json.dumps(record.to_json()))]) == [record]
    docs = DocBin(docs=to_docs([record], MAKE_DOC)).get_docs(spacy.blank("en").vocab)
    assert [to_record(doc) for doc in docs] == [record]
