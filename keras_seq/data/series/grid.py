"""Places the rows of each series on a regular grid of times."""

from dataclasses import dataclass, replace

import numpy as np

from keras_seq.data.series.clock import Clock
from keras_seq.data.series.records import Records
from keras_seq.data.series.zones import format_times
from keras_seq.errors import InputError

MOST_EMPTY, MOST_EMPTY_A_ROW = 1000, 10  # steps without a row: so many, and so many more a row
MOST_TIME = 1e100  # whose square still has room

_JITTER = 0.25  # of a step
_MONTH = 365.25 / 12
_RESAMPLE = "resample the data to one step, or use the irregular task."


@dataclass(frozen=True, eq=False)
class Grid:
    clock: Clock
    positions: np.ndarray  # [rows] steps from the first row of the series


def on_grid(records: Records, clock: Clock | None = None) -> Grid:
    """The clock is inferred unless a trained run gives its own."""
    starts, sizes = records.bounds[:-1], np.diff(records.bounds)
    steps = np.ones(len(records), np.int64)
    if (times := records.times) is not None and (clock is None or clock.unit != "row"):
        later = np.delete(np.arange(len(records)), starts)  # the rows that follow another
        if clock and (clock.unit == "number") != (times.dtype.kind == "f"):
            raise InputError(
                f"{records.name} has times such as {format_times(times[0])[0]}, and the model's "
                f"are {'numbers' if clock.unit == 'number' else 'dates'}. Give times of that kind."
            )
        if times.dtype.kind == "f" and abs(times).max() > MOST_TIME:
            place = records.place(int(abs(times).argmax()))
            raise InputError(f"{place}: the time is beyond {MOST_TIME:g}. Mend or rescale it.")
        given = clock is not None
        clock = replace(clock, zone=records.zone) if clock else _inferred(records, times, later)
        steps[later] = _steps(records, times, later, clock, given)
    positions = steps.cumsum()
    return Grid(clock or Clock(), positions - np.repeat(positions[starts], sizes))


def _steps(
    records: Records, times: np.ndarray, later: np.ndarray, clock: Clock, given: bool
) -> np.ndarray:
    exact = clock.gaps(times)[later - 1] / clock.step
    steps = np.rint(exact)
    slack = {"month": 0, "day": min(_JITTER, 1.1 / clock.step)}.get(clock.unit, _JITTER)
    off = (steps < 1) | (abs(exact - steps) > slack)
    if clock.unit == "business day":
        off |= ~np.is_busday(clock.dates(times))[later]

    def described(index: np.intp) -> str:
        row = later[index]
        before, time = format_times(times[row - 1 : row + 1], records.zone)
        return f"{records.place(row)}: the time {time} follows {before}"

    if given and (off.any() or (len(steps) > 1 and steps.min() > 1)):
        raise InputError(
            f"{described(off.argmax())}, and the model's data was {clock.description}. Correct the "
            "time, or resample the data to that step."
        )
    if off.any():
        raise InputError(
            f"{described(off.argmax())}, which does not fit a series that is {clock.description}. "
            f"Correct the time, {_RESAMPLE}"
        )
    if (empty := (steps - 1).sum()) > (most := MOST_EMPTY + MOST_EMPTY_A_ROW * len(records)):
        raise InputError(
            f"{described(steps.argmax())}. The series is {clock.description}, so its gaps hold "
            f"{empty:,.0f} steps, past the limit of {most:,} for {len(records):,} rows. Correct a "
            f"mistyped time, {_RESAMPLE}"
        )
    return steps


def _inferred(records: Records, times: np.ndarray, later: np.ndarray) -> Clock:
    if not len(later) or not (np.diff(times)[later - 1].astype(float) > 0).all():
        raise InputError(
            f"{records.name} needs two rows or more in a series, each with a time of its own, to "
            "show its step. Add rows, or check time_column and id_column."
        )

    def usual(clock: Clock) -> np.ndarray:
        """The gaps of one step. A few shorter ones are mistakes."""
        gaps = clock.gaps(times)[later - 1]
        short = np.quantile(gaps, 0.1, method="lower")
        return gaps[(gaps >= 0.6 * short) & (gaps <= 1.6 * short)]

    if times.dtype.kind == "f":
        return Clock("number", _round_mean(usual(Clock("number"))))
    daily = Clock("day", zone=records.zone)
    days = float(np.median(gaps := usual(daily)))
    if days < 0.9 or (days < 7 and abs(days - round(days)) > 0.1):
        seconds = usual(Clock("second"))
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
            return replace(monthly, step=max(int(np.median(usual(monthly))), 1))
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
