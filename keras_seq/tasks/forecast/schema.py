"""What a forecaster reads from a table, and how a table becomes its series."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import Clock, Grid, Records, SeriesReading, fit_grid, names, read_records
from keras_seq.data.tables.table import normalize_name
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.series import Series, compute_std
from keras_seq.tasks.series.options import MAX_VALUE
from keras_seq.tasks.series.unknown import find_new_columns, warn_of_unknown_variables

MAX_CATEGORIES, MAX_COLUMNS = 100, 1000
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "hour"}
_DATE_PARTS |= {"weekday", "day_of_week", "dayofweek"}
# An outlier is this many times further from the median than the middle 90% of the readings span.
_OUTLIER_FACTOR = 25
_MIN_READINGS_FOR_OUTLIERS = 20


@dataclass(frozen=True)
class Schema:
    columns: list[str]  # the targets and the covariates, in the table's order
    targets: list[str]
    categories: dict[str, list[str]]  # of each categorical covariate, from the training rows
    clock: Clock
    named: bool  # the table had a header
    hints: dict[str, Any]  # how the training table wrote dates and decimals, and its layout
    unused: list[str] | None = None  # its other columns, if the run recorded them

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Schema":
        return replace(cls(**config), clock=Clock.from_config(config["clock"]))

    def get_config(self) -> dict[str, Any]:
        return asdict(self) | {"clock": self.clock.get_config()}

    @property
    def target_indices(self) -> list[int]:
        return [self.columns.index(name) for name in self.targets]

    def read(
        self, data: Any, reading: SeriesReading, name: str | None = None
    ) -> tuple[Records, list[Series]]:
        """Read another table with the columns of the training table."""
        records = read_records(data, reading, (), name, hints=self.hints)
        series = self.make_series(records, fit_grid(records, self.clock))
        if self.named and self.unused is not None:
            new = find_new_columns(records, self.columns + self.unused)
            warn_of_unknown_variables(records.name, new, self.columns)
        return records, series

    def make_series(self, records: Records, grid: Grid) -> list[Series]:
        pairs = zip(self.columns, self._match_columns(records), strict=True)
        rows = np.stack([self._read_column(records, *pair) for pair in pairs], axis=1)
        series = []
        for name, start, stop in zip(records.ids, records.bounds, records.bounds[1:], strict=False):
            values = np.full((grid.positions[stop - 1] + 1, len(self.columns)), np.nan)
            values[grid.positions[start:stop]] = rows[start:stop]
            _warn_of_outliers(records, rows[start:stop], start, self)
            if records.times is None or grid.clock.unit == "row":
                series.append(Series(name, values))
            else:
                series.append(Series(name, values, records.times[start], records.times[stop - 1]))
        return series

    def _match_columns(self, records: Records) -> list[str]:
        """The table's column for each of ours: by name, or by position if either has no names."""
        if self.named and records.named:
            own = {normalize_name(x): x for x in records.columns} | {x: x for x in records.columns}
            for name in self.columns:
                if name not in own and normalize_name(name) not in own:
                    role = "target" if name in self.targets else "covariate"
                    raise InputError(
                        f"{records.name} has no column {name!r}, which is a {role} of the model. "
                        f"Add it, or rename one of {records.columns!r:.500}."
                    )
            return [own.get(name) or own[normalize_name(name)] for name in self.columns]
        headerless = not records.named and not self.named
        same_layout = headerless and _count_columns(records) == self.hints["width"]
        if same_layout and set(self.columns) <= set(records.columns):
            return self.columns
        for columns in (records.columns, [x for x in records.columns if x not in records.counters]):
            if len(columns) == len(self.columns):
                return columns
        raise InputError(
            f"{records.name} has {len(records.columns):,} columns of values, and the model reads "
            f"{self.columns!r:.500}. Give a row for each period, with those in that order. Many "
            "series are [series, time, columns]."
        )

    def _read_column(self, records: Records, name: str, column: str) -> np.ndarray:
        if name in self.categories:
            codes = {None: np.nan} | {x: code for code, x in enumerate(self.categories[name])}
            texts = records.texts(column)
            values = np.array([codes.get(text, -1) for text in texts], float)
            for row in np.flatnonzero(values == -1)[:1]:
                first, *others = dict.fromkeys(texts[values == -1])
                warnings.warn(
                    f"{records.place(row)}: {first!r:.60} was not in column {column!r} of the "
                    "training rows, so it counts as none of the categories there."
                    + (f" The same goes for {others!r:.300}." if others else ""),
                    stacklevel=2,
                )
            return values
        values = records.numbers(column)
        for row in np.flatnonzero(np.abs(values) > MAX_VALUE)[:1]:
            raise InputError(
                f"{records.place(row)}: {values[row]:g} in column {column!r} is past the limit of "
                f"{MAX_VALUE:g}. If it stands for a missing value, add it to missing_values."
            )
        return values


def infer_schema(
    records: Records, clock: Clock, is_training: np.ndarray, options: Options
) -> Schema:
    """Choose the targets and the covariates, judging by the training rows only."""
    targets, covariates = (
        None if given is None else [records.column(x, name) for x in given]
        for name, given in (("target", options.target), ("covariates", options.covariates))
    )
    candidates = [x for x in records.columns if x not in (*records.counters, *(covariates or ()))]
    if targets is None:
        numeric = [x for x in candidates if records.is_numeric(x)]
        if records.time_columns:  # beside a column of times, its parts are not targets
            numeric = [x for x in numeric if names.key(x) not in _DATE_PARTS] or numeric
        targets = [x for x in numeric if np.isfinite(records.numbers(x)[is_training]).any()]
    _check_targets(records, targets, covariates or [], is_training)
    categories, varying, is_requested = {}, [], covariates is not None
    for column in [x for x in candidates if x not in targets] if covariates is None else covariates:
        if records.is_numeric(column):
            if compute_std(records.numbers(column)[is_training]) > 0:
                varying.append(column)
        else:
            texts = sorted(set(records.texts(column)[is_training]) - {None})
            if len(texts) > 1 and _has_few_categories(records, column, texts, is_requested):
                categories[column] = texts
                warn_of_lookalikes(records.name, "categories", texts)
    columns = [x for x in records.columns if x in {*targets, *varying, *categories}]
    if len(columns) > MAX_COLUMNS:
        raise InputError(
            f"{records.name} has {len(columns):,} columns, past the limit of {MAX_COLUMNS:,}. "
            "Set wide to True if its rows are series, or set target and covariates."
        )
    hints = records.settled | {
        "time_columns": records.time_columns,
        "id_column": records.id_column,
        "time_format": options.time_format,
        "values": columns,
        "width": _count_columns(records),
    }
    targets, unused = list(dict.fromkeys(targets)), [x for x in records.columns if x not in columns]
    return Schema(columns, targets, categories, clock, records.named, hints, unused)


def _warn_of_outliers(records: Records, rows: np.ndarray, offset: int, schema: Schema) -> None:
    for name, values in zip(schema.targets, rows[:, schema.target_indices].T, strict=True):
        if len(known := values[np.isfinite(values)]) >= _MIN_READINGS_FOR_OUTLIERS:
            low, middle, high = np.quantile(known, [0.05, 0.5, 0.95], method="nearest")
            row = int(np.nanargmax(np.abs(values - middle)))
            if abs(values[row] - middle) > _OUTLIER_FACTOR * (high - low) > 0:
                warnings.warn(
                    f"{records.place(offset + row)}: {name!r} is {values[row]:g}, and most of its "
                    f"readings are from {low:g} to {high:g}. This one will distort the forecasts. "
                    "If it is a mistake, or stands for a missing value, add it to missing_values.",
                    stacklevel=2,
                )


def _count_columns(records: Records) -> int:
    return len(records.columns) + len(records.time_columns) + (records.id_column is not None)


def _check_targets(
    records: Records, targets: list[str], covariates: list[str], is_training: np.ndarray
) -> None:
    if not targets:
        raise InputError(
            f"{records.name} has no column of numbers to forecast among {records.columns!r:.500}. "
            "Add one, or set target to see which of its cells is not a number."
        )
    for name in targets:
        if name in covariates:
            raise InputError(f"{name!r} is in both target and covariates. Take it out of one.")
        if not np.isfinite(records.numbers(name)[is_training]).any():
            raise InputError(
                f"{records.name}: the target {name!r} has no reading in the training rows. Fill "
                "it in, or set target to another column."
            )


def _has_few_categories(
    records: Records, column: str, categories: list[str], is_requested: bool
) -> bool:
    if len(categories) <= MAX_CATEGORIES:
        return True
    cause = (
        f"{records.name}: the column {column!r} has {len(categories):,} different texts, such as "
        f"{categories[0]!r:.40}, and a covariate may have {MAX_CATEGORIES}."
    )
    if is_requested:
        raise InputError(f"{cause} Merge the rare ones, or take it out of covariates.")
    warnings.warn(f"{cause} It is left out. If it holds the times, set time_column.", stacklevel=2)
    return False
