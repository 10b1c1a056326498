import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cropload import InputError
from cropload.io.csv_writer import csv_writer, write_csv
from cropload.io.tables import read_table

KG = {"kg": 1, "g": 0.001, "lb": 0.45359237}


def weights(source):
    table = read_table(source, ["plant", "weight"], {"weight": [f"weight_{unit}" for unit in KG]})
    return table.text("plant"), table.numbers("weight", KG).tolist()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("plant,weight_kg\nCôte 1,4.5\n02,1234.5\n", "utf-8"),
        ("Vine;Weight (kg)\r\nCôte 1;4,5\r\n;\r\n02;1.234,5\r\nTotal;1239\r\n", "cp1252"),
        ("Harvest, 2026\n\nTREE\tweight g\nCôte 1\t4500\n02\t1 234 500\n", "utf-16"),
        ('sep=,\rplant, weight,\r Côte 1 , 4.5 kg,\r02,"1,234.5kg",late\r', "utf-8-sig"),
        ("plant,weight_kg\nCôte 1,4.5\nplant,weight_kg\n02,1.2345e3", "utf-8"),
    ],
)
def test_saved_forms_read_alike(tmp_path, text, encoding):
    (tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert weights(tmp_path / "t.csv") == (["Côte 1", "02"], [4.5, 1234.5])


def test_spreadsheet_and_dataframe(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [["Samples"], [], ["Vine", "Weight kg"], [1, 1.234], ["02", 5]]:
        sheet.append(row)
    book.save(tmp_path / "t.XLSX")
    frame = pd.DataFrame({"vine": [1.0, "02"], "weight_kg": [1.234, 5]}).set_index("vine")
    assert weights(tmp_path / "t.XLSX") == weights(frame) == (["1", "02"], [1.234, 5])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("plant;mass\n1;2\n", r"no column weight.*'plant', 'mass'"),
        ("plant,weight\n1,2\n", "line 2.*no known unit"),
        ("plant,weight_kg\n1,2\n2,about 3\n", "line 3.*not a number"),
        ("plant,weight_kg\n1,inf\n", "not a number"),
        ("plant;weight_kg\n1;1.234\n", "two readings"),
        ('plant,weight_kg\n1,"1,234"\n', "two readings"),
        ("plant,weight_kg\n1,4,5\n", "more cells than the header"),
        ("plant,weight_kg,weight_kg\n1,4,5\n", "two columns"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        weights(tmp_path / "t.csv")


def test_broken_spreadsheet(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(b"PK\3\4 cut short")
    with pytest.raises(InputError, match="cannot be read"):
        weights(tmp_path / "t.xlsx")


@given(st.lists(st.text("=+-@' \t\n\",;%aé叫Я✅", max_size=6), max_size=5))
def test_written_names_are_inert_and_come_back(tmp_path_factory, stems):
    path, names = tmp_path_factory.mktemp("csv") / "t.csv", [f"{stem}.jpg" for stem in stems]
    write_csv(path, {"image": names, "n": np.arange(len(names))})
    assert read_table(path, ["image"]).text("image") == names
    assert not any(cell[0] in "=+-@ \t\n" for cell in pd.read_csv(path)["image"])


def test_batches_scalars_and_gaps(tmp_path):
    with csv_writer(tmp_path / "t.csv", ["image", "x", "n"], {"x": 1}) as table:
        table.write({"image": "5%.jpg", "x": np.float32([-1.26, np.nan]), "n": np.array([1, 2])})
        table.write({"image": "none.jpg", "x": np.empty(0)})
        table.write({"image": "=b", "n": None})
    assert (tmp_path / "t.csv").read_text() == "image,x,n\n5%.jpg,-1.3,1\n5%.jpg,,2\n'=b,,\n"
