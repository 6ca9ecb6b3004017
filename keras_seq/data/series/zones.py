"""Moves times between UTC and a zone, and writes them."""

from typing import Any

import numpy as np


def offset_name(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"


def to_local(times: np.ndarray, zone: str | None) -> np.ndarray:
    """Convert UTC times to the zone's local time."""
    if zone is None:
        return times
    import pandas as pd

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
