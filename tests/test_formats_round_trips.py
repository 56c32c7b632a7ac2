"""Generated examples, written in each layout that we read, come back with the same mentions."""

import csv
import io
import json
from itertools import count

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_fewshot.data.formats import inline, read_file
from spacy_fewshot.data.formats.cells import join_values
from spacy_fewshot.data.records import from_words

LABELS = ["DRUG", "creative-work", "Ort_2"]
# Each word ends in its own number, so that a value has one place.
STEMS = st.text("aOBIé北😀#[]()\\{}\"',;_|-", max_size=3)


@st.composite
def examples(draw):
    numbers, records = count(10), []
    for size in draw(st.lists(st.integers(1, 4), min_size=1, max_size=3)):
        words, mentions = [], []
        for i in range(size + 1):
            label = (
                draw(st.sampled_from(LABELS + [None] * bool(records or i))) if i < size else None
            )
            run = [f"{draw(STEMS)}w{next(numbers)}" for _ in range(draw(st.integers(1, 3)))]
            mentions += [(len(words), len(words) + len(run), label)] * bool(label)
            words += run
        records.append(from_words(words, mentions))
    return records


def tags(record, scheme="BII B"):
    """`scheme` has the prefixes of a first, middle and last word, and of one that stands alone."""
    result = ["O"] * len(record.sentence)
    for start, end, label in record.sentence.mentions:
        several = scheme[0] + scheme[1] * (end - start - 2) + scheme[2]
        result[start:end] = [f"{x}-{label}" for x in (several if end - start > 1 else scheme[4])]
    return result


def spans(record, start="start", end="end"):
    return [{start: s, end: e, "label": label} for s, e, label in record.marks]


def regions(record, key="labels", path=lambda label: label):
    return [
        {"start": s, "end": e, "text": record.text[s:e], key: [path(x)]} for s, e, x in record.marks
    ]


def studio(record, values):
    result = [{"to_name": "body", "value": value} for value in values]
    return {
        "data": {"url": "http://a.b/c", "body": record.text},
        "annotations": [{"result": result}],
    }


def values(record):
    return {x: [record.text[s:e] for s, e, label in record.marks if label == x] for x in LABELS}


def jsonl(row):
    return lambda records: "".join(json.dumps(row(record)) + "\n" for record in records)


def array(row):
    return lambda records: json.dumps(list(map(row, records)), indent=1, ensure_ascii=False)


def conll(line, scheme="BII B", comment="", end="\n"):
    def sentence(record):
        pairs = enumerate(zip(record.sentence.words, tags(record, scheme), strict=True), 1)
        return comment + "".join(line.format(n=n, word=w, tag=t) + end for n, (w, t) in pairs)

    return lambda records: "\n".join(map(sentence, records))


def delimited(rows, delimiter=","):
    def write(records):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerows(rows(records))
        return file.getvalue()

    return write


def table(records):
    rows = ([i, x.text, *map(join_values, values(x).values())] for i, x in enumerate(records))
    return [["id", "text", *LABELS], *rows]


def studio_table(records):
    rows = (
        [i, i, json.dumps(regions(x)) if x.marks else "", x.text] for i, x in enumerate(records, 1)
    )
    return [["annotation_id", "id", "label", "text"], *rows]


def workbook(records):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in table(records):
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def pairs(record):
    return record.text, {"entities": list(map(tuple, record.marks))}


def episode(records):
    part = {"word": [x.sentence.words for x in records], "label": list(map(tags, records))}
    return json.dumps({"support": part, "query": {"word": [], "label": []}})


WRITERS = {
    "inline.txt": lambda records: "\n".join(map(inline.write, records)),
    "ours.jsonl": jsonl(lambda x: x.to_json()),
    "prodigy.jsonl": jsonl(lambda x: x.to_json() | {"answer": "accept", "_session_id": "a"}),
    "doccano.jsonl": jsonl(lambda x: {"text": x.text, "label": x.marks}),
    "doccano_relations.jsonl": jsonl(
        lambda x: {"text": x.text, "entities": spans(x, "start_offset", "end_offset")}
    ),
    "chars.jsonl": jsonl(lambda x: {"text": x.text, "ents": spans(x, "start_char", "end_char")}),
    "doc.json": array(lambda x: {"text": x.text, "ents": spans(x), "tokens": [{"id": 0}]}),
    "doc_spans.json": array(lambda x: {"text": x.text, "spans": {"sc": spans(x)}}),
    "offsets.json": array(pairs),
    "train_data.txt": lambda records: f"TRAIN_DATA = {list(map(pairs, records))}",
    "studio.json": array(lambda x: studio(x, regions(x))),
    "taxonomy.json": array(lambda x: studio(x, regions(x, "taxonomy", lambda y: ["Top", y]))),
    "studio_min.json": array(lambda x: {"body": x.text, "who": regions(x), "annotation_id": 1}),
    "studio.csv": delimited(studio_table),
    "words.jsonl": jsonl(lambda x: {"words": x.sentence.words, "ents": x.sentence.mentions}),
    "tokens.jsonl": jsonl(lambda x: {"tokens": x.sentence.words, "ner_tags": tags(x)}),
    "biluo.jsonl": jsonl(lambda x: {"words": x.sentence.words, "ner": tags(x, "BIL U")}),
    "gliner.json": array(
        lambda x: {
            "tokenized_text": x.sentence.words,
            "ner": [[start, end - 1, label] for start, end, label in x.sentence.mentions],
        }
    ),
    "episode.jsonl": episode,
    "bio.conll": conll("{word} {tag}"),
    "chunks.conll": conll("{word} NN I-NP {tag}"),
    "bmes.conll": conll("{tag}\t{word}", "BME S"),
    "levels.conll": conll("{n}\t{word}\t{tag}\tO", comment="#\tsource\t[2009]\n"),
    "misc.conllu": conll("{n}\t{word}" + "\t_" * 7 + "\tname={tag}", comment="# text = O\n"),
    "piped.iob": conll("{word}|NN|{tag}", end=" "),
    "values.jsonl": jsonl(lambda x: {"text": x.text, "entities": values(x)}),
    "values.csv": delimited(table, ";"),
    "values.tsv": delimited(table, "\t"),
    "values.xlsx": workbook,
}


def contents(records):
    return [(record.text, record.marks) for record in records]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@settings(max_examples=30)
@given(examples())
def test_each_layout_gives_back_text_and_mentions(tmp_path_factory, records):
    folder = tmp_path_factory.mktemp("layouts")
    for name, write in WRITERS.items():
        content = write(records)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        assert contents(read_file(folder / name)) == contents(records), name
    text = records[0].text
    notes = (f"T{s}\t{label} {s} {e}\t{text[s:e]}\n" for s, e, label in records[0].marks)
    (folder / "brat.ann").write_text("".join(notes), encoding="utf-8")
    (folder / "brat.txt").write_text(text, encoding="utf-8")
    assert contents(read_file(folder / "brat.ann")) == contents(records[:1])
