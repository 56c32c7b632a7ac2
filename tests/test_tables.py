"""Tables in and out of `tag`."""

# ruff: noqa: F401, F811
import csv
import datetime
import io
import json
from pathlib import Path

import openpyxl
import pytest
from commands import cli, ruler, tag
from hypothesis import given
from hypothesis import strategies as st

from spacy_fewshot.data.formats.cells import unguarded
from spacy_fewshot.workbench import spreadsheets, tagging
from spacy_fewshot.workbench.tables import tag_table
from spacy_fewshot.workbench.tagged import Entity

ADDED = ["DRUG", "WORD", "colour", "material", "file", "line"]
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "#N/A"]


def write_csv(path, rows, **options):
    with open(path, "w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file, **options).writerows(rows)


def read(path, **options):
    if path.endswith(".xlsx"):
        rows = openpyxl.load_workbook(path).active.values
        return [["" if cell is None else cell for cell in row] for row in rows]
    with open(path, newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file, delimiter="\t" if "tsv" in path else ",", **options))


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx"])
def test_rows_and_cells_stay_as_they_are(tag, name):
    rows = [
        ["id", "title"],
        ["007", 'Red "wool",\nblue Red'],
        ["", ""],
        ["-1.50", ""],
        ["1E5", "é"],
    ]
    write_csv("in.csv", rows)
    tag("in.csv", "--text-column", "title", "-o", name)
    out = read(name)
    assert [row[:2] for row in out] == rows and out[0][2:] == ADDED
    assert out[1][2:7] == ["", "", "Red; blue", "wool", "in.csv"]
    assert [str(row[-1]) for row in out[1:]] == ["2", "", "5", "6"]


def test_titles_semicolons_and_repeated_headings_stay(tag):
    text = "Stock list;;\r\n;;\r\nn;n;text\r\n1,5;2;Red\r\n"
    Path("in.csv").write_bytes(text.encode())
    tag("in.csv", "-o", "out.csv")
    lines = Path("out.csv").read_text(encoding="utf-8-sig").splitlines()
    assert lines[0].startswith("Stock list;") and lines[2].startswith("n;n;text;DRUG")
    assert lines[3] == "1,5;2;Red;;;Red;;in.csv;4"


def test_an_xlsx_keeps_its_numbers_and_dates(tag):
    book, row = openpyxl.Workbook(), ["007", 2.5, datetime.datetime(2020, 3, 4), True, "Red"]
    for cells in (["id", "price", "day", "sold", "text"], row):
        book.active.append(cells)
    book.save("in.xlsx")
    tag("in.xlsx", "-o", "out.xlsx")
    assert read("out.xlsx")[1][:5] == row
    assert json.loads(tag("in.xlsx"))["day"] == "2020-03-04"


def test_no_text_becomes_a_formula(tag):
    write_csv("in.csv", [["text", "=head"], *(["a\x0bb", cell] for cell in FORMULAS)])
    tag("in.csv", "-o", "out.xlsx")
    cells = [row[1] for row in openpyxl.load_workbook("out.xlsx").active]
    assert [(x.value, x.data_type) for x in cells] == [(x, "s") for x in ["=head", *FORMULAS]]
    tag("in.csv", "-o", "out.csv")
    assert [row[1] for row in read("out.csv")[:-1]] == [f"'{x}" for x in ["=head", *FORMULAS[:-1]]]


@given(st.lists(st.text('=+-@\t\r\n ,"1.e%aé'), min_size=2, max_size=4))
def test_delimited_cells_come_back(cells):
    file = io.BytesIO()
    spreadsheets.write_delimited(file, [cells], ",")
    [row] = csv.reader(io.StringIO(file.getvalue().decode(), newline=""))
    assert list(map(unguarded, row)) == cells
    assert not any(cell.lstrip().startswith(("=", "@")) for cell in row)


def test_colliding_names_lose_nothing(tag):
    header = ["colour", "colour (2)", "file", "text", "spans", "meta", "title"]
    write_csv("in.csv", [header, [*"abcdef", "Red"]])
    tag("in.csv", "--text-column", "title", "-o", "out.csv")
    row = dict(zip(*read("out.csv"), strict=True))
    assert [row[name] for name in header] == [*"abcdef", "Red"]
    assert (row["colour (3)"], row["file (2)"]) == ("Red", "in.csv")
    row = json.loads(tag("in.csv", "--text-column", "title"))
    assert [row[f"{name} (2)"] for name in ("text", "spans", "meta")] == [*"def"]


def test_values_are_distinct_and_best_first(ruler, monkeypatch):
    scores = {"Red": 0.6, "blue": 0.9}
    found = lambda doc, _: [Entity(0, 0, x.label_, x.text, scores[x.text]) for x in doc.ents]  # noqa: E731
    monkeypatch.setattr("spacy_fewshot.workbench.tables.entities", found)
    assert tag_table(ruler, ["Red blue Red"])[0]["colour"] == "blue; Red"
    assert tag_table(ruler, ["Red blue Red"], best=True)[0]["colour"] == "blue"


def test_a_folder_gives_one_row_per_file(tag, ruler):
    Path("docs").mkdir()
    Path("docs/a.txt").write_text("Red\n\nwool\n")
    Path("docs/empty.txt").touch()
    Path("docs/long").write_text("x " * 20_000 + "blue")
    tag("docs", "-o", "out.xlsx")
    with pytest.warns(match="left empty"):
        rows = tag_table(ruler, "docs")
    assert read("out.xlsx") == [list(rows[0]), *(list(row.values()) for row in rows)]
    assert [(Path(x["file"]).name, x["colour"], x["text"]) for x in rows] == [
        ("a.txt", "Red", "Red\n\nwool\n"),
        ("empty.txt", "", ""),
        ("long", "blue", ""),
    ]


def test_a_cell_too_long_for_excel_is_refused_and_not_cut(tag):
    write_csv("in.csv", [["text"], ["x " * 20_000]])
    assert "in.csv, line 2 does not fit" in tag("in.csv", "-o", "out.xlsx", fails=True)
    assert not Path("out.xlsx").exists()


def test_jsonl_rows_bring_all_their_fields(tag):
    out = tag("-f", "csv", stdin=b'{"text": "Red"}\n{"text": "a", "more": {"b": [1]}}\n')
    assert [row["more"] for row in csv.DictReader(io.StringIO(out))] == ["", '{"b": [1]}']


def test_rows_from_python_may_lack_a_text(ruler):
    given = [{"id": 7, "title": "Red"}, {"id": 8, "title": float("nan")}, {"id": 9, "title": None}]
    rows = tag_table(ruler, given, text_column="title")
    assert [(row["id"], row["colour"]) for row in rows] == [(7, "Red"), (8, ""), (9, "")]
    assert list(rows[0]) == ["id", "title", *ADDED[:-2]]


@pytest.mark.parametrize("processes", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_the_vocabulary_does_not_grow_with_the_rows(tag, ruler, monkeypatch, processes):
    monkeypatch.setattr(tagging, "BATCH_CHARACTERS", 400)
    write_csv("in.csv", [["text"], *([f"blue sku{i}x{processes}"] for i in range(300))])
    before = len(ruler.vocab.strings)
    tag("in.csv", "-o", "out.csv", "--processes", processes)
    assert len(ruler.vocab.strings) < before + 200
    assert [row[3::3] for row in read("out.csv")[1:]] == [["blue", str(i + 2)] for i in range(300)]
