"""Reads a run's series, and splits each by time."""

import hashlib
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_seq.data.series import Clock, Records, format_times, on_grid, parse_times, read_records
from keras_seq.data.series.grid import MOST_EMPTY, MOST_EMPTY_A_ROW
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.schema import Schema, inferred
from keras_seq.tasks.forecast.series import Series
from keras_seq.tasks.options import is_fraction

_VALIDATION = 0.15
_PARTS = {"val": "validation", "test": "test"}


@dataclass(frozen=True)
class Inputs:
    schema: Schema
    series: list[Series]
    horizon: int
    unused: list[str]  # columns

    @property
    def fingerprints(self) -> dict[str, str]:
        digests = {name: hashlib.sha256() for name in ("train", *_PARTS)}
        for one in self.series:
            for name, steps in one.parts.items():
                digests[name].update(str(len(steps)).encode())
                digests[name].update(one.values[steps.start : steps.stop].tobytes())
        return {name: digest.hexdigest() for name, digest in digests.items()}

    def steps(self, part: str) -> int:
        return sum(len(one.parts[part]) for one in self.series)


def read_inputs(data: Any, options: Options) -> Inputs:
    wanted = [
        x for x in (*(options.target or ()), *(options.covariates or ())) if isinstance(x, str)
    ]
    records = read_records(data, options, wanted)
    grid = on_grid(records)
    lengths = _lengths(records, grid.positions, options)
    horizon = options.horizon or min((*grid.clock.seasons, 1)[0], max(1, lengths.max() // 6))
    splits = [_split(int(length), int(horizon), options) for length in lengths]
    _check_long_enough(records, splits, horizon, options)
    stops = np.repeat([parts["train"].stop for parts in splits], np.diff(records.bounds))
    schema = inferred(records, grid.clock, grid.positions < stops, options)
    series = [
        replace(one.until(parts["test"].stop, grid.clock), parts=parts)
        for one, parts in zip(schema.series(records, grid), splits, strict=True)
        if parts["train"]
    ]
    for part, option in _PARTS.items():
        if not _is_size(more := getattr(options, option)):
            name = (
                None if isinstance(more, str) or hasattr(more, "suffix") else f"the {option} data"
            )
            series = _continued(
                series, *schema.read(more, options, name), part, grid.clock, horizon
            )
    for part, option in {"train": "training", **_PARTS}.items():
        steps = [x.values[x.parts[part].start : x.parts[part].stop, schema.places] for x in series]
        if sum(map(len, steps)) and not any(np.isfinite(x).any() for x in steps):
            raise InputError(
                f"The {option} steps of {records.name} have no reading of {schema.targets!r:.200}. "
                "Remove the empty rows at its end, or set end to the time of the last reading."
            )
    return Inputs(
        schema, series, int(horizon), [x for x in records.columns if x not in schema.columns]
    )


def _is_size(option: Any) -> bool:
    return option is None or is_fraction(option)


def _lengths(records: Records, positions: np.ndarray, options: Options) -> np.ndarray:
    """Each series' steps, up to `end`."""
    counted = positions + 1
    if options.end is not None and records.times is None:
        if not str(options.end).isdecimal():
            raise InputError(f"{records.name} has no times, so end must be a number of rows.")
        counted = np.minimum(counted, int(options.end))
    elif options.end is not None:
        counted = counted * (records.times <= parse_times([options.end], options, records)[0])
    if not counted.any():
        raise InputError(
            f"end={options.end!r} is before the first row of {records.name}. Raise it."
        )
    return np.maximum.reduceat(counted, records.bounds[:-1])


def _split(length: int, horizon: int, options: Options) -> dict[str, range]:
    """A series that is too short for a part has none of it."""

    def steps(option: Any) -> int:
        if option is None or not _is_size(option):
            return 0
        return int(option) if option >= 1 else max(round(option * length), bool(option))

    test = steps(options.test) if steps(options.test) < length else 0
    share = _VALIDATION if options.validation is None else options.validation
    held = max(steps(share), horizon) if _is_size(share) else 0
    held *= length - test - held >= horizon + 2
    first, second = length - test - held, length - test
    return {"train": range(first), "val": range(first, second), "test": range(second, length)}


def _check_long_enough(
    records: Records, splits: list[dict[str, range]], horizon: int, options: Options
) -> None:
    tested = is_fraction(options.test) and options.test > 0
    if tested and not _is_size(options.validation):
        raise InputError(
            "The test steps must follow the validation data. Give test as data too, or give "
            "validation as a fraction."
        )
    needed = ["val"] * _is_size(options.validation) + ["test"] * bool(tested)
    short = [len(x["train"]) < horizon + 2 or not all(x[part] for part in needed) for x in splits]
    if all(short):
        longest = max(parts["test"].stop for parts in splits)
        whose = "Its longest series has" if len(splits) > 1 else "It has"
        raise InputError(
            f"{records.name} is too short for horizon={horizon}. {whose} {longest:,} steps, and "
            f"needs {horizon + 2:,} to train on and at least {horizon:,} to validate on, before "
            "any test steps. Lower horizon, validation or test, or give more rows."
        )
    if any(short):
        warnings.warn(
            f"{sum(short):,} of the series in {records.name}, such as "
            f"{records.ids[short.index(True)]!r:.60}, are too short for horizon={horizon}. "
            "They are not validated on.",
            stacklevel=2,
        )


def _continued(
    series: list[Series],
    records: Records,
    more: list[Series],
    part: str,
    clock: Clock,
    horizon: int,
) -> list[Series]:
    option, by_id = _PARTS[part], {one.id: one for one in series}
    if len(series) == len(more) == 1:
        more = [replace(more[0], id=series[0].id)]
    for new, row in zip(more, records.bounds, strict=False):
        if new.id not in by_id:
            raise InputError(
                f"{records.place(row)}: the series {new.id!r:.60} is not in the training data, and "
                f"{option} must continue that. To score other series, use the model's evaluate."
            )
        if part == "val" and len(new) < horizon:
            raise InputError(
                f"{records.place(row)}: this validation series has {len(new):,} steps, fewer than "
                f"horizon={horizon}. Give more of it, or lower horizon."
            )
        old = by_id[new.id]
        timed = old.last is not None and new.first is not None
        gap = clock.steps(old.last, new.first) - 1 if timed else 0
        if not 0 <= gap <= MOST_EMPTY + MOST_EMPTY_A_ROW * len(old):
            first, last = format_times(np.array([new.first, old.last]), records.zone)
            raise InputError(
                f"{records.place(row)}: the {option} data starts at {first}, and the steps before "
                f"it end at {last}. It must continue them. Correct it, or give {option} as a "
                "fraction."
            )
        values = np.concatenate(
            [old.values, np.full((gap, old.values.shape[1]), np.nan), new.values]
        )
        parts = old.parts | {
            "test": range(len(values), len(values)),
            part: range(len(old) + gap, len(values)),
        }
        by_id[new.id] = replace(old, values=values, last=new.last if timed else None, parts=parts)
    return list(by_id.values())
