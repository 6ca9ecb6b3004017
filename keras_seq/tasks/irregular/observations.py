"""Series as `irregular` holds them: one row for each time at which something was measured."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.splits import array_key
from keras_seq.errors import InputError

FEW_SERIES = 10  # fewer are split by time, and say little about a new series


class Schema(NamedTuple):
    """What a run reads from a table."""

    targets: list[str]
    covariates: list[str]  # the numeric ones
    categorical: list[str]  # the other covariates
    columns: list[str]  # all that the first table had, besides its ids and times
    id_column: str | None
    time_columns: list[str]
    variable_column: str | None  # of a table with one measurement a row
    value_column: str | None
    dated: bool  # the times are dates, and not numbers
    zone: str | None
    hints: dict[str, Any]  # how the first table wrote dates and decimals
    unused: Sequence[str] = ()  # the first table's other variables, if it was in long format

    @property
    def numeric(self) -> list[str]:
        return self.targets + self.covariates


@dataclass(frozen=True)
class Observations:
    schema: Schema
    name: str
    ids: np.ndarray  # [series] of str
    bounds: np.ndarray  # [series + 1], where each series' rows start
    times: np.ndarray  # [rows], rising within a series
    values: np.ndarray  # [rows, schema.numeric], with NaN for what is missing
    labels: np.ndarray  # [rows, schema.categorical] of str, with "" for what is missing
    scored: np.ndarray  # [rows] of bool; a row that is not scored is only history

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def series(self) -> np.ndarray:
        """The index of each row's series."""
        return np.repeat(np.arange(len(self.ids)), self.lengths)

    @property
    def gaps(self) -> np.ndarray:
        return np.diff(self.times)[np.diff(self.series) == 0]

    @property
    def targets(self) -> np.ndarray:
        return self.values[:, : len(self.schema.targets)]

    @property
    def is_scored(self) -> np.ndarray:
        """[rows, targets], true for the values that the loss and the metrics count."""
        return ~np.isnan(self.targets) & self.scored[:, None]

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(ascii((self.schema.numeric, self.labels.tolist())).encode())
        for array in (self.bounds, self.times, self.values, self.scored):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    @property
    def keys(self) -> list[tuple[bytes, str]]:
        """Equal for series with the same rows, whatever their ids."""
        values = np.nan_to_num(self.values, nan=np.inf)  # NaN has more than one bit pattern
        return [
            (array_key(self.times[rows], values[rows]), str(self.labels[rows].tolist()))
            for rows in map(slice, self.bounds, self.bounds[1:])
        ]

    def warn_of_unseen(self, categories: Iterable[Iterable[str]]) -> None:
        """`categories` has those of training, for each categorical covariate."""
        for name, labels, known in zip(
            self.schema.categorical, self.labels.T, categories, strict=True
        ):
            if new := sorted(set(labels) - {"", *known}):
                warn(
                    f"{self.name}: training never had {new!r:.100} in {name!r}, so these count as "
                    "missing."
                )

    def find_series(self, ids: Iterable[object]) -> list[int]:
        """The index of each id's series. A table without ids matches any single id."""
        numbers = {name: number for number, name in enumerate(self.ids)}
        names = [str(x).removesuffix(".0") if isinstance(x, float) else str(x) for x in ids]
        if "" in numbers and (len(names) == 1 or not len(self.times)):
            return [0] * len(names)
        if unknown := [name for name in names if name not in numbers]:
            raise InputError(
                f"{self.name} has no series {unknown[0]!r:.60}. Choose one such as "
                f"{list(numbers)[:5]}, or add a row for it, which may have no values."
            )
        return [numbers[name] for name in names]

    def rows_of(self, series: int) -> np.ndarray:
        return np.arange(self.bounds[series], self.bounds[series + 1])

    def select(self, kept: np.ndarray) -> Self:
        """The rows where `kept` is true, and the series that have any."""
        series, starts = np.unique(self.series[kept], return_index=True)
        rows = {name: getattr(self, name)[kept] for name in ("times", "values", "labels", "scored")}
        return replace(self, ids=self.ids[series], bounds=np.append(starts, kept.sum()), **rows)

    def pad(self, segments: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        """The segments' row numbers, padded with -1, and the times, values and labels at them."""
        rows = np.full((len(segments), max(map(len, segments))), -1)
        for padded, segment in zip(rows, segments, strict=True):
            padded[: len(segment)] = segment
        times, values, labels = self.times[rows], self.values[rows], self.labels[rows]
        times[rows < 0], values[rows < 0], labels[rows < 0] = np.nan, np.nan, ""
        return rows, [times, values, labels]
