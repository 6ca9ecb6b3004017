"""What a forecaster reads from a table, and how a table becomes its series."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from keras_seq.data.headers import folded
from keras_seq.data.series import Clock, Grid, Records, SeriesReading, names, on_grid, read_records
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.series import Series, deviation

MOST_CATEGORIES, MOST_COLUMNS = 100, 1000
_CALENDAR = {
    "year",
    "quarter",
    "month",
    "week",
    "weekday",
    "day",
    "day_of_week",
    "dayofweek",
    "hour",
}
_OUTLYING, _LEAST_FOR_OUTLIERS = 25, 20  # ranges of the middle 90%; and readings
_MOST_SIZE = 1e100  # its square must be finite, also when summed


@dataclass(frozen=True)
class Schema:
    columns: list[str]  # the targets and the covariates, in the table's order
    targets: list[str]
    categories: dict[str, list[str]]  # of the covariates that have them, as met in training
    clock: Clock
    named: bool
    hints: dict[str, Any]  # what the training data has shown of how such files are read

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> "Schema":
        return replace(cls(**stored), clock=Clock.of(stored["clock"]))

    def stored(self) -> dict[str, Any]:
        return asdict(self) | {"clock": self.clock.stored()}

    @property
    def places(self) -> list[int]:
        return [self.columns.index(name) for name in self.targets]

    def read(
        self, data: Any, reading: SeriesReading, name: str | None = None
    ) -> tuple[Records, list[Series]]:
        """More data of the training data's kind."""
        records = read_records(data, reading, (), name, hints=self.hints)
        return records, self.series(records, on_grid(records, self.clock))

    def series(self, records: Records, grid: Grid) -> list[Series]:
        pairs = zip(self.columns, self._matched(records), strict=True)
        rows = np.stack([self._values(records, *pair) for pair in pairs], axis=1)
        series = []
        for name, start, stop in zip(records.ids, records.bounds, records.bounds[1:], strict=False):
            values = np.full((grid.positions[stop - 1] + 1, len(self.columns)), np.nan)
            values[grid.positions[start:stop]] = rows[start:stop]
            _warn_of_outliers(records, rows[start:stop], start, self)
            timed = records.times is not None and grid.clock.unit != "row"
            times = records.times[[start, stop - 1]] if timed and records.times is not None else ()
            series.append(Series(name, values, *times))
        return series

    def _matched(self, records: Records) -> list[str]:
        """The table's column for each of ours: by name, or by place where either has no names."""
        if self.named and records.named:
            own = {folded(x): x for x in records.columns} | {x: x for x in records.columns}
            for name in self.columns:
                if name not in own and folded(name) not in own:
                    role = "target" if name in self.targets else "covariate"
                    raise InputError(
                        f"{records.name} has no column {name!r}, which is a {role} of the model. "
                        f"Add it, or rename one of {records.columns!r:.500}."
                    )
            return [own.get(name) or own[folded(name)] for name in self.columns]
        alike = not records.named and not self.named and _width(records) == self.hints["width"]
        if alike and set(self.columns) <= set(records.columns):
            return self.columns
        for columns in (records.columns, [x for x in records.columns if x not in records.counters]):
            if len(columns) == len(self.columns):
                return columns
        raise InputError(
            f"{records.name} has {len(records.columns):,} columns of values, and the model reads "
            f"{self.columns!r:.500}. Give a row for each step, with those in that order. Many "
            "series are [series, time, columns]."
        )

    def _values(self, records: Records, name: str, column: str) -> np.ndarray:
        if name in self.categories:
            codes = {None: np.nan} | {x: code for code, x in enumerate(self.categories[name])}
            texts = records.texts(column)
            values = np.array([codes.get(text, -1) for text in texts], float)
            for row in np.flatnonzero(values == -1)[:1]:
                warnings.warn(
                    f"{records.place(row)}: {texts[row]!r:.60} was not in column {column!r} of the "
                    "training steps, so it counts as none of the categories there.",
                    stacklevel=2,
                )
            return values
        values = records.numbers(column)
        for row in np.flatnonzero(np.abs(values) > _MOST_SIZE)[:1]:
            raise InputError(
                f"{records.place(row)}: {values[row]:g} in column {column!r} is past the limit of "
                f"{_MOST_SIZE:g}. If it stands for a missing value, leave the cell empty."
            )
        return values


def inferred(records: Records, clock: Clock, training: np.ndarray, options: Options) -> Schema:
    """`training` marks the rows that may have a say."""
    targets, covariates = (
        None if given is None else [records.column(x, name) for x in given]
        for name, given in (("target", options.target), ("covariates", options.covariates))
    )
    free = [x for x in records.columns if x not in (*records.counters, *(covariates or ()))]
    if targets is None:
        numeric = [x for x in free if records.is_numeric(x)]
        if records.time_columns:  # beside the times, these are parts of them
            numeric = [x for x in numeric if names.key(x) not in _CALENDAR] or numeric
        targets = [x for x in numeric if np.isfinite(records.numbers(x)[training]).any()]
    _check_targets(records, targets, covariates or [], training)
    categories, kept = {}, []
    for column in [x for x in free if x not in targets] if covariates is None else covariates:
        if records.is_numeric(column):
            varies = deviation(records.numbers(column)[training]) > 0
        else:
            found = sorted(set(records.texts(column)[training]) - {None})
            if varies := len(found) > 1 and _few(records, column, found, covariates is not None):
                categories[column] = found
        kept += [column] * varies
    columns = [x for x in records.columns if x in {*targets, *kept}]
    if len(columns) > MOST_COLUMNS:
        raise InputError(
            f"{records.name} has {len(columns):,} columns, past the limit of {MOST_COLUMNS:,}. "
            "Transpose it if its rows are series, or set target and covariates."
        )
    hints = records.settled | {"time_columns": records.time_columns, "id_column": records.id_column}
    hints |= {"time_format": options.time_format, "values": columns, "width": _width(records)}
    return Schema(columns, list(dict.fromkeys(targets)), categories, clock, records.named, hints)


def _warn_of_outliers(records: Records, rows: np.ndarray, offset: int, schema: Schema) -> None:
    for name, values in zip(schema.targets, rows[:, schema.places].T, strict=True):
        if len(known := values[np.isfinite(values)]) >= _LEAST_FOR_OUTLIERS:
            low, middle, high = np.quantile(known, [0.05, 0.5, 0.95], method="nearest")
            row = int(np.nanargmax(np.abs(values - middle)))
            if abs(values[row] - middle) > _OUTLYING * (high - low) > 0:
                warnings.warn(
                    f"{records.place(offset + row)}: {name!r} is {values[row]:g}, and most of its "
                    f"readings are from {low:g} to {high:g}. This one will sway the forecasts. If "
                    "it is a mistake, or stands for a missing value, leave the cell empty.",
                    stacklevel=2,
                )


def _width(records: Records) -> int:
    return len(records.columns) + len(records.time_columns) + (records.id_column is not None)


def _check_targets(
    records: Records, targets: list[str], covariates: list[str], training: np.ndarray
) -> None:
    if not targets:
        raise InputError(
            f"{records.name} has no column of numbers to forecast among {records.columns!r:.500}. "
            "Add one, or set target to see which of its cells is not a number."
        )
    for name in targets:
        if name in covariates:
            raise InputError(f"{name!r} is in both target and covariates. Take it out of one.")
        if not np.isfinite(records.numbers(name)[training]).any():
            raise InputError(
                f"{records.name}: the target {name!r} has no reading in the training steps. Fill "
                "it in, or set target to another column."
            )


def _few(records: Records, column: str, categories: list[str], asked_for: bool) -> bool:
    if len(categories) <= MOST_CATEGORIES:
        return True
    cause = (
        f"{records.name}: the column {column!r} has {len(categories):,} different texts, such as "
        f"{categories[0]!r:.40}, and a covariate may have {MOST_CATEGORIES}."
    )
    if asked_for:
        raise InputError(f"{cause} Merge the rare ones, or take it out of covariates.")
    warnings.warn(f"{cause} It is left out. If it holds the times, set time_column.", stacklevel=2)
    return False
