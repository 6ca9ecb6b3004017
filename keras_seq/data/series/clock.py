"""The step of a regular series, on the calendar or on a line of numbers."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from keras_seq.data.series.zones import to_local, to_utc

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


@dataclass(frozen=True)
class Clock:
    unit: Unit = "row"
    step: float = 1
    day: int = 1  # of the month, where the unit is one. 31 is any month's last
    zone: str | None = None  # whose calendar counts the days

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Clock":
        return cls(**stored)

    def stored(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def description(self) -> str:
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
        """At most two natural periods in steps, shortest first."""
        cycles = _CYCLES.get(self.unit, ())
        if self.unit == "second" and self.step >= 60:  # a day matters more than an hour
            cycles = cycles[1:3] if self.step < 300 else cycles[2:]
        periods = [x / self.step for x in cycles]
        return tuple(round(x) for x in periods if x > 1.5 and (x > 20 or abs(x - round(x)) < 1e-6))[
            :2
        ]

    def after(self, last_time: Any, count: int) -> np.ndarray:
        """The next times. Without times they are the numbers after `last_time`, or after 0."""
        ahead = np.arange(1, count + 1) * self.step
        if self.unit in ("row", "number"):
            return float(last_time or 0) + ahead
        last = np.array([last_time], "M8[us]")
        if self.unit == "second":
            return last + np.rint(ahead * 1e6).astype("m8[us]")
        day, ahead = self.dates(last), ahead.astype(int)
        if self.unit == "month":
            months = day.astype("M8[M]") + ahead
            days = np.minimum(
                months.astype("M8[D]") + (self.day - 1), (months + 1).astype("M8[D]") - 1
            )
        else:
            days = day + ahead if self.unit == "day" else np.busday_offset(day, ahead, "backward")
        return to_utc(days + (to_local(last, self.zone) - day), self.zone)

    def steps(self, earlier: Any, later: Any) -> int:
        """The nearest whole number of steps from one time to the other."""
        kind = float if self.unit in ("row", "number") else "M8[us]"
        return round(self.gaps(np.array([earlier, later], kind))[0] / self.step)

    def gaps(self, times: np.ndarray) -> np.ndarray:
        """From each time to the next, in the clock's unit."""
        if self.unit in ("row", "number"):
            return np.diff(times)
        if self.unit == "second":
            return np.diff(times) / np.timedelta64(1, "s")
        if self.unit == "month":
            return np.diff(self.dates(times).astype("M8[M]")).astype(float)
        if self.unit == "day":
            return np.diff(to_local(times, self.zone)) / np.timedelta64(1, "D")
        days = self.dates(times)
        return np.busday_count(days[:-1], days[1:]).astype(float)

    def dates(self, times: np.ndarray) -> np.ndarray:
        # Under a summer's offset, or a winter's, the other season's midnight is an hour away.
        slack = np.timedelta64(1 if self.zone and self.zone[0] in "+-" else 0, "h")
        return (to_local(times, self.zone) + slack).astype("M8[D]")
