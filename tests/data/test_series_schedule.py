"""Closed hours, weekdays and months are skipped, and random gaps are not."""

import json

import numpy as np
import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.data.series import Clock, SeriesReading, drop_closed_rows, fit_grid, read_records


def read(times, **reading):
    return read_records(pd.DataFrame({"time": times, "y": 1.5}), SeriesReading(**reading))


def office(x):
    return (x.hour >= 9) & (x.hour < 17) & (x.day_of_week < 5)


def short_saturday(x):
    return office(x) | (x.day_of_week == 5) & x.hour.isin([9, 10, 11])


def lunch(x):
    return office(x) & (x.hour != 12)


def summer(x):
    return x.month.isin([5, 6, 7, 8, 9])


CASES = [
    ("h", 70, office, "hourly (Mon-Fri 09:00-16:00)", (8, 40)),
    ("h", 70, short_saturday, "hourly (Mon-Fri 09:00-16:00; Sat 09:00-11:00)", (43,)),
    ("30min", 70, lunch, "every 30 minutes (Mon-Fri 09:00-11:30, 13:00-16:30)", (14, 70)),
    ("h", 300, lambda x: x.hour < 5, "hourly (Mon-Sun 00:00-04:00)", (5, 35)),
    ("D", 100, lambda x: x.day_of_week < 6, "daily (Mon-Sat)", (6, 313)),
    ("D", 100, lambda x: ~x.day_of_week.isin([4, 5]), "daily (Mon-Thu, Sun)", (5, 261)),
    ("D", 100, lambda x: x.day_of_week.isin([1, 2, 3, 4]), "daily (Tue-Fri)", (4, 209)),
    ("D", 150, lambda x: x.day_of_week.isin([0, 2, 4]), "daily (Mon, Wed, Fri)", (3, 156)),
    ("D", 100, lambda x: x.day_of_week < 5, "every business day", (5, 261)),
    ("D", 1500, summer, "daily (not in Jan-Apr, Oct-Dec)", (7, 153)),
    ("W", 2500, summer, "weekly (not in Jan-Apr, Oct-Dec)", (22,)),
    ("MS", 3000, lambda x: x.month != 8, "monthly (not in Aug)", (11,)),
]


@pytest.mark.parametrize(("frequency", "days", "is_open", "description", "seasons"), CASES)
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_closed_periods_are_skipped(frequency, days, is_open, description, seasons, zone):
    end = pd.Timestamp("2021-03-01") + pd.Timedelta(days=days)
    index = pd.date_range("2021-03-01", end, freq=frequency, tz=zone)
    index = index[is_open(index)]
    holiday = index.date == index[len(index) // 3].date()
    kept = np.flatnonzero(~holiday)[:-5]
    records = read(index[kept])
    grid = fit_grid(records)
    clock = Clock.from_config(json.loads(json.dumps(grid.clock.get_config())))
    assert (clock, clock.description, clock.seasons) == (grid.clock, description, seasons)
    assert grid.positions.tolist() == fit_grid(records, clock).positions.tolist() == kept.tolist()
    utc = index.to_numpy("M8[us]")
    for last in 0, kept[-1]:
        np.testing.assert_array_equal(clock.after(utc[last], len(utc) - last - 1), utc[last + 1 :])
        assert clock.steps(utc[last], utc[-1]) == len(utc) - last - 1


@pytest.mark.parametrize("hours", [[9.5, 10.5, 11.5], [8, 10, 12, 14], [6, 9, 12]])
def test_opening_hours_follow_daylight_saving(hours):
    days = pd.date_range("2022-10-01", periods=50)
    local = pd.DatetimeIndex([day + pd.Timedelta(hours=x) for day in days for x in hours])
    records = read(local, timezone="Europe/Paris")
    grid = fit_grid(records)
    assert grid.positions.tolist() == list(range(len(local)))
    ahead = grid.clock.after(records.times[0], len(local) - 1)
    np.testing.assert_array_equal(ahead, records.times[1:])


def test_offsets_that_move_the_hours_get_a_warning_and_timezone_mends_them():
    index = pd.date_range("2021-03-01", "2021-04-30", freq="h", tz="Europe/Paris")
    texts = list(map(str, index[office(index)]))
    with pytest.warns(UserWarning, match="set timezone"):
        fit_grid(read(texts))
    assert fit_grid(read(texts, timezone="Europe/Paris")).clock.seasons == (8, 40)


@pytest.mark.parametrize(("frequency", "length"), [("h", 100), ("h", 500), ("D", 30), ("MS", 40)])
def test_random_gaps_and_outages_are_not_closed_periods(frequency, length):
    random, index = np.random.default_rng(0), pd.date_range("2021", periods=length, freq=frequency)
    for share in np.linspace(0.02, 0.6, 30):
        kept = random.random(length) > share
        outage = abs(np.arange(length) - random.integers(length)) < share * length / 2
        for times in index[kept], index[~outage]:
            clock = fit_grid(read(index)).clock
            assert clock.with_schedule(times.to_numpy("M8[us]")).schedule is None


def test_a_panel_is_open_when_any_of_its_series_is():
    days = pd.date_range("2021-03-01", periods=140)
    one, other = days[days.day_of_week < 5], days[days.day_of_week < 6]
    table = pd.DataFrame({"id": ["a"] * 100 + ["b"] * 120, "date": one.append(other), "y": 1.5})
    grid = fit_grid(read_records(table, SeriesReading()))
    assert grid.clock.description == "daily (Mon-Sat)"
    assert grid.positions[[4, 5, 99, 100, 219]].tolist() == [4, 6, 118, 0, 119]


def test_a_later_reading_in_a_closed_period_is_named():
    index = pd.date_range("2021-03-01", periods=1000, freq="h")
    clock = fit_grid(read(index[office(index)])).clock
    times = ["2021-06-04 16:00", "2021-06-05 10:00", "2021-06-07 09:00"]
    with pytest.raises(InputError, match=r"row 1: .*06-05 10:00.* closed.*Mon-Fri.*Remove"):
        fit_grid(read(times), clock)
    assert fit_grid(read(times[::2]), clock).positions.tolist() == [0, 1]
    with pytest.raises(InputError, match=r"9021-06-04.*mistyped"):
        fit_grid(read([times[0], "9021-06-04 16:00"]), clock)


def test_closed_rows_may_be_there_with_empty_targets():
    index = pd.date_range("2021-03-01", periods=1000, freq="h")
    holiday = index.day == 17
    table = pd.DataFrame({"time": index, "x": 2.5, "y": 1.5})
    table.loc[holiday | ~office(index), "y"] = np.nan
    records = drop_closed_rows(read_records(table, SeriesReading()), ["y"])
    np.testing.assert_array_equal(records.times, index[office(index)])
    later = read_records(table[:24], SeriesReading())
    assert len(drop_closed_rows(later, ["y"], fit_grid(records).clock)) == 8


def test_a_clock_stored_without_a_schedule_keeps_its_gaps():
    config = {"unit": "day", "step": 1, "day": 1, "zone": None}
    days, clock = pd.date_range("2021-03-01", periods=140), Clock.from_config(config)
    assert clock.get_config() == config
    assert fit_grid(read(days[days.day_of_week < 6]), clock).positions[6] == 7
