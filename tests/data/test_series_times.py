import io
import json
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest

from keras_seq.data.series import (
    Clock,
    SeriesReading,
    fit_grid,
    format_times,
    parse_times,
    read_records,
)
from keras_seq.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")


def read(times, hints=None, **options):
    times = times.split("|") if isinstance(times, str) else times
    data = {"date": times, "y": range(len(times))}
    return read_records(pd.DataFrame(data), SeriesReading(**options), hints=hints)


def shown(records):
    return "|".join(format_times(records.times, records.zone))


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("2020-01-01", "2020|2020.0|2020Q1|Q1 2020|1Q20|202001|2020M01|01/2020|Jan 2020|Jan-20"),
        ("2020-10-01", "2020-Q4|2020.10|2020 October|Okt. 2020|2020年10月"),
        ("1500-03-01", "1500-03"),
        ("2020-01-27", "2020-W05|2020W05-1"),
        ("2020-01-31", "20200131|31 January 2020|Friday, Jan 31st, 2020|31.01.2020|1/31/20|43861"),
        ("2020-01-31", "31-Jan-20|31JAN2020|2020/1/31|2020-01-30 24:00|1/31/2020 12:00 AM"),
        ("2020-01-31 15:00:00", "1/31/20 3:00 PM|31 Jan 2020 at 3pm|2020-01-31T15|202001311500"),
        ("2020-01-31 15:04:05", "Fri Jan 31 15:04:05 2020|20200131T150405|31.01.2020 15.04.05"),
        ("2020-01-31 15:04:05.250", "2020-01-31T15:04:05,25"),
        ("2020-01-31 15:00:00+00:00", "2020-01-31T15:00Z|Fri, 31 Jan 2020 15:00:00 GMT"),
        ("2020-01-31 15:00:00-03:30", "2020-01-31 15:00:00 -0330"),
        ("1580482800", "1580482800"),
        ("3661.5", "01:01:01.5"),
    ],
)
def test_spellings(expected, spellings):
    for spelling in spellings.split("|"):
        assert shown(read(spelling)) == expected, spelling


@pytest.mark.parametrize(
    "pattern", ["%d/%m/%Y %H:%M", "%m-%d-%y %I:%M %p", "%A %d %B %Y, %H:%M", "%Y%m%d%H%M"]
)
def test_random_times_come_back_sorted_from_mixed_spellings(pattern):
    minutes = np.random.default_rng(0).choice(40_000_000, 60, replace=False)
    times = np.datetime64("1955-01-01") + minutes.astype("m8[m]")
    texts = [
        x.strftime(pattern if at % 5 else "%Y-%m-%d %H:%M") for at, x in enumerate(times.tolist())
    ]
    np.testing.assert_array_equal(read(texts).times, np.sort(times))


def test_the_order_of_day_and_month_comes_from_the_option_then_the_file_then_the_hint():
    hints = read("01/02/2020|13/02/2020").settled
    assert hints == {"day_first": True}
    assert shown(read("01/02/2020", hints, day_first=False)) == "2020-01-02"
    assert shown(read("01/02/2020|01/13/2020", hints)) == "2020-01-02|2020-01-13"
    assert shown(read("01/02/2020", hints)) == "2020-02-01"
    assert shown(read("01/01/2020|01/01/2021")) == "2020-01-01|2021-01-01"
    assert shown(read("20-01-02|20-01-03", time_format="%y-%m-%d")) == "2020-01-02|2020-01-03"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("YEAR,Month,DAY,Hour,y\n2020,Feb,3,24,1", "2020-02-04"),
        ("month,year,y\n2.0,2020.0,1", "2020-02-01"),
        ("year,quarter,y\n2020,Q2,1", "2020-04-01"),
        ("year,week,y\n2020,5,1", "2020-01-27"),
        ("year,doy,y\n2020,60,1", "2020-02-29"),
        ("Time,Date,y\n3:30 PM,31.01.2020,1", "2020-01-31 15:30:00"),
        ("date,hour,y\n20200131,7,1", "2020-01-31 07:00:00"),
        ("date,hour,y\n2020-01-31 07:30,7,1", "2020-01-31 07:30:00"),
        ("date,sunrise,y\n2020-01-31,07:30,1", "2020-01-31"),
        ("Date;Time;y\n13/03/2004;18.10.05;1", "2004-03-13 18:10:05"),
        ("time,y\n23:59,1\n00:00,2", "86340|86400"),
        ("Time (s);y\n0,5;1", "0.5"),
    ],
)
def test_times_are_found_in_one_column_or_several(text, expected):
    assert shown(read_records(io.StringIO(text), SeriesReading())) == expected


def test_unnamed_parts_count_in_their_order():
    reading = SeriesReading(time_column=["0", "1", "2", "3"])
    assert shown(read_records([[2020, 2, 3, 4, 0.5]], reading)) == "2020-02-03 04:00:00"


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ("01/01/2020|01/02/2020", "row 1: '01/02/2020' may have .* Set day_first"),
        ("13/01/2020|14/01/2020|01/15/2020", "row 2.*not a date with the day first"),
        ("20-01-13|20-01-14|20-01-15", "may start with its year"),
        ("2020-02-28|2020-02-30", "row 1.*cannot be read"),
        ("2020-01-01|soon|2020-01-03", "row 1: 'soon' cannot be read.*time_format"),
        ("2020-01-01 10:00|2020-01-01 25:00", "row 1.*cannot be read"),
        ("2020-01-01||2020-01-03", "row 1: the time is missing"),
        ("2020-01-01 10:00Z|2020-01-01 11:00", "row 1.*no offset"),
        ([1, 2, 3, 4.5, 5.5], "row 3.*irregular task"),
        ([*pd.date_range("2020", periods=20), pd.Timestamp("2202")], "row 20.*limit"),
        ("2020-01-01", "two rows"),
    ],
)
def test_bad_times_are_named(times, message):
    with pytest.raises(InputError, match=message):
        fit_grid(read(times))


@pytest.mark.parametrize(
    ("frequency", "description", "seasons"),
    [
        ("100ms", "every 0.1 seconds", (600, 36_000)),
        ("15min", "every 15 minutes", (96, 672)),
        ("h", "hourly", (24, 168)),
        ("D", "daily", (7, 365)),
        ("B", "every business day", (5, 261)),
        ("W", "weekly", (52,)),
        ("28D", "every 4 weeks", ()),
        ("MS", "monthly", (12,)),
        ("ME", "monthly", (12,)),
        ("QE", "quarterly", (4,)),
        ("YS", "yearly", ()),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_clocks_agree_with_pandas(frequency, description, seasons, zone):
    index = pd.date_range("2021-03-12", periods=46, freq=frequency, tz=zone)
    kept = np.delete(np.arange(40), [3, 20, 21])
    records = read(index[kept])
    grid = fit_grid(records)
    clock = Clock.from_config(json.loads(json.dumps(grid.clock.get_config())))
    assert (clock, clock.description, clock.seasons) == (grid.clock, description, seasons)
    assert grid.positions.tolist() == fit_grid(records, clock).positions.tolist() == kept.tolist()
    utc = index.to_numpy("M8[us]")
    for last in 1, 39:
        ahead = clock.after(utc[last], 45 - last)
        np.testing.assert_array_equal(ahead, utc[last + 1 :])
        assert clock.steps(records.times[0], ahead[-1]) == 45
    if zone:  # a file has offsets alone
        written = fit_grid(read(list(map(str, index[kept]))))
        assert (written.clock.description, written.positions.tolist()) == (
            description,
            kept.tolist(),
        )


@pytest.mark.parametrize(
    ("times", "following"),
    [
        ("2020-12-30|2021-01-30|2021-02-28", "2021-03-30"),
        ("2021-01-29|2021-02-26|2021-03-31|2021-04-30|2021-05-31", "2021-06-30"),
        ("2021-02-01|2021-03-01", "2021-04-01"),
        ([0.1, 0.2, 0.3, 0.6], "0.7"),
        ("1580482800|1580486400", "1580490000"),
    ],
)
def test_the_next_time(times, following):
    records = read(times)
    assert format_times(fit_grid(records).clock.after(records.times[-1], 1)) == [following]


@pytest.mark.parametrize("seconds", [1, 60, 600, 3600, 86_400])
def test_a_loggers_jitter_is_ignored(seconds):
    random = np.random.default_rng(seconds)
    kept = np.delete(np.arange(80), range(30, 50))
    since = (kept + random.uniform(-0.05, 0.05, len(kept))) * seconds * 1e6
    grid = fit_grid(read(np.datetime64("2020-01-01T12") + since.astype("m8[us]")))
    assert grid.clock == (Clock("day") if seconds == 86_400 else Clock("second", seconds))
    assert grid.positions.tolist() == kept.tolist()


def test_each_series_counts_from_its_own_start():
    data = {"id": list("aabbb"), "t": [10, 12, 3, 5, 9], "y": range(5)}
    assert fit_grid(read_records(data, SeriesReading())).positions.tolist() == [0, 1, 0, 1, 3]


def test_a_given_clock_refuses_another_step():
    daily = Clock("day")
    assert fit_grid(read("2020-01-01"), daily).clock == daily
    assert fit_grid(read_records([5, 6], SeriesReading()), daily).positions.tolist() == [0, 1]
    for frequency in "h", "W":
        with pytest.raises(InputError, match=r"row 1.*was daily"):
            fit_grid(read(pd.date_range("2020", periods=3, freq=frequency)), daily)
    with pytest.raises(InputError, match="are dates"):
        fit_grid(read([1, 2]), daily)


def test_times_asked_for_follow_the_records():
    reading, zoned = SeriesReading(), read("13/01/2020 10:00+01:00")
    asked = ["01/02/2020", date(2020, 2, 1), np.datetime64("2020-02-01"), 20200201]
    assert set(format_times(parse_times(asked, reading, zoned))) == {"2020-01-31 23:00:00"}
    assert format_times(parse_times(datetime(2020, 1, 1, tzinfo=UTC), reading, zoned)) == [
        "2020-01-01"
    ]
    assert format_times(parse_times(pd.DatetimeIndex(DAY := ["2020-02-01"]), reading)) == DAY
    assert parse_times([202001], reading, read([1.5])).tolist() == [202001]
    assert parse_times(["0.5", 2], reading).tolist() == [0.5, 2]
    with pytest.raises(InputError, match=r"Write it like 1\.5"):
        parse_times("2020-01-01", reading, read([1.5]))
