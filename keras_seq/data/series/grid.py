"""Finds the frequency of regular series, and places their rows on a grid of times."""

import calendar
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.series.records import Records
from keras_seq.data.series.schedule import Schedule, close_empty_periods, make_open_schedule
from keras_seq.data.tables.zones import format_times, to_local, to_utc
from keras_seq.errors import InputError

Unit = Literal["row", "number", "second", "day", "business day", "month"]

_DAY = 86_400
_SPANS: dict[str, dict[str, float]] = {
    "second": {"hour": 3600, "minute": 60, "second": 1},
    "day": {"week": 7, "day": 1},
    "business day": {"business day": 1},
    "month": {"year": 12, "quarter": 3, "month": 1},
}
_CYCLES = {
    "second": (60, 3600, _DAY, 7 * _DAY),
    "day": (7, 365),
    "business day": (5, 261),
    "month": (12,),
}

MAX_EMPTY, MAX_EMPTY_PER_ROW = 1000, 10  # periods without a row: a base, plus some per row
MAX_TIME = 1e100  # so that its square does not overflow

_MAX_SCHEDULED = 5_000_000  # periods, open or closed, plus MAX_EMPTY_PER_ROW for each row
_JITTER = 0.25  # of a period
_BUSINESS_DAYS = Schedule(week="1111100")
_MONTH = 365.25 / 12
_RESAMPLE = "resample the data to one frequency, or use the irregular task."


@dataclass(frozen=True)
class Clock:
    """The frequency of a regular series: one period is `step` times `unit`."""

    unit: Unit = "row"
    step: float = 1
    day: int = 1  # of the month, where the unit is one. 31 is any month's last
    zone: str | None = None  # whose calendar counts the days
    schedule: Schedule | None = None  # closed periods are not counted, and are no gaps

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Clock":
        schedule = config.get("schedule")
        return replace(cls(**config), schedule=Schedule(**schedule) if schedule else None)

    def get_config(self) -> dict[str, Any]:
        return {name: x for name, x in asdict(self).items() if x or name != "schedule"}

    @property
    def description(self) -> str:
        if self.schedule:
            return f"{replace(self, schedule=None).description} ({self.schedule.description})"
        if self.unit not in _SPANS:
            return "row by row" if self.unit == "row" else f"every {self.step:.10g}"
        spans = _SPANS[self.unit]
        span = next((x for x in spans if self.step % spans[x] == 0), self.unit)
        if (count := self.step / spans[span]) != 1:
            return f"every {count:.10g} {span}s"
        if span in ("second", "minute", "business day"):
            return f"every {span}"
        return "daily" if span == "day" else f"{span}ly"

    @property
    def seasons(self) -> tuple[int, ...]:
        """At most two season lengths, in periods, shortest first."""
        cycles = _CYCLES.get(self.unit, ())
        if self.unit == "second" and self.step >= 60:  # a day matters more than an hour
            cycles = cycles[1:3] if self.step < 300 else cycles[2:]
        periods = self._count_open() if self.schedule else [x / self.step for x in cycles]
        whole = [x for x in periods if x > 1.5 and (x > 20 or abs(x - round(x)) < 1e-6)]
        return tuple(map(round, whole[:2]))

    def after(self, last_time: Any, count: int) -> np.ndarray:
        """The next `count` times. Data without times counts on from `last_time`, or from 0."""
        times, listed = self._list_all(last_time, count), count
        while self.schedule and len(times := times[self.is_open(times)]) < count:
            times = self._list_all(last_time, listed := 2 * listed)
        return times[:count]

    def steps(self, earlier: Any, later: Any) -> int:
        """The nearest whole number of periods from one time to the other."""
        kind = float if self.unit in ("row", "number") else "M8[us]"
        return round(self.gaps(np.array([earlier, later], kind))[0] / self.step)

    def gaps(self, times: np.ndarray) -> np.ndarray:
        """From each time to the next, in the clock's unit, less what is closed."""
        if not self.schedule:
            return self._diff(times)
        if not (grid := self._span(times)):
            first, last = format_times(np.array([times.min(), times.max()]), self.zone)
            raise InputError(
                f"The times from {first} to {last} are too far apart for a series that is "
                f"{self.description}. Correct a mistyped time."
            )
        periods, positions = grid
        closed = np.cumsum(~self.is_open(periods))[np.rint(positions).astype(int)]
        return self._diff(times) - self.step * np.diff(closed)

    def is_open(self, times: np.ndarray) -> np.ndarray:
        if self.schedule:
            return self.schedule.is_open(self._to_local(times))
        if self.unit == "business day":
            return np.is_busday(self.dates(times))
        return np.ones(len(times), bool)

    def dates(self, times: np.ndarray) -> np.ndarray:
        # Under a summer's offset, or a winter's, the other season's midnight is an hour away.
        slack = np.timedelta64(1 if _is_offset(self.zone) else 0, "h")
        return (to_local(times, self.zone) + slack).astype("M8[D]")

    def with_schedule(self, times: np.ndarray) -> "Clock":
        """With the closed periods that these times show, if they show any."""
        if self.unit == "second" and self.step % 60 == 0 == _DAY % self.step:
            always = make_open_schedule(self._to_local(times), int(self.step // 60))
        elif self.unit in ("day", "month"):
            always = Schedule()
        else:
            return self
        if not (grid := replace(self, schedule=always)._span(times)):
            return self
        periods, positions = grid
        present = np.bincount(np.rint(positions).astype(int)) > 0
        if present.all():
            return self
        weekly = self.unit == "second" or (self.unit == "day" and self.step == 1)
        schedule = close_empty_periods(always, self._to_local(periods), present, weekly)
        clock = replace(self, schedule=schedule)
        return clock if schedule != always and clock.is_open(times).all() else self

    def _count_open(self) -> list[float]:
        """The open periods of a day and a week, or of a week and a year."""
        assert self.schedule
        months, week = self.schedule.months, self.schedule.week.count("1")
        if self.unit == "month":
            return [12 / self.step - months.count("0")]
        if self.unit == "second":
            days = {x.count("1") for x in self.schedule.days} - {0}
            return sorted({*days, week}) if len(days) == 1 else [week]
        days_open = sum(calendar.monthrange(2001, x + 1)[1] for x in range(12) if months[x] == "1")
        return [week / self.step, round(days_open * week / 7 / self.step)]

    def _to_local(self, times: np.ndarray) -> np.ndarray:
        return to_local(times, self.zone) if self.unit == "second" else self.dates(times)

    @property
    def _wall_zone(self) -> str | None:
        """Opening hours follow daylight saving, which moves periods of over an hour off UTC's."""
        return self.zone if self.schedule and self.step > 3600 else None

    def _span(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """All periods from the first time to the last, and each time's place among them."""
        first = times.min()
        positions = self._diff(np.append(first, times)).cumsum() / self.step
        if (count := round(positions.max())) > _MAX_SCHEDULED + MAX_EMPTY_PER_ROW * len(times):
            return None
        return np.append(first, self._list_all(first, count)), positions

    def _list_all(self, last_time: Any, count: int) -> np.ndarray:
        """As `after`, but with the closed periods."""
        ahead = np.arange(1, count + 1) * self.step
        if self.unit in ("row", "number"):
            return float(last_time or 0) + ahead
        last = np.array([last_time], "M8[us]")
        if self.unit == "second":
            zone = self._wall_zone
            return to_utc(to_local(last, zone) + np.rint(ahead * 1e6).astype("m8[us]"), zone)
        day, ahead = self.dates(last), ahead.astype(int)
        if self.unit == "month":
            months = day.astype("M8[M]") + ahead
            days = np.minimum(
                months.astype("M8[D]") + (self.day - 1), (months + 1).astype("M8[D]") - 1
            )
        else:
            days = day + ahead if self.unit == "day" else np.busday_offset(day, ahead, "backward")
        return to_utc(days + (to_local(last, self.zone) - day), self.zone)

    def _diff(self, times: np.ndarray) -> np.ndarray:
        """As `gaps`, but with the closed periods."""
        if self.unit in ("row", "number"):
            return np.diff(times)
        if self.unit == "second":
            return np.diff(to_local(times, self._wall_zone)) / np.timedelta64(1, "s")
        if self.unit == "month":
            return np.diff(self.dates(times).astype("M8[M]")).astype(float)
        if self.unit == "day":
            return np.diff(to_local(times, self.zone)) / np.timedelta64(1, "D")
        days = self.dates(times)
        return np.busday_count(days[:-1], days[1:]).astype(float)


@dataclass(frozen=True, eq=False)
class Grid:
    clock: Clock
    positions: np.ndarray  # [rows] periods since the first row of the series


def fit_grid(records: Records, clock: Clock | None = None) -> Grid:
    """Find each row's period. The frequency is inferred unless `clock` gives it."""
    starts, sizes = records.bounds[:-1], np.diff(records.bounds)
    periods = np.ones(len(records), np.int64)
    if (times := records.times) is not None and (clock is None or clock.unit != "row"):
        later = np.delete(np.arange(len(records)), starts)  # the rows that follow another
        if clock and (clock.unit == "number") != (times.dtype.kind == "f"):
            raise InputError(
                f"{records.name} has times such as {format_times(times[0])[0]}, and the model's "
                f"are {'numbers' if clock.unit == 'number' else 'dates'}. Give times of that kind."
            )
        if times.dtype.kind == "f" and abs(times).max() > MAX_TIME:
            place = records.place(int(abs(times).argmax()))
            raise InputError(f"{place}: the time is beyond {MAX_TIME:g}. Correct or rescale it.")
        given = clock is not None
        if clock:
            _check_open(records, times, clock := replace(clock, zone=records.zone))
        else:
            clock = _find_schedule(_infer_clock(records, times, later), times)
        periods[later] = _count_periods(records, times, later, clock, given)
        has_hours = clock.unit == "second" and clock.schedule and "0" in clock.schedule.week
        if has_hours and _is_offset(records.zone) and not given and periods.max() > 1:
            warn(
                f"{records.name} is {clock.description} at the UTC offset {records.zone}, with "
                "gaps. If its hours follow daylight saving, set timezone, such as 'Europe/Paris'."
            )
    positions = periods.cumsum()
    return Grid(clock or Clock(), positions - np.repeat(positions[starts], sizes))


def drop_closed_rows(
    records: Records, targets: Sequence[str], clock: Clock | None = None
) -> Records:
    """Without the rows of closed periods, if they are there with empty `targets`."""
    if (times := records.times) is None or times.dtype.kind != "M" or not targets:
        return records
    has_reading = np.any([np.isfinite(records.numbers(x)) for x in targets], axis=0)
    if has_reading.all() or not has_reading.any():
        return records
    if clock is None:
        clock = _find_schedule(replace(fit_grid(records).clock, schedule=None), times[has_reading])
    kept = has_reading | replace(clock, zone=records.zone).is_open(times)
    kept[records.bounds[:-1]] |= ~np.logical_or.reduceat(kept, records.bounds[:-1])
    return records.select(kept)


def _is_offset(zone: str | None) -> bool:
    return zone is not None and zone[0] in "+-"


def _find_schedule(clock: Clock, times: np.ndarray) -> Clock:
    # Business days may have a third day off, and Mon, Wed, Fri looks like every second day.
    if clock.unit == "business day" or (clock.unit == "day" and 1 < clock.step < 7):
        daily = Clock("day", zone=clock.zone).with_schedule(times)
        if daily.schedule and "0" in daily.schedule.week and daily.schedule != _BUSINESS_DAYS:
            return daily
    return clock.with_schedule(times)


def _check_open(records: Records, times: np.ndarray, clock: Clock) -> None:
    for row in np.flatnonzero(~clock.is_open(times))[:1]:
        zone = " If its local time is another, set timezone." if records.zone else ""
        raise InputError(
            f"{records.place(row)}: the time {format_times(times[row], records.zone)[0]} is in a "
            f"closed period. The model's data was {clock.description}. Remove such rows, or train "
            f"again on data that has them.{zone}"
        )


def _count_periods(
    records: Records, times: np.ndarray, later: np.ndarray, clock: Clock, given: bool
) -> np.ndarray:
    exact = clock.gaps(times)[later - 1] / clock.step
    periods = np.rint(exact)
    slack = {"month": 0, "day": min(_JITTER, 1.1 / clock.step)}.get(clock.unit, _JITTER)
    off = (periods < 1) | (abs(exact - periods) > slack)

    def describe(index: np.intp) -> str:
        row = later[index]
        before, time = format_times(times[row - 1 : row + 1], records.zone)
        return f"{records.place(row)}: the time {time} follows {before}"

    if given and (off.any() or (len(periods) > 1 and periods.min() > 1)):
        raise InputError(
            f"{describe(off.argmax())}, and the model's data was {clock.description}. Correct the "
            "time, or resample the data to that frequency."
        )
    if off.any():
        raise InputError(
            f"{describe(off.argmax())}, which does not fit a series that is {clock.description}. "
            f"Correct the time, {_RESAMPLE}"
        )
    if (empty := (periods - 1).sum()) > (limit := MAX_EMPTY + MAX_EMPTY_PER_ROW * len(records)):
        raise InputError(
            f"{describe(periods.argmax())}. The series is {clock.description}, so its gaps hold "
            f"{empty:,.0f} periods, past the limit of {limit:,} for {len(records):,} rows. Correct "
            f"a mistyped time, {_RESAMPLE}"
        )
    return periods


def _infer_clock(records: Records, times: np.ndarray, later: np.ndarray) -> Clock:
    if not len(later) or not (np.diff(times)[later - 1].astype(float) > 0).all():
        raise InputError(
            f"{records.name} needs two rows or more in a series, each with a time of its own, to "
            "show its frequency. Add rows, or check time_column and id_column."
        )

    def usual_gaps(clock: Clock) -> np.ndarray:
        """The gaps of one period. A few shorter ones are mistakes."""
        gaps = clock.gaps(times)[later - 1]
        short = np.quantile(gaps, 0.1, method="lower")
        return gaps[(gaps >= 0.6 * short) & (gaps <= 1.6 * short)]

    if times.dtype.kind == "f":
        return Clock("number", _round_mean(usual_gaps(Clock("number"))))
    daily = Clock("day", zone=records.zone)
    days = float(np.median(gaps := usual_gaps(daily)))
    if days < 0.9 or (days < 7 and abs(days - round(days)) > 0.1):
        seconds = usual_gaps(Clock("second"))
        unit = next((x for x in (3600, 60) if seconds.mean() > 0.9 * x), 1)
        return Clock("second", round(_round_mean(seconds / unit) * unit, 6), zone=records.zone)
    dates = daily.dates(times)
    if days > 27:
        day = (dates - dates.astype("M8[M]")).astype(int) + 1
        ends = (dates + 1).astype("M8[M]") > dates.astype("M8[M]")
        common = 31 if ends.mean() > 0.6 else int(np.bincount(day).argmax())
        monthly = Clock("month", 1, common, records.zone)
        aligned = ((day == common) | (ends & (day < common))).mean() > 0.9
        if aligned or (np.ptp(gaps) > 0.5 and abs(days - round(days / _MONTH) * _MONTH) < 4):
            return replace(monthly, step=max(int(np.median(usual_gaps(monthly))), 1))
    weekends = (
        np.diff(dates)[later - 1].astype(int) > np.busday_count(dates[:-1], dates[1:])[later - 1]
    )
    if round(days) == 1 and weekends.any() and np.is_busday(dates).all():
        return Clock("business day", zone=records.zone)
    return replace(daily, step=round(days))


def _round_mean(gaps: np.ndarray) -> float:
    """The mean in the fewest digits that its jitter allows."""
    mean, median = gaps.mean(), np.median(gaps)
    if np.isclose(gaps, median, rtol=1e-9, atol=0).mean() > 0.8:
        mean, error = median, 0.0
    else:
        error = 2 * gaps.std() / np.sqrt(len(gaps))
    rounded = (float(f"{mean:.{digits}g}") for digits in range(1, 18))
    return next(x for x in rounded if abs(x - mean) <= error + 1e-9 * mean)
