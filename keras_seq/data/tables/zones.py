"""Moves times between UTC and a zone, and writes them."""

from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.tables.cells import Place
from keras_seq.errors import InputError


def offset_name(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def zone_name(times: pd.Series) -> str | None:
    """The zone's name if pandas can read it back, or else the latest UTC offset."""
    if (zone := times.dt.tz) is None:
        return None
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or (times.max().isoformat()[-6:] if times.notna().any() else "UTC")


def localize(times: np.ndarray, zone: str, series: np.ndarray, place: Place) -> np.ndarray:
    """Convert local times to UTC. In the hour that comes twice, the order of the rows decides."""
    local = pd.DatetimeIndex(times)
    first, second = (
        local.tz_localize(zone, np.full(len(times), summer), "NaT").to_numpy("M8[us]", copy=True)
        for summer in (True, False)
    )
    for row in np.flatnonzero(np.isnat(first))[:1]:
        raise InputError(
            f"{place(row)}: {local[row]} does not exist in {zone}, where the clocks went forward. "
            "Correct it. If these times ignore daylight saving, set timezone to an offset such as "
            "'+01:00'."
        )
    rows = np.flatnonzero(first != second)
    if (times[1:] < times[:-1]).sum() > (times[1:] > times[:-1]).sum():  # the latest come first
        rows = rows[::-1]
    twice = pd.DataFrame({"series": series[rows], "time": times[rows]})
    again, has_pair = twice.duplicated(), twice.duplicated(keep=False)
    after_change = again.groupby([twice["series"], twice["time"].dt.date]).cummax()
    rows = rows[np.asarray(again | (after_change & ~has_pair), bool)]
    first[rows] = second[rows]
    return first


def to_local(times: np.ndarray, zone: str | None) -> np.ndarray:
    """Convert UTC times to the zone's local time."""
    if zone is None:
        return times
    return pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None).to_numpy("M8[us]")


def to_utc(times: np.ndarray, zone: str | None) -> np.ndarray:
    """Convert local times to UTC. An hour that is skipped or repeated gets either offset."""
    near = times - (to_local(times, zone) - times)
    return times - (to_local(near, zone) - near)


def format_times(times: Any, zone: str | None = None) -> list[str]:
    """ISO 8601, in the shortest form that is exact for all. Numbers drop needless decimals."""
    times = np.atleast_1d(times)
    if times.dtype.kind != "M":
        return [f"{x:.0f}" if x.is_integer() else f"{x:.15g}" for x in times.astype(float).tolist()]
    local = to_local(times := times.astype("M8[us]"), zone)
    units = ("D", "s", "ms", "us")[zone is not None :]
    exact = next(
        (x for unit in units if ((x := local.astype(f"M8[{unit}]")) == local).all()), local
    )
    texts = [text.replace("T", " ") for text in exact.astype(str).tolist()]
    if zone is None:
        return texts
    offsets = ((local - times) // np.timedelta64(1, "m")).tolist()
    return [text + offset_name(offset) for text, offset in zip(texts, offsets, strict=True)]
