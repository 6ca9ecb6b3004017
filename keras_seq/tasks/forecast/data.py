"""Reads a run's series, and splits each by time."""

import hashlib
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keras_seq._formatting import format_count
from keras_seq.data.series import (
    Clock,
    Grid,
    Records,
    drop_closed_rows,
    fit_grid,
    format_times,
    parse_times,
    read_records,
)
from keras_seq.data.series.grid import MAX_EMPTY, MAX_EMPTY_PER_ROW
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.options import is_fraction
from keras_seq.tasks.base.splits import PART_NAMES, Splits
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.schema import MAX_CATEGORIES, Schema, infer_schema, list_targets
from keras_seq.tasks.forecast.series import Part, Series
from keras_seq.tasks.series.inspection import inspect_records

_DEFAULT_VALIDATION = 0.15


@dataclass(frozen=True, kw_only=True)
class SeriesSplits(Splits[Part]):
    schema: Schema
    horizon: int

    @property
    def series(self) -> list[Series]:
        """Each with the rows of all parts."""
        return self.train.series


def read_splits(source: Any, options: Options) -> SeriesSplits:
    return _split(*_read(source, options), options)


def inspect_series(source: Any, options: Options) -> Inspection:
    records, grid = _read(source, options)
    schema = (data := _split(records, grid, options)).schema
    roles = {"Targets": schema.targets}
    roles |= {"Covariates": schema.past_covariates, "Known in advance": schema.future_covariates}
    for name in schema.unused or ():
        if options.covariates is not None and name not in options.covariates:
            cause = "not in covariates"
        elif name in records.counters:
            cause = "numbers the rows"
        else:
            many = "" if records.is_numeric(name) else f", or over {MAX_CATEGORIES} categories"
            cause = f"constant in training{many}"
        roles.setdefault(f"Not used ({cause})", []).append(name)
    skipped, gaps = np.maximum(np.diff(grid.positions) - 1, 0), "none"
    for row in np.flatnonzero(skipped)[:1] + 1:
        gaps = f"{format_count(skipped.sum(), 'period')}, first before {records.place(row)}"
    missing = np.isnan(np.concatenate([one.values for one in data.series])).sum(axis=0)
    facts = {
        "Step": schema.clock.description,
        "Gaps": gaps,
        "Missing values": dict(zip(schema.columns, missing, strict=True)),
        "Split": f"{data.describe()} periods, for horizon {data.horizon}",
    }
    return inspect_records(records, roles, facts, schema.categories)


def _read(source: Any, options: Options) -> tuple[Records, Grid]:
    stored = _load_schema(options)
    if stored and options.init:
        return stored.read_records(source, options)
    names = [column for column in options.chosen_columns if isinstance(column, str)]
    records, clock = read_records(source, options, names), stored.clock if stored else None
    records = drop_closed_rows(records, list_targets(records, options), clock)
    return records, fit_grid(records, clock)


def _load_schema(options: Options) -> Schema | None:
    """Resuming and `init` keep the columns and the step, however they would be inferred now."""
    design = options.read_earlier_config().get("design", {})
    return Schema.from_config(design["schema"]) if "schema" in design else None


def _split(records: Records, grid: Grid, options: Options) -> SeriesSplits:
    stored = _load_schema(options)
    lengths = _count_rows(records, grid.positions, stored, options)
    shortest_season = (*grid.clock.seasons, 1)[0]
    horizon = int(options.horizon or min(shortest_season, max(1, lengths.max() // 6)))
    splits = [_split_rows(int(length), horizon, options) for length in lengths]
    _check_long_enough(records, splits, horizon, options)
    train_stops = np.repeat([parts["train"].stop for parts in splits], np.diff(records.bounds))
    is_training = grid.positions < train_stops
    schema = stored or infer_schema(records, grid.clock, is_training, options)
    series = [
        replace(one.truncate(parts["test"].stop, grid.clock), parts=parts)
        for one, parts in zip(schema.make_series(records, grid, is_training), splits, strict=True)
        if parts["train"]
    ]
    for part in ("val", "test"):
        option = PART_NAMES[part]
        if not _is_size(later := getattr(options, option)):
            is_path = isinstance(later, str) or hasattr(later, "suffix")
            table = schema.read(later, options, None if is_path else f"the {option} data")
            added = list(map(schema.split_off_future, table[1]))
            series = _append_part(series, table[0], added, part, grid.clock, horizon)
    _warn_of_bounds(records, series, schema, options)
    parts = {name: Part(series, name) for name in PART_NAMES}
    for one_part in filter(None, parts.values()):
        _check_has_targets(one_part, schema, records)
    return SeriesSplits(
        parts={name: part for name, part in parts.items() if part},
        fingerprints={name: _compute_fingerprint(part) for name, part in parts.items()},
        schema=schema,
        horizon=horizon,
    )


def _is_size(option: Any) -> bool:
    """Whether `validation` or `test` takes rows from the data, and is not more data."""
    return option is None or is_fraction(option)


def _count_rows(
    records: Records, positions: np.ndarray, stored: Schema | None, options: Options
) -> np.ndarray:
    """The length of each series up to `end`, with its gaps, and without its future."""
    counts = positions + 1
    targets = stored.find_targets(records) if stored else list_targets(records, options)
    if options.future_covariates and targets:
        has_reading = np.isfinite([records.numbers(x) for x in targets]).any(axis=0)
        counts = np.where(has_reading, counts, 0) if has_reading.any() else counts
    if options.end is not None and records.times is None:
        if not str(options.end).isdecimal():
            raise InputError(f"{records.name} has no times, so end must be a number of rows.")
        counts = np.minimum(counts, int(options.end))
    elif options.end is not None:
        end = parse_times([options.end], options, records)[0]
        counts = np.where(records.times <= end, counts, 0)
    if not counts.any():
        raise InputError(
            f"end={options.end!r} is before the first row of {records.name}. Raise it."
        )
    return np.maximum.reduceat(counts, records.bounds[:-1])


def _split_rows(length: int, horizon: int, options: Options) -> dict[str, range]:
    """A series that is too short for a part has none of it."""

    def count(size: Any) -> int:
        if size is None or not _is_size(size):
            return 0
        return int(size) if size >= 1 else max(round(size * length), bool(size))

    test = count(options.test) if count(options.test) < length else 0
    size = _DEFAULT_VALIDATION if options.validation is None else options.validation
    validation = max(count(size), horizon) if _is_size(size) else 0
    if length - test - validation < horizon + 2:
        validation = 0
    first, second = length - test - validation, length - test
    return {"train": range(first), "val": range(first, second), "test": range(second, length)}


def _check_long_enough(
    records: Records, splits: list[dict[str, range]], horizon: int, options: Options
) -> None:
    needed = ["val"] if _is_size(options.validation) else []
    if is_fraction(options.test) and options.test > 0:
        if not needed:
            raise InputError(
                "The test rows must follow the validation data. Give test as data too, or give "
                "validation as a fraction."
            )
        needed.append("test")
    short = [len(x["train"]) < horizon + 2 or not all(x[part] for part in needed) for x in splits]
    if all(short):
        longest = max(parts["test"].stop for parts in splits)
        whose = "Its longest series has" if len(splits) > 1 else "It has"
        remedy = "Lower horizon, validation or test, or give more rows."
        if options.init:
            remedy = "Put some of the earlier rows before the new ones."
        raise InputError(
            f"{records.name} is too short for horizon={horizon}. {whose} {longest:,} rows, and "
            f"needs {horizon + 2:,} to train on and at least {horizon:,} to validate on, before "
            f"any test rows. {remedy}"
        )
    if any(short):
        warnings.warn(
            f"{sum(short):,} of the series in {records.name}, such as "
            f"{records.ids[short.index(True)]!r:.60}, are too short for horizon={horizon}. "
            "They are not validated on.",
            stacklevel=2,
        )


def _append_part(
    series: list[Series],
    records: Records,
    later: list[Series],
    part: str,
    clock: Clock,
    horizon: int,
) -> list[Series]:
    """Continue each series with its `later` rows, which were read from `records`."""
    option, by_id = PART_NAMES[part], {one.id: one for one in series}
    if len(series) == len(later) == 1:
        if records.id_column and series[0].id not in ("", later[0].id):
            warnings.warn(
                f"{records.name}: the series {later[0].id!r:.60} is read as the continuation of "
                f"{series[0].id!r:.60}. To score another series, use the model's evaluate.",
                stacklevel=2,
            )
        later = [replace(later[0], id=series[0].id)]
    for new, row in zip(later, records.bounds, strict=False):
        if new.id not in by_id:
            raise InputError(
                f"{records.place(row)}: the series {new.id!r:.60} is not in the training data, and "
                f"{option} must continue that. To score other series, use the model's evaluate."
            )
        if part == "val" and len(new) < horizon:
            raise InputError(
                f"{records.place(row)}: this validation series has {len(new):,} rows, fewer than "
                f"horizon={horizon}. Give more of it, or lower horizon."
            )
        old = by_id[new.id]
        has_times = old.last_time is not None and new.first_time is not None
        gap = clock.steps(old.last_time, new.first_time) - 1 if has_times else 0
        if not 0 <= gap <= MAX_EMPTY + MAX_EMPTY_PER_ROW * len(old):
            first, last = format_times(np.array([new.first_time, old.last_time]), records.zone)
            raise InputError(
                f"{records.place(row)}: the {option} data starts at {first}, and the rows before "
                f"it end at {last}. It must continue them. Correct it, or give {option} as a "
                "fraction."
            )
        missing = np.full((gap, old.values.shape[1]), np.nan)
        values = np.concatenate([old.values, missing, new.values])
        parts = old.parts | {
            "test": range(len(values), len(values)),
            part: range(len(old) + gap, len(values)),
        }
        last_time = new.last_time if has_times else None
        by_id[new.id] = replace(
            old, values=values, last_time=last_time, parts=parts, future=new.future
        )
    return list(by_id.values())


def _warn_of_bounds(
    records: Records, series: list[Series], schema: Schema, options: Options
) -> None:
    if options.bounds is None:
        return
    low, high = np.array(options.bounds, float)  # nothing is beyond NaN
    values = np.concatenate([one.values[:, schema.target_indices] for one in series])
    if count := ((values < low) | (values > high)).sum():
        warnings.warn(
            f"{records.name} has {format_count(count, 'reading')} outside bounds={options.bounds}, "
            "where no forecast will be. Check the bounds and the readings.",
            stacklevel=2,
        )


def _check_has_targets(part: Part, schema: Schema, records: Records) -> None:
    if not any(np.isfinite(values[:, schema.target_indices]).any() for values in part.values):
        name = "training" if part.name == "train" else PART_NAMES[part.name]
        raise InputError(
            f"The {name} rows of {records.name} have no reading of {schema.targets!r:.200}. "
            "Remove the empty rows at its end, or set end to the time of the last reading."
        )


def _compute_fingerprint(part: Part) -> str:
    digest = hashlib.sha256()
    for values in part.values:
        digest.update(str(len(values)).encode())
        digest.update(values.tobytes())
    return digest.hexdigest()
