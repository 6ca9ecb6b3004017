"""What a forecaster reads from a table, and how a table becomes its series."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import (
    Clock,
    Grid,
    Records,
    SeriesReading,
    drop_closed_rows,
    fit_grid,
    names,
    read_records,
)
from keras_seq.data.tables.table import normalize_name
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.outliers import handle_outliers
from keras_seq.tasks.forecast.series import Series, compute_std
from keras_seq.tasks.series.options import MAX_VALUE
from keras_seq.tasks.series.unknown import find_new_columns, warn_of_unknown_variables

MAX_CATEGORIES, MAX_COLUMNS = 100, 1000
_DATE_PARTS = {"year", "quarter", "month", "week", "day", "hour"}
_DATE_PARTS |= {"weekday", "day_of_week", "dayofweek", "yr", "mnth", "season"}


@dataclass(frozen=True)
class Schema:
    columns: list[str]  # the targets and the covariates, in the table's order
    targets: list[str]
    categories: dict[str, list[str]]  # of each categorical covariate, from the training rows
    clock: Clock
    named: bool  # the table had a header
    hints: dict[str, Any]  # how the training table wrote dates and decimals, and its layout
    unused: list[str] | None = None  # its other columns, if the run recorded them
    future_covariates: list[str] = field(default_factory=list)  # the columns known in advance
    drops_outliers: bool = False

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Schema":
        return replace(cls(**config), clock=Clock.from_config(config["clock"]))

    def get_config(self) -> dict[str, Any]:
        return asdict(self) | {"clock": self.clock.get_config()}

    @property
    def target_indices(self) -> list[int]:
        return [self.columns.index(name) for name in self.targets]

    @property
    def past_covariates(self) -> list[str]:
        return [x for x in self.columns if x not in (*self.targets, *self.future_covariates)]

    def read(
        self, data: Any, reading: SeriesReading, name: str | None = None
    ) -> tuple[Records, list[Series]]:
        """Read another table with the columns of the training table."""
        records, grid = self.read_records(data, reading, name)
        return records, self.make_series(records, grid)

    def read_records(
        self, data: Any, reading: SeriesReading, name: str | None = None
    ) -> tuple[Records, Grid]:
        records = read_records(data, reading, (), name, hints=self.hints)
        records = drop_closed_rows(records, self.find_targets(records), self.clock)
        grid = fit_grid(records, self.clock)
        if self.named and self.unused is not None:
            new = find_new_columns(records, self.columns + self.unused)
            warn_of_unknown_variables(records.name, new, self.columns)
        return records, grid

    def make_series(
        self, records: Records, grid: Grid, is_training: np.ndarray | None = None
    ) -> list[Series]:
        pairs = zip(self.columns, self._match_columns(records), strict=True)
        rows = np.stack([self._read_column(records, *pair) for pair in pairs], axis=1)
        handle_outliers(
            records,
            rows,
            is_training,
            dict(zip(self.targets, self.target_indices, strict=True)),
            self.drops_outliers,
        )
        series = []
        for name, start, stop in zip(records.ids, records.bounds, records.bounds[1:], strict=False):
            values = np.full((grid.positions[stop - 1] + 1, len(self.columns)), np.nan)
            values[grid.positions[start:stop]] = rows[start:stop]
            if records.times is None or grid.clock.unit == "row":
                series.append(Series(name, values))
            else:
                times = records.times[start], records.times[stop - 1]
                series.append(Series(name, values, *times, zone=records.zone))
        return series

    def split_off_future(self, series: Series) -> Series:
        """If anything is known in advance, the rows after the last target value are the future."""
        rows = np.flatnonzero(np.isfinite(series.values[:, self.target_indices]).any(axis=1))
        has_future = self.future_covariates and len(rows)
        return series.truncate(rows[-1] + 1, self.clock) if has_future else series

    def find_targets(self, records: Records) -> list[str]:
        columns = self._match_columns(records)
        return [columns[index] for index in self.target_indices]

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
    covariates, future = (_find(records, options, x) for x in ("covariates", "future_covariates"))
    targets = list_targets(records, options)
    if options.target is None:
        targets = [x for x in targets if np.isfinite(records.numbers(x)[is_training]).any()]
    _check_targets(records, targets, covariates + future, is_training)
    if options.covariates is None:
        covariates = [x for x in records.columns if x not in (*records.counters, *targets)]
    categories, varying = {}, []
    for column in dict.fromkeys(covariates + future):
        is_requested = options.covariates is not None or column in future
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
    if constant := [x for x in future if x not in columns]:
        warn(f"{records.name}: {constant!r:.200} never change in training, and are not used.")
    future, drops = [x for x in columns if x in future], options.outliers == "missing"
    return Schema(columns, targets, categories, clock, records.named, hints, unused, future, drops)


def list_targets(records: Records, options: Options) -> list[str]:
    if options.target is not None:
        return _find(records, options, "target")
    inputs = [
        x for name in ("covariates", "future_covariates") for x in _find(records, options, name)
    ]
    free = [x for x in records.columns if x not in (*records.counters, *inputs)]
    numeric = [x for x in free if records.is_numeric(x)]
    # Beside a column of times, its parts are not targets.
    return [
        x for x in numeric if not records.time_columns or names.key(x) not in _DATE_PARTS
    ] or numeric


def _find(records: Records, options: Options, option: str) -> list[str]:
    return [records.column(x, option) for x in getattr(options, option) or ()]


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
            raise InputError(
                f"{name!r} is in both target and covariates, past or future. Take it out of one."
            )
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
