"""Readings as stations, meters and statistics offices publish them. Each remedy is tried too."""

import calendar
import io

import numpy as np
import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.data import read_series
from keras_seq.data.series import SeriesReading, fit_grid, read_records

pytestmark = pytest.mark.filterwarnings("error")

NAN = float("nan")
MONTHS = calendar.month_abbr[1:]


def read(text, **options):
    return read_series(io.StringIO(text), **options)


def records(text, hints=None, **options):
    return read_records(io.StringIO(text), SeriesReading(**options), hints=hints)


def numbers(*cells, **options):
    rows = "".join(f'{t},"{cell}"\n' for t, cell in enumerate(cells))
    return records(f"t,y\n{rows}", **options).numbers("y").tolist()


def grid(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in (header, *rows))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["12.07K", "1.1M", "950", "2.5B", "3k"], [12_070, 1_100_000, 950, 2.5e9, 3000]),
        (["$1,2K", "-0,5M"], [1200, -500_000]),
        (["4.5*", "*3", "12#", "~7", "8.25 †", "-2°C"], [4.5, 3, 12, 7, 8.25, -2]),
    ],
)
def test_suffixes_and_marks(cells, expected):
    assert numbers(*cells) == expected


@pytest.mark.parametrize(
    "cells", [["<0.5", "3.5", ">9"], ["0.5 kg", "3.5 kg", "9 kg"], ["0.5 (p)", "3.5", "9 e"]]
)
def test_a_bound_a_unit_or_a_flag_is_left_out_with_a_warning(cells):
    with pytest.warns(UserWarning, match="line 2, column 'y'.* is read as 0.5"):
        assert numbers(*cells) == [0.5, 3.5, 9]


@pytest.mark.parametrize(
    "cell", ["1€50", "12%5", "5kr50", "3 $ 20", "4*2", "1.5m", "2.5 Mio", "7°30"]
)
def test_what_would_be_a_guess_is_refused(cell):
    with pytest.raises(InputError, match=r"line 3, column 'y'.*missing_values"):
        numbers("1.5", cell, "2")
    np.testing.assert_array_equal(numbers("1.5", cell, "2", missing_values=[cell]), [1.5, NAN, 2])


def test_two_units_in_a_column_are_refused():
    with pytest.raises(InputError, match="line 3"):
        numbers("1.5 kg", "2.5 lb")


def test_codes_that_end_in_a_suffix_are_categories():
    assert read("t,term,y\n1,3M,5\n2,6M,6\n3,2B,7\n")["term"].tolist() == ["3M", "6M", "2B"]


def test_floats_are_rounded_exactly():
    values = np.random.default_rng(0).normal(size=2000) * 10.0 ** np.arange(-10, 10).repeat(100)
    assert numbers(*map(repr, values.tolist())) == values.tolist()
    assert numbers(*(repr(x).replace(".", ",") for x in values.tolist())) == values.tolist()


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("t,y\n1,9.5\n", "t;y\n2;9,250\n"),
        ("t,y\n1,9.5\n", 't,y\n2,"9,250"\n'),
        ('t,y\n1,"1,200.5"\n', "t;y\n2;9,250\n"),
    ],
)
def test_an_earlier_decimal_point_makes_no_thousands_of_a_later_comma(earlier, later):
    hints = records(earlier).settled
    with pytest.raises(InputError, match="Set decimal"):
        records(later, hints).numbers("y")
    assert records(later, hints, decimal=",").numbers("y").tolist() == [9.25]


def test_thousands_are_remembered_from_a_file_that_had_them():
    hints = records('t,y\n1,"1,200.5"\n').settled
    assert records('t,y\n2,"9,250"\n', hints).numbers("y").tolist() == [9250]


@pytest.mark.parametrize("codes", [[-99.9, "M"], ["-99.9", "M"], ("-99,90", "M")])
def test_missing_values_match_by_value_and_are_remembered(codes):
    text = "t;sky;y\n1;M;-99,9\n2;sun;M\n3;rain;-99,90\n4;sun;5,5\n"
    found = records(text, records(text, missing_values=codes).settled)
    np.testing.assert_array_equal(found.numbers("y"), [NAN, NAN, NAN, 5.5])
    assert found.texts("sky").tolist() == [None, "sun", "rain", "sun"]
    assert read_series({"t": [-9, 0], "y": [-9, 1]}, missing_values=-9).count().tolist() == [2, 1]


@pytest.mark.parametrize(
    "header",
    [
        "# site,YYYYMMDD,  low,  high",
        "#  site  day  low  high",
        "# site,Stichtag,low,high\n# -,-,(°C),(°C)",
    ],
)
def test_a_header_in_a_comment_below_prose(header):
    rows = "7,20240228,1,5\n7,20240229,2,6\n7,20240303,3,8\n"
    rows = rows if "," in header else rows.replace(",", "   ")
    frame = read(f"Readings at the pier.\nlow = the least of the night\n\n{header}\n\n{rows}")
    assert frame.columns[1:].tolist() == ["site", "low", "high"]
    assert frame.iloc[:, 0].dt.day.tolist() == [28, 29, 3]


def test_prose_units_and_remarks_around_a_table_of_blanks():
    text = (
        "Old Pier\nEach month of the year has a row of its own.\n yyyy mm sun rain\n   hours mm\n"
    )
    text += " 1999 11 40.5 ---\n 1999 12 31.0# 9.5\n 2000 1 22.5 8.0 Not yet checked\n"
    with pytest.warns(UserWarning) as caught:
        frame = read(text)
    assert [str(x.message)[:22] for x in caught] == [
        "the text, line 4: ['ho",
        "the text, line 7: the ",
    ]
    assert frame["time"].dt.month.tolist() == [11, 12, 1]
    np.testing.assert_array_equal(frame[["sun", "rain"]], [[40.5, NAN], [31, 9.5], [22.5, 8]])
    aligned = read("t   a   b\n1  20   3\n2      14\n3   5   6\n4   7   8\n")
    np.testing.assert_array_equal(aligned.iloc[1], [2, NAN, 14])
    with pytest.warns(UserWarning, match="line 3: a short row"):
        read("t a b\n1 2 3\n2 4\n3 5 6\n4 7 8\n")


def test_a_repeated_name_gets_a_number():
    with pytest.warns(UserWarning, match="named 'y'. The second is read as 'y.2'"):
        frame = read("t,y,y,y.1,y\n1,2,3,4,5\n")
    assert frame.iloc[0].to_dict() == {"t": 1, "y": 2, "y.2": 3, "y.1": 4, "y.3": 5}


def test_a_repeated_row_is_left_out_only_if_it_agrees():
    text = "id,t,y\na,1,5\na,2,\nb,2,7\nb,3,8\na,2,\na,1,5\n"
    with pytest.warns(UserWarning, match="line 7 repeats line 2.*left out: 2"):
        found = records(text)
    assert (found.bounds.tolist(), found.place(2)) == ([0, 2, 4], "the text, line 4")
    np.testing.assert_array_equal(found.numbers("y"), [5, NAN, 7, 8])
    with pytest.raises(InputError, match="line 8: the time 3 is also that of line 5"):
        records(text + "b,3,9\n")


@pytest.mark.parametrize("order", ["rising", "falling", "by local time", "two meters", "with gaps"])
@pytest.mark.parametrize(("zone", "step"), [("Europe/Lisbon", "h"), ("America/Denver", "15min")])
def test_local_times_over_both_changes_of_the_clocks(zone, step, order):
    times = pd.date_range("2022-03-10", "2022-11-10", freq=step, tz=zone, unit="us")
    expected = pd.DataFrame({"time": times, "y": np.arange(len(times), dtype=float)})
    twice = np.flatnonzero(times.tz_localize(None).duplicated(keep=False))
    if order == "with gaps":
        expected = expected.drop(twice[1:2] if len(twice) > 2 else twice[1:]).reset_index(drop=True)
    local = expected.assign(time=expected["time"].dt.tz_localize(None))
    local = local[::-1] if order == "falling" else local
    local = local.sort_values("time", kind="stable") if order == "by local time" else local
    local = (
        pd.concat([local.assign(id="a"), local.assign(id="b")]) if order == "two meters" else local
    )
    text = local.to_csv(index=False)
    pd.testing.assert_frame_equal(
        read(text, timezone=zone)[["time", "y"]][: len(expected)], expected
    )
    if order == "rising":
        with pytest.raises(InputError, match=r"daylight saving time, set timezone"):
            read(local.assign(zone=times.strftime("%Z")).to_csv(index=False))
        later = records(text, records(text, timezone=zone).settled)
        assert fit_grid(later).positions.tolist() == list(range(len(times)))


def test_times_that_do_not_fit_their_zone():
    text = "time,y\n2022-03-27 01:00,1\n2022-03-27 02:00,2\n"
    with pytest.raises(InputError, match=r"line 3.*does not exist.*'\+01:00'"):
        read(text, timezone="Europe/Rome")
    assert str(read(text, timezone="+01:00")["time"][1]) == "2022-03-27 02:00:00+01:00"
    assert (
        read(text.replace(",1", "Z,1").replace(",2", "Z,2"), timezone="Asia/Tokyo")["time"][0].hour
        == 10
    )
    with pytest.raises(InputError, match="timezone='Rome' is not known"):
        read(text, timezone="Rome")
    with pytest.raises(InputError, match="timezone needs dates"):
        read("t,y\n1,1\n", timezone="UTC")


def by_rows(header, labels):
    """A table whose values count up from 100 along each row."""
    width = len(header) - len(labels[0])
    rows = [[*x, *range(width * at + 100, width * (at + 1) + 100)] for at, x in enumerate(labels)]
    return grid(header, rows)


HOURS = [f"{x:02}:00" for x in range(24)]
DAYS = [["2021-02-27"], ["2021-02-28"], ["2021-03-01"]]


@pytest.mark.parametrize(
    ("text", "options", "start", "step"),
    [
        (by_rows(["Year", *MONTHS], [[1998], [1999], [2000]]), {}, "1998", "MS"),
        (by_rows(["", *calendar.month_name[1:]], [[1999], [2000]]), {}, "1999", "MS"),
        (
            pd.read_csv(
                io.StringIO(by_rows(["Year", *MONTHS], [[1998], [1999], [2000]])), index_col=0
            ).T.to_csv(),
            {},
            "1998",
            "MS",
        ),
        (by_rows(["year", "Q1", "Q2", "Q3", "Q4"], [[1999], [2000]]), {}, "1999", "QS"),
        (by_rows(["year", *range(1, 13)], [[1999], [2000]]), {"wide": True}, "1999", "MS"),
        (by_rows(["date", *HOURS], DAYS), {}, "2021-02-27", "h"),
        (by_rows(["date", *(f"H{x}" for x in range(24))], DAYS), {}, "2021-02-27", "h"),
        (by_rows(["date", *range(24)], DAYS), {"wide": True}, "2021-02-27", "h"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_a_row_for_each_period(text, options, start, step):
    frame = read(text, **options)
    assert frame["value"].tolist() == list(range(100, 100 + len(frame))) and len(frame) >= 8
    assert frame["time"].tolist() == pd.date_range(start, periods=len(frame), freq=step).tolist()


def test_totals_and_empty_cells_beside_the_months():
    rows = [[x, year, *range(12), 66] for x in "ab" for year in (2001, 2002)]
    rows[-1][-4:] = ["", "", "", 36]
    with pytest.warns(UserWarning, match=r"\['Annual'\] are left out"):
        frame = read(grid(["station", "year", *MONTHS, "Annual"], rows))
    assert frame.groupby("station", observed=True)["value"].count().to_dict() == {"a": 24, "b": 21}


@pytest.mark.parametrize("times", [["2018", "2019", "2020"], ["2020-01", "2020-02", "2020-03"]])
def test_a_row_for_each_series_under_dates(times):
    text = grid(["land", *times], [["B", "", 2.5, 5], ["A", 4, 3, 1]])
    for data in io.StringIO(text), pd.read_csv(io.StringIO(text), index_col=0):
        frame = read_series(data)
        assert (frame["land"].tolist(), frame["value"].tolist()) == ([*"BBAAA"], [2.5, 5, 4, 3, 1])
        assert frame.iloc[2:, 1].tolist() == pd.to_datetime(times).tolist()
    assert read(text, wide=False).columns.tolist() == ["land", *times]


@pytest.mark.parametrize("padded", [True, False])
def test_series_of_unlike_lengths_under_numbered_columns(padded):
    series = {"H1": [*range(9, 0, -1)], "H2": [5, NAN, 7], "H3": [4] * 6, "H4": [1.5] * 4}
    rows = [[name, *("" if x != x else x for x in y)] for name, y in series.items()]
    rows = [row + [""] * (10 - len(row)) for row in rows] if padded else rows
    headed = read(grid([f"V{x}" for x in range(1, 11)], rows))
    for frame in headed, read(grid(rows[0], rows[1:]), wide=True):
        groups = frame.groupby(frame.columns[0], observed=True)["value"]
        assert repr({x: y.tolist() for x, y in groups}) == repr(
            {x: [*map(float, y)] for x, y in series.items()}
        )


def test_numbered_sensors_and_survey_questions_stay_columns():
    names = [f"V{x}" for x in range(1, 10)]
    assert read(by_rows(["date", *names], DAYS)).columns.tolist() == ["date", *names]
    assert read(by_rows(["id", *names], [[1], [2], [3]])).shape == (3, 10)
    assert read(by_rows(["date", "Q1", "Q2", "Q3", "Q4"], DAYS)).shape == (3, 5)
    assert read_series(np.ones((2, 5)), wide=True)["id"].tolist() == [*"0000011111"]


def test_a_wide_table_needs_a_name_for_each_row():
    with pytest.raises(InputError, match="no column tells its rows apart"):
        read(grid(["land", 2018, 2019, 2020], [["A", 1, 2, 3], ["A", 4, 5, 7]]))


def test_what_read_series_gives_is_read_alike():
    frame = read(
        "Nr;Datum;Zeit;id;y\n1;14.01.2020;10:00;b;1,5\n2;13.01.2020;10:00;b;2\n3;13.01.2020;10:00;a;3\n"
    )
    assert frame[["id", "y"]].to_numpy().tolist() == [["b", 2], ["b", 1.5], ["a", 3]]
    pd.testing.assert_frame_equal(read_series(frame), frame)
    assert len(read("t,y\n1,2\n1,3\n", repeats=True)) == 2
    with pytest.raises(InputError, match="'zone' is not known"):
        read("t,y\n1,2\n", zone="UTC")


@pytest.mark.parametrize(("typed", "options"), [(2.5, {"decimal": ","}), ("2,5", {})])
def test_a_decimal_comma_leaves_the_stored_numbers_of_a_workbook_alone(typed, options):
    pd.DataFrame({"t": [1, 2, 3], "y": [1.125, -0.25, typed]}).to_excel("a.xlsx", index=False)
    assert read_series("a.xlsx", **options)["y"].tolist() == [1.125, -0.25, 2.5]


@pytest.mark.parametrize(
    ("names", "start", "step"),
    [
        ([*HOURS[1:], "00:00"], "2021-02-27 01:00", "h"),
        ([f"HH{x + 1}" for x in range(48)], "2021-02-27", "30min"),
    ],
)
def test_the_columns_of_a_day_may_end_at_midnight(names, start, step):
    frame = read(by_rows(["date", *names], DAYS))
    assert frame["value"].tolist() == list(range(100, 100 + 3 * len(names)))
    assert frame["time"].tolist() == pd.date_range(start, periods=len(frame), freq=step).tolist()


@pytest.mark.parametrize("years", [[[2001], [2002]], [["2001/02"], ["2002/03"]]])
def test_a_fiscal_year_is_read_only_without_dates(years):
    text = by_rows(["Year", *MONTHS[6:], *MONTHS[:6]], years)
    with pytest.raises(InputError, match=r"set wide to True and time_column to \[\]"):
        read(text)
    assert read(text, wide=True, time_column=[]).to_dict("list") == {"value": [*range(100, 124)]}


def test_columns_named_like_years_beside_dates_are_variables():
    assert read(by_rows(["date", 1990, 2000, 2010], DAYS)).columns[1:].tolist() == [
        "1990",
        "2000",
        "2010",
    ]


def test_a_download_with_decorated_years_flags_and_a_footer():
    years = [f"{x} [YR{x}]" for x in range(2001, 2006)]
    rows = [
        ["North", "Atlantis", ": c", "1.5 e", "2.5 b", "3 p", 4],
        ["North", "Mu", 5, 6, 7, 8, 9.5],
    ]
    rows += [
        ["South", "Mu", 1, 2, 3, 4, 5],
        [""] * 3,
        ["Data from our own files", ""],
        ["Last updated in May", ""],
    ]
    with pytest.warns(UserWarning) as caught:
        frame = read(grid(["Region", "Land", *years], rows))
    assert len(caught) == 3 and frame["Region"].unique().tolist()[1:] == ["North Mu", "South Mu"]
    np.testing.assert_array_equal(frame["value"][:5], [NAN, 1.5, 2.5, 3, 4])
    assert frame["year"].dt.year.tolist()[:2] == [2001, 2002]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("time,y", "2022-05-30 0{0}:00-0{1}:00,1"),
        ("time,y", "30.05.2022 0{0}:00 - 30.05.2022 0{1}:00,1"),
        ("date,time,y", "2022-05-30,0{0}:00 - 0{1}:00,1"),
        ("STATION;MESS_DATUM;y;eor", "9;202205300{0};1;eor"),
        ("#YY MM DD hh mm y", "2022 05 30 0{0} 00 1"),
    ],
)
def test_intervals_and_compact_hours(header, row):
    found = records("\n".join([header, *(row.format(x, x + 1) for x in range(5))]))
    assert found.times.tolist() == pd.date_range("2022-05-30", periods=5, freq="h").tolist()
    assert found.zone is None and "mm" not in found.columns


@pytest.mark.parametrize(
    ("text", "message", "remedy"),
    [
        (
            "date,y\n2020-01-01,1\n########,2\n2020-01-03,3\n2020-01-04,3\n",
            "line 3: '########'",
            None,
        ),
        ("t\ty\n1\t1.200\n2\t980\n", "Set decimal", {"decimal": ","}),
        ("year,y\n2003-04,1\n2004-05,2\n2005-06,3\n", "fiscal year", None),
        (
            "date,from,y\n" + "".join(f"2020-01-0{x},0{y}:00,{y}\n" for x in "12" for y in "123"),
            r"time_column to \['date', 'from'\]",
            {"time_column": ["date", "from"]},
        ),
    ],
)
def test_what_is_in_doubt_is_named(text, message, remedy):
    with pytest.raises(InputError, match=message):
        read(text)
    assert not remedy or read(text, **remedy)["y"].notna().all()


def test_mixed_units_and_a_row_that_is_commented_out():
    with pytest.warns(UserWarning, match="'°C', '°F'"):
        numbers("21°C", "70°F")
    assert len(read("date,y\n2020-01-01,1\n#2020-01-02,2\n2020-01-03,3\n")) == 2
    assert read("t;y\n1;-999.0\n2;1,5\n", missing_values=[-999])["y"].sum() == 1.5
