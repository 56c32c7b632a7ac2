import gzip
import json
import logging
import math

import pytest
import spacy
from conftest import ents
from hypothesis import given
from hypothesis import strategies as st
from spacy.tokens import DocBin
from spacy.vocab import Vocab

from spacy_fewshot.data.formats import files, inline
from spacy_fewshot.data.formats.terms import read_terms
from spacy_fewshot.data.records import Mark, Record
from spacy_fewshot.errors import FewshotError, FewshotWarning
from spacy_fewshot.pipeline.alignment import to_docs
from spacy_fewshot.pipeline.docs import to_record
from spacy_fewshot.pipeline.sources import read_docs, read_examples, read_records

TEXT = "Ada King left Rome"
WANT = [("Ada King", "PER"), ("Rome", "LOC")]
TRIPLES = [[0, 8, "PER"], [14, 18, "LOC"]]
SPANS = [{"start": s, "end": e, "label": x} for s, e, x in TRIPLES]
LINKS = ["docs/leaflet.md", "#dose", "mailto:a@b.org", "../up", "a.PDF", "/faq", 'a "title"']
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
    "bare_header.tsv": "token\ttag\n" + columns("B-PER I-PER O B-LOC", "{word}\t{tag}"),
    "suffixed.txt": columns("PER-B PER-I O LOC-B"),
    "sentence_ids.tsv": columns("B-PER I-PER O B-LOC", "doc7\t{n}\t{word}\t{tag}"),
    "comments.conll": "# text = B-12 O\n# id 7\tdomain=en\n# see O\n#\n"
    + columns("B-PER I-PER O B-LOC", "{word} _ _ {tag}"),
    "words.csv": "Sentence #,Word,POS,Tag\n" + columns("B-PER I-PER O B-LOC", ",{word},NN,{tag}"),
    "inline.csv": "id,text\n1,[Ada King](PER) left [Rome](LOC)\n",
    "inline_list.py": "EXAMPLES = [\n    '[Ada King](PER) left [Rome](LOC)',\n]\n",
    "inline.txt": "[Ada King](PER) left [Rome](LOC)\n",
}
SAVINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "loose": lambda text: "\n\n" + text.replace("\n", " \n") + "\n\n",
}


PACKED = gzip.compress(SAMPLES["ours.jsonl"].encode(), mtime=0)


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
        ("a.jsonl", lines({"txt": "x", "spans": []}), r"line 1: .*keys \['txt', 'spans'\]"),
        ("a.jsonl", lines({"text": "x", "label": {"X": {"x": [[0, 0]]}}}), "line 1: .*no layout"),
        ("a.jsonl", lines({"text": "x", "found": [[0, 1, "X"]]}), "line 1: .*keys .*'found'"),
        ("a.jsonl", lines({"text": "x", "spans": [[0, math.inf, "X"]]}), "1: inf is no offset"),
        ("a.jsonl", lines({"text": "x", "spans": [[0, 1, " "]]}), "line 1: ' ' is no label"),
        ("a.jsonl", lines({"text": "x \ud83d", "spans": []}), "line 1: .*half of an emoji"),
        ("a.jsonl", lines({"text": "x", "spans": [[0, 1, "\ud83d"]]}), "half of an emoji"),
        ("a.jsonl", lines({"tokens": ["a", "b"], "ner_tags": [0, 1]}), "integers.*their names"),
        ("a.jsonl", lines({"tokens": ["a", "b"], "tags": ["DET", "NOUN"]}), "not entity tags"),
        ("a.jsonl", lines({"tokens": ["a", "b"], "tags": ["O"]}), "2 words and 1 tags"),
        ("a.jsonl", lines({"words": ["a"], "ents": [[-1, 1, "X"]]}), "no span of its 1 words"),
        ("a.json", lines({"content": TEXT, "annotation": []}), "Dataturks.*instead"),
        ("a.json", lines([{"id": 0, "paragraphs": []}]), "spaCy 2.*spacy convert"),
        ("a.json", lines(studio("/data/upload/a.txt", []) | {"data": {"t": "/data/a"}}), "address"),
        (
            "a.jsonl",
            lines({"text": TEXT, "annotations": [{"label": 2, "start_offset": 0}]}),
            "old Doccano.*Text-Labels",
        ),
        ("a.tsv", "#FORMAT=WebAnno TSV 3.3\n\n1-1\t0-3\tAda\tPER\n", "WebAnno.*CoNLL 2002"),
        ("a.yml", "nlu:\n- intent: fly\n  examples: |\n    - to [Rome](city)\n", "Rasa"),
        ("a.md", "## intent:fly\n- to [Rome](city)\n", "Rasa"),
        ("a.txt", "7|t|Title\n7|a|Abstract\n", "PubTator"),
        ("a.txt", "Ada/PER left/O\nRome/LOC fell/O\n", "line 1: .*no layout"),
        ("a.txt", "<PER>Ada</PER> left.\n", "line 1: .*no layout"),
        ("a.txt", "Ada 1\nleft 0\n", "line 1: .*no layout"),
        ("a.txt", "text,who\nAda left,Ada\n", "line 1: .*no layout"),
        ("a.txt", 'DATA = [(name, {"entities": []})]', "Python source"),
        ("a.ods", "PK", "spreadsheet.*xlsx"),
        ("a.xlsx", "text,who", "cannot be read as an xlsx"),
        ("a.jsonl.gz", PACKED[:-12], "cannot be read"),
        ("a.jsonl.gz", PACKED[:10] + b"\xff" * 30, "cannot be read"),
        ("a.csv.gz", PACKED[:-12], "cannot be read"),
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
        *((f"see [it]({link})", f"see [it]({link})", []) for link in LINKS),
        *((f"[it]({label})", "it", [(0, 2, label)]) for label in ("loc.town", "PER/ORG", "C#")),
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
    docs = DocBin(docs=to_docs([record], MAKE_DOC)).get_docs(Vocab())
    assert [to_record(doc) for doc in docs] == [record]


def found(record):
    return [(record.text[start:end], label) for start, end, label in record.marks]


@pytest.fixture
def records(tmp_path):
    def read(name, content):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_examples(tmp_path / name, MAKE_DOC)

    return read


def task(spans, **others):
    return {"text": TEXT, "spans": spans, "answer": "accept", **others}


@pytest.mark.parametrize(
    "first, second",
    [
        ({}, {}),
        ({"_annotator_id": "ann"}, {"_annotator_id": "ann"}),
        ({"_session_id": "people"}, {"_session_id": "places"}),
        ({"_session_id": "ann", "_view_id": "ner"}, {"_session_id": "bob"}),
    ],
)
def test_prodigy_tasks_on_one_text_are_merged(records, first, second):
    [record] = records("a.jsonl", lines(task(SPANS[:1], **first), task(SPANS[1:], **second)))
    assert (found(record), record.unknown) == (WANT, ())


def test_binary_tasks_vouch_only_for_their_spans(records):
    tasks = [task([span], _is_binary=True) for span in SPANS]
    [record] = records("a.jsonl", lines(*tasks))
    assert (found(record), record.unknown) == (WANT, ((0, len(TEXT)),))


def test_a_stale_quote_gives_way_to_offsets_and_tokens(records):
    tokens = MAKE_DOC(TEXT).to_json()["tokens"]
    tokens = [{**token, "text": TEXT[token["start"] : token["end"]]} for token in tokens]
    stale = {**SPANS[0], "text": "Ada", "token_start": 0, "token_end": 1}
    with pytest.warns(FewshotWarning, match="mended.*stale.*line 1"):
        [record] = records("a.jsonl", lines(task([stale], tokens=tokens)))
    assert found(record) == WANT[:1]
    with pytest.raises(FewshotError, match="quotes 'Ada'"):
        records("a.jsonl", lines(task([stale], tokens=tokens, text="Bob Lane left Rome")))


def test_an_exported_span_without_a_label_is_unknown(records):
    with pytest.warns(FewshotWarning, match="without a label"):
        [record] = records("a.jsonl", lines(task([SPANS[0], {**SPANS[1], "label": ""}])))
    assert (found(record), record.unknown) == (WANT[:1], ((14, 18),))


@pytest.mark.parametrize(
    "name, bad",
    [
        ("ours.jsonl", '{"text": "cut sho\n'),
        ("ours.jsonl", lines({"spans": []})),
        ("doccano.jsonl", lines({"id": 1, "text": "x \ud83d", "label": [[0, 1, "X"]]})),
        ("words.jsonl", lines({"words": ["a"], "ents": [[0, 9, "X"]]})),
        ("bio.conll", "1\tword\n"),
        ("inline.txt", "[oops](PER\n"),
    ],
)
def test_one_bad_row_is_skipped_and_many_are_refused(records, name, bad):
    good, bad = SAMPLES[name] + "\n", bad + "\n"
    with pytest.warns(FewshotWarning, match=rf"(?s)skipped bad rows: 1.*{name}, line \d+"):
        assert [found(x) for x in records(name, good * 25 + bad + good * 25)] == [WANT] * 50
    with pytest.raises(FewshotError, match="20 of 50 rows"):
        records(name, good * 30 + bad * 20)


def test_the_longest_mention(records):
    def row(words):
        return lines({"text": "ab " * 300, "spans": [[0, 3 * words - 1, "CLAUSE"]]})

    assert len(found(records("a.jsonl", row(256))[0])) == 1
    with pytest.raises(FewshotError, match="257 words, and the limit is 256"):
        records("a.jsonl", row(257))
    with pytest.warns(FewshotWarning, match="line 1: .*257 words"):
        first, *rest = records("a.jsonl", row(257) + SAMPLES["ours.jsonl"] * 50)
    assert (first.marks, first.unknown, len(rest)) == ((), ((0, 770),), 50)
    with pytest.raises(FewshotError, match="10,000 words"):
        read_terms({"X": ["word " * 10_000]})


def test_two_tag_columns_are_nested_mentions(records):
    rows = "#\thttp://example.org\t[2009]\n1\tFC\tB-ORG\tO\n2\tKöln\tI-ORG\tB-LOC\n3\t#\tO\tO\n"
    for content in (rows, "FC B-ORG\nKöln I-ORG|B-LOC\n# O\n"):
        [record] = records("a.tsv", content)
        assert (record.text, found(record)) == ("FC Köln #", [("FC Köln", "ORG"), ("Köln", "LOC")])


def test_conllu_ranges_and_tags_in_misc(records):
    words = [
        ("1-2", "Zum", "_"),
        ("1", "Zu", "name=O"),
        ("2", "dem", "_"),
        ("2.1", "ghost", "_"),
        ("3", "Rhein", "SpaceAfter=No|name=B-LOC"),
    ]
    rows = "".join(f"{i}\t{word}\t" + "_\t" * 7 + f"{misc}\n" for i, word, misc in words)
    [record] = records("a.conllu", "# note: O B-X\n" + rows)
    assert (record.text, found(record)) == ("Zu dem Rhein", [("Rhein", "LOC")])


@pytest.mark.parametrize(
    "content, want",
    [
        (columns("B I O B"), [("Ada King", "ENTITY"), ("Rome", "ENTITY")]),
        ("0\tRome\tB-LOC\tQ220\n1\tfell\tO\n2\tlate\tO\n", [("Rome", "LOC")]),
        (columns("b-per i-per O b-loc"), [("Ada King", "per"), ("Rome", "loc")]),
        ("Ada B-First name\nleft O\nus O\n", [("Ada", "First name")]),
        ("# O\n#rome\tB-LOC\n \tO\nfell\tO\nin\tO\n", [("#rome", "LOC")]),
    ],
)
def test_odd_conll(records, content, want):
    assert [found(record) for record in records("a.txt", content)] == [want]


def test_label_studio_finds_the_labelled_field(records):
    url = "https://example.org/a/very/long/address/indeed"
    value = {"start": 0, "end": 4, "text": "Rome", "taxonomy": [["Place", "City"]]}
    tasks = [
        {
            "data": {"url": url, "note": "seen by us twice", "review": review},
            "annotations": [{"result": [{"type": "taxonomy", "value": x} for x in values]}],
        }
        for review, values in [("Nothing here", []), ("Rome fell", [value])]
    ]
    assert [(record.text, found(record)) for record in records("a.json", json.dumps(tasks))] == [
        ("Nothing here", []),
        ("Rome fell", [("Rome", "City")]),
    ]


def test_label_studio_min_with_annotators_and_unopened_tasks(records):
    marked = [{"start": 0, "end": 8, "text": "Ada King", "labels": ["PER"]}]
    rows = [
        *({"id": 1, "body": TEXT, "annotation_id": n, "who": marked} for n in (1, 2)),
        {"id": 1, "body": TEXT, "annotation_id": 3},
        {"id": 2, "body": "Nobody left", "annotation_id": 4},
        {"id": 3, "body": "Nobody read this"},
    ]
    with pytest.warns(FewshotWarning, match="unannotated tasks: 1"):
        assert [found(x) for x in records("a.json", json.dumps(rows))] == [WANT[:1], []]


def test_plain_sentences_are_negatives_and_other_files_of_a_folder_are_named(records, tmp_path):
    (tmp_path / "README.md").write_text("# Examples\n\n- one a line\n")
    (tmp_path / "marked.txt").write_text(SAMPLES["inline.txt"])
    with pytest.warns(FewshotWarning, match="no marks"):
        assert [x.text for x in records("plain.txt", "Nobody left.\n")] == ["Nobody left."]
    with pytest.warns(FewshotWarning) as caught:
        assert [found(x) for x in read_examples(tmp_path, MAKE_DOC)] == [WANT, []]
    assert "README.md" in str(caught[-1].message)


def test_a_read_says_what_it_found(records, caplog):
    with caplog.at_level(logging.INFO, "spacy_fewshot"):
        records("a.txt", SAMPLES["inline.txt"] + "[Bob](PER) stayed\n")
    [message] = caplog.messages
    assert message.endswith("a.txt: 2 examples; mentions: LOC 1, PER 2")


@pytest.mark.filterwarnings("error")
def test_marks_keep_their_exact_characters():
    examples = ["rhost=[10.2.3.4](IP) SKU:[88213](ID) [5](N)kg [can](VERB)not [北京](LOC)市"]
    want = [("10.2.3.4", "IP"), ("88213", "ID"), ("5", "N"), ("can", "VERB"), ("北京", "LOC")]
    seen = []
    [record] = read_examples(examples, lambda text: seen.append(text) or MAKE_DOC(text))
    assert (found(record), seen) == (want, ["cannot"])
    assert ents(read_docs(examples, MAKE_DOC)[0]) == want
    for cut in ("[Norwa](LOC)y", "[20](N)24", "[Cafe](ORG)\u0301"):
        with pytest.raises(FewshotError, match="cuts a word"):
            read_examples([cut], MAKE_DOC)
