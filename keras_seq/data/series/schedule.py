"""The hours, weekdays and months in which a series has readings, such as a shop's opening hours."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

_MINUTES_PER_DAY = 1440
_MONDAY = np.datetime64("1970-01-05", "us")
_WEEKDAYS = "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"
_MONTHS = "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"
_MAX_CHANCE = 1e-3  # that random gaps leave some hour, weekday or month always empty


@dataclass(frozen=True)
class Schedule:
    """Masks with 1 for open and 0 for closed, like NumPy's `weekmask`. Times are local."""

    months: str = "1" * 12
    week: str = "1" * 7  # each period from Monday on, or each day if a period is a day or longer
    offset: int = 0  # minutes from midnight to the day's first period

    @property
    def days(self) -> list[str]:
        """The mask of each weekday."""
        size = len(self.week) // 7
        return [self.week[day * size : (day + 1) * size] for day in range(7)]

    @property
    def description(self) -> str:
        parts = []
        if "0" in self.week:
            for mask in dict.fromkeys(x for x in self.days if "1" in x):
                names = _describe_runs([x == mask for x in self.days], _WEEKDAYS)
                parts.append(f"{names} {self._describe_hours(mask)}" if "0" in mask else names)
        if "0" in self.months:
            parts.append(f"not in {_describe_runs([x == '0' for x in self.months], _MONTHS)}")
        return "; ".join(parts)

    def is_open(self, times: np.ndarray) -> np.ndarray:
        months, periods = self.locate(times)
        return _parse_mask(self.months)[months] & _parse_mask(self.week)[periods]

    def locate(self, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each time's index in `months` and in `week`. It goes to the nearest period."""
        per_day = len(self.week) // 7
        minutes = (times - _MONDAY) / np.timedelta64(1, "m") - self.offset
        periods = np.rint(minutes * per_day / _MINUTES_PER_DAY).astype(int)
        days = _MONDAY.astype("M8[D]") + periods // per_day
        return days.astype("M8[M]").astype(int) % 12, periods % len(self.week)

    def _describe_hours(self, mask: str) -> str:
        minutes = range(self.offset, _MINUTES_PER_DAY, _MINUTES_PER_DAY // len(mask))
        names = [f"{x // 60:02}:{x % 60:02}" for x in minutes]
        return _describe_runs([x == "1" for x in mask], names)


def make_open_schedule(times: np.ndarray, minutes: int) -> Schedule:
    """With periods of that many minutes, at the local `times`, and none of them closed."""
    offsets = np.rint((times - _MONDAY) / np.timedelta64(1, "m")).astype(int) % minutes
    week = "1" * (7 * _MINUTES_PER_DAY // minutes)
    return Schedule(week=week, offset=int(np.bincount(offsets).argmax()))


def close_empty_periods(
    schedule: Schedule, times: np.ndarray, present: np.ndarray, weekly: bool
) -> Schedule:
    """Close what never has a row, if that happens too often for the other gaps to explain it.

    `times` are all periods from the first row to the last, and `present` marks those with a row.
    Without `weekly`, only months can close.
    """
    months, periods = schedule.locate(times)
    per_day, week = len(schedule.week) // 7, np.arange(len(schedule.week))
    # The periods of a week are grouped by weekday, by time of day, and then taken one by one.
    groupings = [week // per_day, week % per_day, week] if weekly else []

    def find_closed(keys: np.ndarray, size: int, is_open: np.ndarray, rate: float) -> np.ndarray:
        recurs = is_open & (np.diff(keys, prepend=-1) != 0)
        counts = np.bincount(keys[recurs], minlength=size)
        is_empty = np.bincount(keys[present], minlength=size) == 0
        return is_empty & (counts > 1) & (size * rate**counts < _MAX_CHANCE)

    # What stays open raises the rate of random gaps, which may in turn open more.
    rate, new_rate = -1.0, 0.0
    while new_rate > rate:
        rate = new_rate
        open_months = ~find_closed(months, 12, np.ones_like(present), rate)
        is_open, open_week = open_months[months], np.ones(len(week), bool)
        for groups in groupings:
            open_week &= ~find_closed(groups[periods], groups.max() + 1, is_open, rate)[groups]
            is_open &= open_week[periods]
        new_rate = ((is_open & ~present).sum() + 1) / (is_open.sum() + 2)
    return replace(schedule, months=_format_mask(open_months), week=_format_mask(open_week))


def _parse_mask(mask: str) -> np.ndarray:
    return np.array(list(mask)) == "1"


def _format_mask(mask: np.ndarray) -> str:
    return "".join(np.where(mask, "1", "0"))


def _describe_runs(chosen: Sequence[bool], names: Sequence[str]) -> str:
    """Such as "Mon-Thu, Sun"."""
    runs = re.finditer("1+", _format_mask(np.array(chosen)))
    ends = (dict.fromkeys([names[run.start()], names[run.end() - 1]]) for run in runs)
    return ", ".join(map("-".join, ends))
