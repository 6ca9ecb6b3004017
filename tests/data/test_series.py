import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from keras_seq.data.series import SeriesReading, fit_grid, format_times, read_records
from keras_seq.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

NAN = float("nan")
DAYS = ["2020-01-13", "2020-01-14", "2020-01-15"]
ROWS = "2020-01-13,1.5\n2020-01-14,2\n2020-01-15,-3.25\n"
TABLE = "date,y\n" + ROWS
EUROPEAN = TABLE.replace(",", ";").replace(".", ",")


def read(data, hints=None, repeats=False, **options):
    data = io.StringIO(data) if isinstance(data, str) else data
    return read_records(data, SeriesReading(**options), hints=hints, repeats=repeats)


def values(records):
    return records.numbers(records.columns[-1]).tolist()


def column(*cells):
    return "y\n" + "".join(f'"{cell}"\n' for cell in cells)


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n\r\n"),
        EUROPEAN,
        "sep=;\n" + EUROPEAN,
        "Sales, by day\nIn euros, net\n\n" + EUROPEAN,
        EUROPEAN.replace(";", "\t"),
        EUROPEAN.replace(";", "  "),
        TABLE.replace(",", " "),
        TABLE.replace(",", " | "),
        "Sales,\nStation,123\nSource:,Acme\n,\n" + TABLE,
        "# made by: hand\n" + TABLE + "# the end\n",
        "# date y\n" + ROWS.replace(",", " "),
        "```csv\n" + TABLE + "```\n",
        "".join(f",{line},,\n" for line in TABLE.split()),
        "date,y\n" + ROWS.replace("\n", ",\n"),
        ",y\n" + ROWS,
        "date,y\n2020-01-15,-3.25\n2020-01-13,1.5\ndate,y\n2020-01-14,2\n",
        '"date","y"\n"1",2020-01-13,1.5\n"2",2020-01-14,2\n"3",2020-01-15,-3.25\n',
        "date,note,y\n" + ROWS.replace(",", ",a;b,"),
        "".join(json.dumps({"date": x[:10], "y": float(x[11:])}) + "\n" for x in ROWS.split()),
        json.dumps({"date": DAYS, "y": [1.5, 2, -3.25]}),
    ],
)
def test_layouts_give_the_same_rows(text):
    records = read(text)
    assert (format_times(records.times), records.columns[-1]) == (DAYS, "y")
    assert values(records) == [1.5, 2, -3.25]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("date,y\n,°C\n" + ROWS, "line 2.*units"),
        ("day,y\n(UTC),(kg)\n" + ROWS, "line 2.*units"),
        ("date,y\n,-\n" + ROWS, "line 2.*units"),
        (TABLE + "Total,0.25\n", "line 5.*footer"),
        (TABLE + "\nFigures are provisional\n", "line 6.*footer"),
    ],
)
def test_units_and_footers_are_left_out_with_a_warning(text, warning):
    with pytest.warns(UserWarning, match=warning):
        records = read(text)
    assert (records.columns, values(records)) == (["y"], [1.5, 2, -3.25])


@pytest.mark.parametrize(
    ("text", "columns", "expected"),
    [
        ("1\n2\n3\n", ["0"], [1, 2, 3]),
        ("7", ["0"], [7]),
        ("NA\n2\n3\n", ["0"], [NAN, 2, 3]),
        ("[1, null, 3]", ["0"], [1, NAN, 3]),
        ('y\n1\n2\n""\n\n', ["y"], [1, 2, NAN]),
        ("Daily sales\ny\n1\n2\n", ["y"], [1, 2]),
        ("y\n1,5\n2,25\n3,5\n", ["y"], [1.5, 2.25, 3.5]),
        ("1,5\n2,05\n7,5\n", ["0"], [1.5, 2.05, 7.5]),
        ("y\n1 234\n2 345\n", ["y"], [1234, 2345]),
        ("t y\n1 234\n2 345\n", ["y"], [234, 345]),
        ("  1.0e0  5\n  2.5e0  6\n", ["0", "1"], [5, 6]),
        ("1.5,2.5\n3.5,4.5\n", ["0", "1"], [2.5, 4.5]),
        ("2018,5\n2019,9\n2020,7\n", ["1"], [5, 9, 7]),
        ("0,1\n1.5,2.5\n3.5,4.5\n", ["0", "1"], [2.5, 4.5]),
        ("date,y\n2020-01-13,\n2020-01-14,NA\n", ["y"], [NAN, NAN]),
        ("2020-01-13,NA\n2020-01-14,2\n2020-01-15,3\n", ["1"], [NAN, 2, 3]),
        ("date time y\n2020-01-13 10:00 1\n2020-01-13 11:00 2\n", ["y"], [1, 2]),
        ("date y\n2020-01-13 10:00 1\n2020-01-13 11:00 2\n", ["y"], [1, 2]),
        (",0\n2020-01-13,1\n2020-01-14,2\n", ["0"], [1, 2]),
        ("stamp,101,102\n2020-01-13,1,2\n2020-01-14,3,4\n", ["101", "102"], [2, 4]),
        ("a,b\nNA,\n1,2\n3,4\n", ["a", "b"], [NAN, 2, 4]),
        ("Jan 2020,5\nFeb 2020,6\nMar 2020,7\n", ["1"], [5, 6, 7]),
    ],
)
def test_narrow_and_headerless_files_keep_every_value(text, columns, expected):
    records = read(text)
    assert records.columns == columns
    np.testing.assert_array_equal(values(records), expected)


def test_blank_lines_without_times_are_reported():
    with pytest.warns(UserWarning, match="line 3: blank lines"):
        np.testing.assert_array_equal(values(read("y\n1\n\n3\n4\n")), [1, NAN, 3, 4])
    with pytest.warns(UserWarning, match="line 4: the empty rows"):
        assert values(read("x,y\n1,2\n,\n3,4\n5,6\n")) == [2, 4, 6]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "1,234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["1.234,5", "1.234", "1\xa0234,5", "0,125"], [1234.5, 1234, 1234.5, 0.125]),
        (["1'234.5", "−2", "1E3", "+.5", "３.５", "1.234"], [1234.5, -2, 1000, 0.5, 3.5, 1.234]),
        (["$5", "-$5", "($1,200.50)", "5-"], [5, -5, -1200.5, -5]),
        (["5 %", "6%"], [5, 6]),
        (["5 EUR", "EUR 6"], [5, 6]),
        (["1", "NA", "n/a", "NaN", "null", "None", "-", "?", "#N/A"], [1] + [NAN] * 8),
        (["TRUE", "false"], [1, 0]),
    ],
)
def test_numbers_as_people_write_them(cells, expected):
    np.testing.assert_array_equal(values(read(column(*cells))), expected)


def test_a_decimal_mark_comes_from_the_option_then_the_file_then_the_hint():
    doubtful, hints = column("1,234", "2,345"), read(EUROPEAN).settled
    assert values(read(doubtful, decimal=".", hints=hints)) == [1234, 2345]
    assert values(read(doubtful, hints=hints)) == [1.234, 2.345]
    assert values(read('x,y\n0.5,"1,234"\n', hints=hints)) == [1234]
    assert values(read("t,y\n1,1.234\n", hints=hints)) == [1.234]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TABLE.replace("1.5", "oops"), "line 2, column 'y': 'oops' is not a finite number"),
        ("y\noops\n1\n2\n3\n", "line 2, column 'y'"),
        ("y\nabout 1\n1\n2\n3\n", "line 2, column 'y'"),
        (column(1, "-inf", 2), "line 3.*finite"),
        (column(1, "1_0", 2), "line 3.*finite"),
        (column(1, "10²", 2), "line 3.*finite"),
        (column(1.5, 2.5, "3,5"), "line 4.*decimal mark is '.'"),
        (column("1,234", "2,345"), "line 2.*Set decimal"),
        ("t;y\n1;1.234\n2;2.345\n", "line 2.*Set decimal"),
        ("7,5\n2,25\n", "line 1.*one number or two"),
        (TABLE + "2020-01-16,1,5\n", "line 5: this row has 3 cells"),
        ("t,a,b\n1,1,5,2\n2,2,5,3\n", "line 2: this row has 4 cells"),
        (TABLE + "2020-01-14,7\n", "line 5: the time 2020-01-14 is also that of line 3"),
        ("day,shop,y\n1,a,1\n1,b,2\n2,a,3\n2,b,4\n", "id_column to 'shop'"),
        ("id,y\na,1\na,2\n,3\n", "line 4: the id"),
        ("date\n2020-01-01\n", "no values"),
        ("date,y\n", "no rows"),
        (" \n", "is empty"),
        (np.array([1, np.inf]), "the array, row 1"),
        (np.zeros((2, 2, 2, 2)), "shape"),
        (np.zeros((1, 10_001)), "limit"),
        (np.zeros(0), "no rows"),
        ([[1, 2], [3]], "differ in length"),
        ([np.zeros((3, 1)), np.zeros((3, 2))], "same columns"),
        ({"a": [1], "b": [1, 2]}, "not a table"),
        (None, "type NoneType"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(InputError, match=message):
        values(read(data))


def test_rows_are_sorted_into_series_and_keep_their_places():
    records = read(
        "No,ID,t,kind,Y\n1,007,2,1.0,5\n2,NA,1,x,6\n3,007,1,1,7\n4,NA,2,,8\n5,NA,3,z,9\n"
    )
    assert (records.ids, records.bounds.tolist()) == (["007", "NA"], [0, 2, 5])
    assert (records.counters, records.place(0)) == (["No"], "the text, line 4")
    assert records.texts("kind").tolist() == ["1", "1", "x", None, "z"]
    assert records.column("y", "target") == records.column(4, "target") == "Y"
    for wanted, message in ("z", "Set target to one of"), ("t", "holds the times"):
        with pytest.raises(InputError, match=message):
            records.column(wanted, "target")
    assert values(read("t,y\n1,5\n0,4\n1,6\n", repeats=True)) == [4, 5, 6]
    assert values(read("t,y\n1,5\n0,4\n", time_column=[])) == [5, 4]


def test_a_cycle_is_no_time_and_a_ramp_is_no_counter():
    records = read({"hour": [0, 1, 2, 0, 1, 2], "T": [3, 1, 2, 5, 4, 6], "y": range(6)})
    assert (records.times, records.counters) == (None, [])
    assert read({"n": [1, 2, 3]}).counters == read({"n": [1, 1, 0], "y": [1, 2, 3]}).counters == []
    assert read(",y\n3,1\n9,2\n").counters == ["0"]


def test_a_counter_is_found_under_any_name_and_a_rising_reading_is_not():
    rows, noise = np.arange(60), np.random.default_rng(0).random(60)
    table = pd.DataFrame({"tick": rows + 501, "total": (noise * 3).round().cumsum(), "y": noise})
    table["odometer"] = rows + (rows > 50)
    for form in table, table[::-1], table.to_csv(index=False):
        assert read(form).counters == ["tick"]
    for ids, ticks in (rows // 30, rows % 30), (rows % 2, rows // 2), (rows % 2, rows):
        assert read(table.assign(id=ids, tick=ticks)).counters == ["tick"]
    assert read(table[:10]).counters == read(table[["tick"]].assign(shop="a")).counters == []


INDEX = pd.DatetimeIndex(DAYS)


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([1, None, 3], INDEX),
        pd.Series([1, None, 3], DAYS, "Int64"),
        pd.Series([3, None, 1], INDEX.to_period("D")[::-1], name="y"),
        pd.DataFrame({"y": [1, NAN, 3]}, pd.MultiIndex.from_product([["a"], INDEX])),
        pd.DataFrame({"day": INDEX.date, "y": ["1", None, "3"]}, [7, 5, 6]),
        {"y": pd.Series([1, NAN, 3], INDEX)},
        {"ds": INDEX.to_numpy(), "y": np.ma.masked_equal([1, 2, 3], 2)},
        [{"date": x, "y": y} for x, y in zip(INDEX, [1, None, 3], strict=True)],
        list(zip(DAYS, [1, None, 3], strict=True)),
    ],
)
def test_tables_in_memory(data):
    records = read(data)
    assert format_times(records.times) == DAYS
    np.testing.assert_array_equal(values(records), [1, NAN, 3])


def test_many_series_from_arrays_and_files(tmp_path):
    array = np.random.default_rng(0).normal(size=(2, 4, 3))
    np.save(tmp_path / "all.npy", array)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("README.txt", "Two series")
        for index, series in enumerate(array):
            text = pd.DataFrame(series).to_csv(index=False)
            archive.writestr(f"{index}.csv.gz", gzip.compress(text.encode()))
    frames = list(map(pd.DataFrame, array))
    for data in array, array.tolist(), frames, tmp_path / "all.npy", tmp_path / "all.zip":
        records = read(data)
        assert (records.ids, records.bounds.tolist()) == (["0", "1"], [0, 4, 8])
        assert values(records) == array[..., 2].ravel().tolist()
    assert records.place(4).endswith("all.zip/1.csv.gz, line 2")
    np.save(tmp_path / "all.npy", array.astype(object))
    with pytest.raises(InputError, match="plain values"):
        read(tmp_path / "all.npy")


@pytest.mark.parametrize(
    "option",
    [{"decimal": ";"}, {"id_column": 1.5}, {"time_column": [None]}, {"time_format": "ymd"}],
)
def test_options_are_checked(option):
    with pytest.raises(InputError, match=next(iter(option))):
        SeriesReading(**option)


@pytest.mark.parametrize(
    ("file", "rows", "description"),
    [
        ("airline-passengers.csv", 144, "monthly"),
        ("santafe_laser.npy", 10_093, "row by row"),
        pytest.param("daily-min-temperatures.csv", 3650, "daily", marks=pytest.mark.slow),
        pytest.param("ETTh1.csv.gz", 17_420, "hourly", marks=pytest.mark.slow),
        pytest.param("beijing-pm25.csv.gz", 43_824, "hourly", marks=pytest.mark.slow),
    ],
)
def test_public_series_need_no_options(shared_data, file, rows, description):
    records = read(shared_data / "series" / file)
    assert (len(records), fit_grid(records).clock.description) == (rows, description)
