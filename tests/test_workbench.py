"""The commands `tag`, `build` and `convert`."""

# ruff: noqa: F401, F811
import gzip
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
import spacy
from commands import cli, ruler, tag
from conftest import EXAMPLES, ROOT, TEXTS, build, ents
from spacy.tokens import Doc, DocBin, Span

from spacy_fewshot.pipeline import unlabelled
from spacy_fewshot.pipeline.sources import read_docs
from spacy_fewshot.workbench import rendering, tagging

EXAMPLES_FILE, TEXTS_FILE = ROOT / "assets/examples.txt", ROOT / "assets/texts.txt"


def rows(out):
    return [json.loads(line) for line in out.splitlines()]


def test_tag_keeps_other_fields_and_names_file_and_line(tag):
    given = {"id": 7, "text": "Red", "meta": {"file": "mine"}}
    assert rows(tag(stdin=b"\n" + json.dumps(given).encode())) == [
        {
            **given,
            "meta": {"file": "mine", "file (2)": "stdin", "line": 2},
            "spans": [{"start": 0, "end": 3, "label": "colour", "text": "Red"}],
        }
    ]


@pytest.mark.parametrize("name", ["out.jsonl", "out.jsonl.gz", "out.spacy", "out.txt"])
def test_what_tag_writes_loads_as_examples(tag, ruler, name):
    tag(TEXTS_FILE, "-o", name)
    docs = read_docs(name, ruler.make_doc)
    assert [ents(doc) for doc in docs] == [ents(ruler(text)) for text in TEXTS]
    assert name != "out.jsonl.gz" or gzip.decompress(Path(name).read_bytes())


def test_a_folders_text_files_are_read_and_the_rest_is_named(tag, cli):
    Path("in/sub").mkdir(parents=True)
    texts = {"a.log": b'{"level": 1}', "README": b"b\r\n\r\nc", "sub/d.1.gz": gzip.compress(b"d")}
    others = {"e.png": b"\x89PNG", "f.pdf": b"%PDF-1.4", ".g.txt": b"g", "h": b"\0"}
    for name, data in (texts | others).items():
        Path("in", name).write_bytes(data)
    found = rows(tag("in"))
    assert [(x["text"], Path(x["meta"]["file"]).name, x["meta"]["line"]) for x in found] == [
        ("b", "README", 1),
        ("c", "README", 3),
        ('{"level": 1}', "a.log", 1),
        ("d", "d.1.gz", 1),
    ]
    assert all(f"{name} (" in cli.stderr for name in others)


@pytest.mark.parametrize(
    "args, message",
    [
        ("a.txt -o out.parquet", ".parquet files are not written"),
        ("a.txt -o out.csv -f jsonl", "not be what its name says"),
        ("a.txt -o out.jsonl.gz -f masked", "not be what its name says"),
        ("a.txt -o out.xlsx.gz", "compressed already"),
        ("a.txt -f xml", "no format 'xml'"),
        ("a.txt --best", "for tables"),
        ("a.txt -o .", "is a folder"),
        ("absent.txt", "absent.txt does not exist"),
        ("a.pdf", "not plain UTF-8 text"),
        ("a.txt.gz", "a.txt.gz cannot be read"),
        ("a.xlsx", "a.xlsx cannot be read"),
        ("a.csv", "--text-column"),
        ("a.jsonl -o old.jsonl", "a.jsonl, line 1"),
    ],
)
def test_a_file_is_what_its_name_says_or_is_refused(tag, args, message):
    names = ["a.csv", "a.jsonl", "a.pdf", "a.txt", "a.txt.gz", "a.xlsx", "old.jsonl"]
    for name in names:
        Path(name).write_text("a,b\n1,2\n")
    assert message in tag(*args.split(), fails=True)
    assert sorted(os.listdir()) == names and Path("old.jsonl").read_text() == "a,b\n1,2\n"


@pytest.mark.slow
def test_workers_stop_at_a_bad_row(tag):
    lines = b'{"text": "%s"}\n' % (b"Red wool " * 20) * 2000
    assert "stdin, line 2001" in tag("--processes", 2, stdin=lines + b"{}", fails=True)
    assert not multiprocessing.active_children()


def test_whole_files_are_whole_or_refused(tag, monkeypatch):
    Path("a.txt").write_bytes(b"one\r\n\r\nRed")
    assert rows(tag("a.txt", "--whole-files"))[0]["text"] == "one\r\n\r\nRed"
    monkeypatch.setattr("spacy_fewshot.data.texts.MAX_TEXT_CHARACTERS", 9)
    assert "a.txt has over 9" in tag("a.txt", "--whole-files", fails=True)


def test_label_studio_offsets_are_code_points(tag):
    first, _ = json.loads(tag("-f", "label-studio", stdin="😀 Red\nb".encode()))
    value = first["predictions"][0]["result"][0]["value"]
    assert value == {"start": 2, "end": 5, "text": "Red", "labels": ["colour"]}
    assert json.loads(tag("-f", "label-studio")) == []


def test_masked(tag):
    assert tag("-f", "masked", stdin=b"A Red wool hat") == "A [colour] [material] hat\n"


def test_every_format_has_the_exact_characters(tag):
    original = Span.get_extension("fewshot_chars")[2]
    Span.set_extension("fewshot_chars", getter=lambda x: (x.start_char + 3, x.end_char), force=True)
    try:
        for name, expected in [
            ("jsonl", '"start": 3, "end": 9, "label": "DRUG", "text": "formin"'),
            ("label-studio", '"start": 3, "end": 9, "text": "formin"'),
            ("inline", "met[formin](DRUG)"),
            ("masked", "met[DRUG]"),
            ("highlight", "met\x1b[1;7mformin"),
            ("csv", ",formin,"),
        ]:
            assert expected in tag("-f", name, stdin=b"metformin")
    finally:
        Span.set_extension("fewshot_chars", getter=original, force=True)


def test_highlight_disarms_controls_and_keeps_joiners_and_marks(tag, ruler):
    kept = "می\u200cخواهم 👩\u200d🔬 e\u0301 \u200f\u00a0"
    out = tag("-f", "highlight", stdin=f"\x1b[2J\x9b\u202e שלום {kept}".encode())
    assert out == f" [2J   \x1b[1;7mשלום\x1b[0m \x1b[2m\u2068WORD\u2069\x1b[0m {kept}\n"
    doc = Doc(ruler.vocab, words=["e", "\u0301"], spaces=[False] * 2, ents=["B-A", "O"])
    assert "e\u0301\x1b[0m" in rendering.to_highlighted(doc)


@pytest.mark.slow
def test_tag_threshold(cli):
    build().to_disk("m")
    low, high = (rows(cli("tag", "m", TEXTS_FILE, "--threshold", x)) for x in (0.01, 1))
    assert sum(len(row["spans"]) for row in low) > sum(len(row["spans"]) for row in high)
    assert all(0.01 <= span["score"] <= 1 for row in low for span in row["spans"])


@pytest.mark.slow
def test_build_then_teach_more(cli):
    Path("cities.txt").write_text("Leeds\nOslo\nLima\n")
    cli("build", EXAMPLES_FILE, "-o", "m", "--tune-steps", 0)
    cli("build", "--base", "m", "--terms", "CITY=cities.txt", "-o", "m", "--no-keep-examples")
    found = ents(spacy.load("m")("In Oslo she had nausea on metformin."))
    assert {("Oslo", "CITY"), ("metformin", "DRUG")} <= set(found)
    assert "ibuprofen" not in Path("m/prompt_protonet/examples.json").read_text()


@pytest.mark.slow
def test_build_takes_unlabelled_text_from_a_table(cli, monkeypatch):
    given = []
    monkeypatch.setattr(unlabelled, "sample", lambda texts, *_: given.extend(texts) or ())
    Path("in.csv").write_text("id,title\n1,Wibblewob took a pill.\n")
    Path("ex.jsonl").write_text('{"text": "Red hat", "entities": {"colour": ["Red"]}}')
    command = "build ex.jsonl -o m --tune-steps 0 --unlabelled in.csv --text-column title"
    cli(*command.split())
    assert given == ["Wibblewob took a pill."]


@pytest.mark.parametrize("command", ["build ex.txt -o m", "tag ex.txt", "evaluate ex.txt"])
def test_lang_chooses_the_blank_pipeline(cli, monkeypatch, command):
    Path("ex.txt").write_text(EXAMPLES[0])
    monkeypatch.setattr(spacy, "load", sys.exit)
    assert cli(*command.split(), "--lang", "de", fails=True) == "blank:de"


@pytest.mark.slow
def test_mistakes_give_one_message(cli):
    Path("mine.txt").write_text("Hello")
    for args, message in [
        (["build", EXAMPLES_FILE, "-o", "."], "no saved pipeline"),
        (["build", EXAMPLES_FILE, "-o", "m", "--lang", "qq"], "blank:qq cannot be made"),
        (["build", "-o", "m", "--base", "blank:xx", "--lang", "de"], "Leave one out"),
        (["tag", "no_such_pipeline"], "neither a saved pipeline"),
        (["evaluate", "blank:xx"], "Run build first"),
        (["evaluate", "blank:xx", "--report", "scores.csv"], "Name an .html file"),
        (["convert", EXAMPLES_FILE, "out.csv"], ".csv files are not written"),
        (["convert", EXAMPLES_FILE, ".", "--episodes"], "other files"),
        (["convert", EXAMPLES_FILE, "e", "--episodes"], "Lower the ways"),
    ]:
        assert message in cli(*args, fails=True)


def test_convert_to_json_needs_no_tokenizer(cli, monkeypatch):
    monkeypatch.delattr(spacy, "load")
    lines = rows(cli("convert", EXAMPLES_FILE))
    assert lines[0]["spans"][0] == {"start": 5, "end": 14, "label": "DRUG"}
    cli("convert", EXAMPLES_FILE, "a.json.gz")
    assert json.loads(gzip.decompress(Path("a.json.gz").read_bytes())) == lines


def test_convert_to_docbins(cli, ruler):
    cli("convert", EXAMPLES_FILE, "a.spacy", "--lang", "xx")
    assert cli("convert", "a.spacy") == cli("convert", EXAMPLES_FILE)
    cli("convert", EXAMPLES_FILE, "e", "--episodes", "--ways", 2, "--count", 3, "--lang", "xx")
    docs = DocBin().from_disk("e/00000.spacy").get_docs(ruler.vocab)
    assert [len(doc.spans["support_mentions"]) for doc in docs] == [2, 2, 2]


def test_any_console_gets_utf8_and_the_log_without_loading_spacy():
    script = """
import logging, sys
from spacy_fewshot import cli

@cli.app.command()
def say():
    print("\\u65e5", "spacy" in sys.modules)
    logging.getLogger("spacy_fewshot.readers").info("\\u672c")

cli.main()
"""
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run([sys.executable, "-c", script, "say"], capture_output=True, env=env)
    assert (done.stdout.decode().strip(), done.stderr.decode().strip()) == ("日 False", "本")
