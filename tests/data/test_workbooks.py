"""Workbooks and Parquet files give their values exactly, or a refusal with a remedy."""

import io
import pickle
import random
import zipfile
from contextlib import suppress
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlwt

from keras_seq.data.tables import parquet, workbooks
from keras_seq.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KINDS = ["xlsx", "xls", "ods"]


def write(kind, **sheets):
    file = io.BytesIO()
    if kind == "xls":
        book = xlwt.Workbook()
        for name, rows in sheets.items():
            sheet = book.add_sheet(name)
            for i, row in enumerate(rows):
                for j, cell in enumerate(row):
                    style = xlwt.easyxf(num_format_str="yyyy-mm-dd" if type(cell) is date else "0")
                    formula = str(cell).startswith("=")
                    sheet.write(i, j, xlwt.Formula(cell[1:]) if formula else cell, style)
        book.save(file)
    else:
        with pd.ExcelWriter(file, engine={"xlsx": "openpyxl", "ods": "odf"}[kind]) as writer:
            for name, rows in sheets.items():
                frame = pd.DataFrame(rows, dtype=object)
                frame.to_excel(writer, sheet_name=name, header=False, index=False)
    return file.getvalue()


def edit(data, old, new):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as a, zipfile.ZipFile(file, "w", 8) as b:
        assert any(old in a.read(name) for name in a.namelist())
        for name in a.namelist():
            b.writestr(name, a.read(name).replace(old, new))
    return file.getvalue()


def save(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def read(data, sheet=None):
    return workbooks.read_workbook("book", io.BytesIO(data), sheet)


@pytest.mark.parametrize("kind", KINDS)
def test_cells_are_exact_text_under_their_row_numbers(kind):
    rows = [[None] * 3, [None, "NA", "007"], [None, 1.0, 0.1], [None, True, date(2020, 1, 31)]]
    frame = read(write(kind, a=rows))
    assert (list(frame.index), list(frame.columns)) == ([1, 2, 3, 4], [0, 1, 2])
    wanted = [["", "", ""], ["", "NA", "007"], ["", "1", "0.1"], ["", "TRUE", "2020-01-31"]]
    assert frame.to_numpy().tolist() == wanted


def test_times_lose_their_drift_and_keep_real_fractions():
    book = openpyxl.Workbook()
    late, day = datetime(2020, 1, 31, 14, 59, 59, 999000), datetime(2020, 2, 1)
    book.active.append([late, late, late.time(), timedelta(hours=36)])
    book.active.append([day, day + timedelta(seconds=1.5), time(1), timedelta(minutes=5)])
    assert read(save(book)).to_numpy().T.tolist() == [
        ["2020-01-31 15:00:00", "2020-02-01 00:00:00"],
        ["2020-01-31 14:59:59.999", "2020-02-01 00:00:01.500"],
        ["15:00:00", "01:00:00"],
        ["36:00:00", "00:05:00"],
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_choosing_a_sheet(kind):
    data = write(kind, Empty=[], Sales=[["s"]], **{"0": [["named"]]})
    with pytest.warns(UserWarning, match=r"'Sales', not \['0'\].*`sheet`"):
        assert read(data).iat[0, 0] == "s"
    assert [read(data, x).iat[0, 0] for x in ("SALES", 1, "1", "0")] == ["s", "s", "s", "named"]
    assert read(data, 0).empty
    for unknown in ("Costs", 3, -1):
        with pytest.raises(InputError, match=r"no sheet .*'Empty', 'Sales', '0'"):
            read(data, unknown)


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.load_workbook(io.BytesIO(write("xlsx", a=[[1]], b=[[2]])))
    book.active, book["a"].sheet_state = 1, "hidden"
    assert [read(save(book), x).iat[0, 0] for x in (None, "a")] == ["2", "1"]


def test_formulas_give_their_stored_values_or_a_warning():
    xlsx = write("xlsx", a=[[1, "=A1+1"]])
    cell = b"</table:table-row>"
    ods = edit(write("ods", a=[[1]]), cell, b'<table:table-cell table:formula="of:=1"/>' + cell)
    for data in (xlsx, ods, write("xls", a=[[1, "=A1+1"]]), write("xlsx", a=[[1, "#DIV/0!"]])):
        with pytest.warns(UserWarning, match="no stored value"):
            read(data)
    empty = next(x for x in (b"<v />", b"<v/>", b"<v></v>") if x in unpack(xlsx))
    assert read(edit(xlsx, empty, b"<v>7</v>")).iat[0, 1] == "7"
    with pytest.warns(UserWarning, match="no stored value"):
        read(zero := edit(xlsx, empty, b"<v>0</v>"))
    assert read(edit(zero, b'fullCalcOnLoad="1"', b"")).iat[0, 1] == "0"


def unpack(data):
    return zipfile.ZipFile(io.BytesIO(data)).read("xl/worksheets/sheet1.xml")


def test_large_and_sparse_workbooks_are_refused(monkeypatch):
    xlsx, ods = write("xlsx", a=[[1, 2]]), write("ods", a=[[1]])
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    sheet.write(0, 0, 1)
    sheet.write(65535, 255, 1)
    repeated = edit(ods, b"<table:table-row", b'<table:table-row table:number-rows-repeated="9999"')
    for data in (
        edit(xlsx, b'r="B1"', b'r="XFD1048576"'),
        edit(write("xlsx", a=[[1]]), b'r="A1"', b'r="XFD1048576"'),
        edit(
            repeated,
            b"<table:table-cell",
            b'<table:table-cell table:number-columns-repeated="9999"',
        ),
        save(book),
    ):
        with pytest.raises(InputError, match="too far apart"):
            read(data)
    monkeypatch.setattr(workbooks, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacked, is past the limit of 1 MiB"):
        read(edit(xlsx, b"<sheetData>", b"<sheetData>" + b" " * (1 << 20)))


def test_other_files_are_refused():
    cut = [write(kind, a=[[1]])[:700] for kind in KINDS]
    end = b"</manifest:manifest>"
    entry = b"<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"
    with pytest.raises(InputError, match="no password"):
        read(edit(write("ods", a=[[1]]), end, entry + end))
    for data in (b"", b"a,b\n1,2\n", b"<html><table></table></html>", *cut):
        with pytest.raises(InputError, match=r"^book .*(no password|as CSV)"):
            read(data)


def read_parquet(data):
    return parquet.read_parquet("file", io.BytesIO(data))


def test_parquet_keeps_its_types_and_index():
    days = pd.to_datetime(["2020-01-01", "2020-01-03"]).tz_localize("Europe/Paris").rename("day")
    columns = {"x": [1.5, None], "n": [1, 2], "id": ["NA", "b"], "tags": [["a"], []]}
    frame = pd.DataFrame(columns, days).astype({"x": "float32"})
    pd.testing.assert_frame_equal(read_parquet(frame.to_parquet()), frame)


def test_parquet_limits(monkeypatch):
    monkeypatch.setattr(parquet, "MAX_CELLS", 5000)
    monkeypatch.setattr(parquet, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match="5,000 cells"):
        read_parquet(pd.DataFrame({"x": [0] * 5001}).to_parquet())
    for texts in (["a" * (1 << 21)], ["a" * 1000] * 2000, [[{"k": "a" * 1000}]] * 2000):
        with pytest.raises(InputError, match="unpacked, is past the limit of 1 MiB"):
            read_parquet(pd.DataFrame({"x": texts}).to_parquet())


def test_damaged_parquet_is_an_input_error():
    data, draw = pd.DataFrame({"x": [1.0, 2.0], "y": ["a", "b"]}).to_parquet(), random.Random(0)
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        read_parquet(data[:-9])
    for _ in range(200):
        damaged = bytearray(data)
        damaged[draw.randrange(len(data))] = draw.randrange(256)
        with suppress(InputError):
            read_parquet(damaged)


def test_parquet_unpickles_nothing(capsys):
    class Prints:
        def __reduce__(self):
            return print, ("ran",)

    extension = {"name": "arrow.py_extension_type", "metadata": pickle.dumps(Prints(), 0)}
    metadata = {f"ARROW:extension:{key}": value for key, value in extension.items()}
    schema = pa.schema([pa.field("x", pa.int64(), metadata=metadata)])
    pq.write_table(pa.table({"x": [1]}, schema), file := io.BytesIO())
    with suppress(InputError):
        read_parquet(file.getvalue())
    assert not capsys.readouterr().out
