import csv
import datetime
import io
import tracemalloc

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spacy_fewshot.data.formats import read_file, read_items
from spacy_fewshot.data.formats.cells import join_values, split_values
from spacy_fewshot.data.formats.tables import read_table
from spacy_fewshot.errors import FewshotError, FewshotWarning

pytestmark = pytest.mark.filterwarnings("error::spacy_fewshot.errors.FewshotWarning")
CELLS = [["007", "Red, wool\nscarf"], ["8", 'a "hat"']]
CLEAN = 'id,body\n007,"Red, wool\nscarf"\n8,"a ""hat"""\n'


@pytest.fixture
def save(tmp_path):
    def write(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return write


def delimited(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue()


def found(record):
    return [(record.text[start:end], label) for start, end, label in record.marks]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize(
    "above",
    [[], [[], []], [["Stock, May"]], [["Stock", ""], ["", ""]], [["Stock"], ["May"], []]],
)
@pytest.mark.parametrize("start", ["", "\ufeff", "sep={}\r\n"])
def test_tables_as_they_are_saved(save, delimiter, above, start):
    rows = [*above, ["id", "body"], CELLS[0], ["", ""], CELLS[1], []]
    table = read_table(save(start.format(delimiter) + delimited(rows, delimiter)))
    assert (table.columns, table.delimiter) == (["id", "body"], delimiter)
    assert [row.cells for row in table.rows] == CELLS


def test_rows_are_numbered_as_in_a_spreadsheet(save):
    table = read_table(save("Stock\n\n" + CLEAN))
    assert [(row.number, row.line) for row in table.rows] == [(4, 4), (5, 6)]


def test_ragged_rows_and_odd_headers(save):
    with pytest.warns(FewshotWarning, match="more cells than the header.*line 3"):
        table = read_table(save(",text,a,a\n1,x\n2,y,3,4,5\n3,z,,,,,\n"))
    assert table.columns == ["column 1", "text", "a", "a (2)", "column 5"]
    assert ["|".join(row.cells) for row in table.rows] == ["1|x|||", "2|y|3|4|5", "3|z|||"]


@pytest.mark.parametrize(
    "name, content, want",
    [
        ("a.csv", "text\nRed, wool\nBlue, silk\n", ["Red, wool", "Blue, silk"]),
        ("a.csv", 'id, text\n1, "Red, wool"\n', ["Red, wool"]),
        ("a.tsv", 'id\ttext\n1\t"Red" wool\n2\t"Blue\n', ['"Red" wool', '"Blue']),
        ("a.csv", "id,Text \r1," + "x" * 200_000, ["x" * 200_000]),
    ],
    ids=["one column", "spaces", "quotes as text", "huge cell"],
)
def test_texts(save, name, content, want):
    table = read_table(save(content, name))
    assert [row.cells[table.text_index()] for row in table.rows] == want


def test_an_open_quote_is_named_before_any_row_is_read(save):
    with pytest.raises(FewshotError, match="line 302: a quoted cell"):
        read_table(save("id,text\n" + "1,a\n" * 300 + '2,"b\n3,c\n'))


def test_xlsx_numbers_and_dates(tmp_path):
    book = openpyxl.Workbook()
    values = [7, 9.5, 0.1 + 0.2, datetime.date(2024, 3, 1), True, None, "007"]
    for row in (["Stock"], [], list("abcdefg"), values):
        book.active.append(row)
    book.active["A4"].number_format, book.active["B4"].number_format = "000", "0.00"
    book.save(tmp_path / "a.xlsx")
    [row] = read_table(tmp_path / "a.xlsx").rows
    assert (row.number, row.cells) == (4, ["007", "9.50", "0.3", "2024-03-01", "TRUE", "", "007"])
    assert row.values[1] == 9.5


def test_the_sheet_with_the_table_is_read(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported in May"])
    sheet = book.create_sheet("Stock")
    for row in (["id", "text"], [1, "Red hat"]):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    with pytest.warns(FewshotWarning, match="only the sheet 'Stock'"):
        assert [row.cells for row in read_table(tmp_path / "a.xlsx").rows] == [["1", "Red hat"]]


def test_rows_stream(save):
    path = save("id,text\n" + f"1,{'word ' * 200}\n" * 4000)
    tracemalloc.start()
    count = sum(1 for _ in read_table(path).rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 4000 and peak < path.stat().st_size / 5


@settings(max_examples=150)
@given(st.lists(st.text('a;" ', min_size=1).map(lambda x: " ".join(x.split())).filter(bool)))
def test_values_survive_a_cell(values):
    assert split_values(join_values(values)) == list(dict.fromkeys(values))


@pytest.mark.parametrize(
    "text, entities, want",
    [
        ("Red wool, tired", {"colour": ["red"], "size": []}, [("Red", "colour")]),
        ("New\n York", {"city": "New York", "zip": None}, [("New\n York", "city")]),
        ("Ni\u0302mes", {"city": ["Nîmes"]}, [("Ni\u0302mes", "city")]),
        ("2.5 m, 5 kg", {"weight": [5]}, [("5", "weight")]),
        ("New York, York", {"a": ["York"], "b": ["New York"]}, [("New York", "b"), ("York", "a")]),
        ("Red hat", [{"text": "Red", "label": "colour"}], [("Red", "colour")]),
        ("Red or Red", {"colour": ["Red", "Red"]}, [("Red", "colour")] * 2),
    ],
)
def test_examples_by_value(text, entities, want):
    [record] = read_items([(0, {"text": text, "entities": entities})])
    assert (found(record), record.alternatives) == (want, ())


def test_a_value_that_occurs_twice_may_be_in_either_place():
    [record] = read_items([(0, {"text": "Red hat, Red box, red", "entities": {"C": ["Red"]}})])
    assert (record.marks, record.unknown) == ((), ((18, 21),))
    assert record.alternatives == (((0, 3, "C"), (9, 12, "C")),)
    assert read_items([(0, record.to_json())]) == [record]


PRODUCTS = """id,title,price,kind,colour,material,file,line
1,Red wool scarf no. 1,9.99,Clothing,Red,wool,a.txt,1
2,Navy and white mug no. 2,4.50,Kitchen,white; Navy,,a.txt,2
3,Gift card,10,Other,,,a.txt,3
4,'=Pink= hat,3,Clothing,'=Pink=,,a.txt,4
"""


def test_which_columns_are_labels(save):
    assert [(record.text[:4], found(record)) for record in read_file(save(PRODUCTS))] == [
        ("Red ", [("Red", "colour"), ("wool", "material")]),
        ("Navy", [("Navy", "colour"), ("white", "colour")]),
        ("Gift", []),
        ("=Pin", [("=Pink=", "colour")]),
    ]
    first = read_file(save(PRODUCTS), ["MATERIAL"], "title")[0]
    assert found(first) == [("wool", "MATERIAL")]


def test_a_tagged_column_wins_over_the_inputs_own(save):
    [record] = read_file(save("text,colour,colour (2)\nRed and blue,Red,blue\n"))
    assert found(record) == [("blue", "colour")]


def test_semicolons_in_a_value(save):
    clause = "This agreement is governed by Ohio law; its courts decide"
    rows = [["text", "x"], [f"9. {clause}.", clause], ["By A; B Ltd", join_values(["A; B Ltd"])]]
    records = read_file(save(delimited([*rows, ["By A; B", "A; B"]])))
    assert [[text for text, _ in found(x)] for x in records] == [[clause], ["A; B Ltd"], ["A", "B"]]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.csv", PRODUCTS.replace("white;", "whit;"), "row 3: the colour value 'whit'"),
        ("a.csv", "text,colour\nRed hat,Rde\n", "colour value 'Rde' in row 2"),
        ("a.jsonl", '{"text": "Red hat", "entities": {"c": ["Blue"]}}', "line 1: .*'Blue'"),
    ],
)
def test_a_value_that_is_not_in_its_text_is_named(save, name, content, message):
    with pytest.raises(FewshotError, match=message):
        read_file(save(content, name))
