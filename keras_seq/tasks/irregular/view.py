"""The routes of an `irregular` run under `keras-seq serve`."""

import io
import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.plots import compute_curves
from keras_seq.tasks.irregular.predictor import Estimates, IrregularPredictor
from keras_seq.tasks.irregular.times import parse_query_times, serialize_times
from keras_seq.tasks.series.formatting import (
    check_request_size,
    format_csv,
    format_for_spreadsheet,
    list_with_nulls,
)
from keras_seq.tasks.series.view import TableRequest, TableResponse, blame, describe_options

MAX_PREDICTIONS = 100_000
_DRAWN_ROWS, _MAX_ROUND_TIMES = 100, 30
_DAY = 86_400
_CLOCK_STEPS = 1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, 12 * 3600, _DAY
# From a time in median gaps to a value in standard deviations.
_EXAMPLE_ROWS = {0.0: 0.3, 1.5: 0.1, 2.25: 0.2, 5.0: -0.2}

Time = float | str


class PredictRequest(TableRequest):
    times: list[Time] = Field(min_length=1, max_length=MAX_PREDICTIONS, fail_fast=True)


class Row(BaseModel):
    id: str
    time: Time
    variable: str
    mean: float
    deviation: float
    low: float = Field(description="With `high`, the 90% interval.")
    high: float


class PredictResponse(TableResponse):
    rows: list[Row]


class DrawRequest(TableRequest):
    id: str | None = Field(None, description="The series to draw. By default the first.")
    until: Time | None = Field(None, description="By default a little past its last row.")
    skip: int = Field(0, ge=0, description="How many of the last rows to leave out.")


class Curve(BaseModel):
    variable: str
    observed: list[float | None] = Field(description="At `observed_times`.")
    mean: list[float] = Field(description="At `times`, as are `low` and `high`.")
    low: list[float]
    high: list[float]


class Curves(BaseModel):
    times: list[Time]
    observed_times: list[Time]
    curves: list[Curve] = Field(description="One for each target.")


class DrawResponse(TableResponse, Curves):
    ids: list[str] = Field(description="All the table's series.")
    id: str
    row_count: int = Field(description="How many rows this series has, up to `until`.")
    figures: Curves = Field(description="The same at fewer times: its rows' and some round ones.")


class IrregularView(View[IrregularPredictor]):
    script = Path(__file__).with_suffix(".js")

    def __init__(self, predictor: IrregularPredictor) -> None:
        super().__init__(predictor)
        self._example, self._later_time = _make_example(predictor)

    def facts(self) -> dict[str, Any]:
        return {
            "targets": self.predictor.targets,
            "example": self._example,
            "options": describe_options(),
            "id_name": self.predictor.schema.id_column or "series",
            "time_name": " ".join(self.predictor.schema.time_columns),
            "drawn_rows": _DRAWN_ROWS,
        }

    def routes(self) -> Routes:
        return {
            self.predict: PredictRequest(table=self._example, times=[self._later_time]),
            self.draw: DrawRequest.model_validate({"table": self._example}),
        }

    def predict(self, request: PredictRequest) -> PredictResponse:
        """Each series' targets at the times, from its strictly earlier observations."""
        data = self._read(request)
        count = len(data.ids) * len(request.times) * len(self.predictor.targets)
        advice = "Ask for fewer series or times at once."
        with blame("times"):
            check_request_size(count, MAX_PREDICTIONS, "predictions", advice)
            columns, rows, *_ = self.predictor.tabulate(data, request.times, **request.reading)
        rows = list(rows)
        return PredictResponse(
            rows=[Row(**dict(zip(columns, row, strict=True))) for row in rows],
            csv=format_for_spreadsheet(columns, rows) if request.csv else None,
        )

    def draw(self, request: DrawRequest) -> DrawResponse:
        """Up to 100 rows of one series, with means and 90% intervals on a fine grid of times."""
        data, until = self._read(request), self._parse_until(request)
        with blame("id"):
            (series,) = [0] if request.id is None else data.find_series([request.id])
        observed = data.times[data.rows_of(series)]
        row_count = len(observed) if until is None else int((observed <= until).sum())
        stop = row_count - request.skip
        if request.skip and stop < 1:
            raise InputError(f"skip: The series has {row_count:,} rows. Leave out fewer.")
        start = max(0, stop - _DRAWN_ROWS)
        end = observed[stop] if request.skip else until  # so that one chart ends at the next
        rows, times, estimates = compute_curves(
            self.predictor, data, series, len(observed) - start, end
        )
        rows = rows[: stop - start]
        extra_times = _list_round_times(times, data.schema.dated)
        if end is not None:
            extra_times = np.append(extra_times[extra_times < end], [] if request.skip else end)
        figures = self._make_figures(data, series, rows, extra_times)
        return DrawResponse(
            **dict(self._make_curves(times, estimates, data.times[rows], data.targets[rows])),
            ids=data.ids.tolist(),
            id=data.ids[series],
            row_count=row_count,
            figures=figures,
            csv=_format_figures(data.ids[series], figures) if request.csv else None,
        )

    def _parse_until(self, request: DrawRequest) -> float | None:
        if request.until is None:
            return None
        reading = self.predictor.reading_options(**request.reading)
        try:
            return parse_query_times([request.until], self.predictor.schema, reading)[0]
        except InputError as error:  # which speaks of rows and columns
            raise InputError(
                f"until: {request.until!r:.60} cannot be used. Write it like {self._later_time}."
            ) from error

    def _make_figures(
        self, data: Observations, series: int, rows: np.ndarray, extra_times: np.ndarray
    ) -> Curves:
        times = np.union1d(data.times[rows], extra_times)
        (estimates,) = self.predictor.predict_series(data, [series], [times])
        values = np.full((len(times), len(data.schema.targets)), np.nan)
        values[np.searchsorted(times, data.times[rows])] = data.targets[rows]
        return self._make_curves(times, estimates, times, values)

    def _make_curves(
        self, times: np.ndarray, estimates: Estimates, observed: np.ndarray, values: np.ndarray
    ) -> Curves:
        schema = self.predictor.schema
        curves = [
            Curve(
                variable=name,
                observed=list_with_nulls(values[:, column]),
                **{key: estimates[key][:, column].tolist() for key in ("mean", "low", "high")},
            )
            for column, name in enumerate(schema.targets)
        ]
        return Curves(
            times=serialize_times(times, schema),
            observed_times=serialize_times(observed, schema),
            curves=curves,
        )

    def _read(self, request: TableRequest) -> Observations:
        """A table may also have the example's layout, which can be simpler than the run's."""
        header, _, rows = request.table.strip().partition("\n")
        if header == self._example.partition("\n")[0] or not header:
            layout = {"time_column": 0, "time_format": None, "header": True}
            with suppress(InputError):
                table = io.StringIO(request.table) if rows else None
                return self.predictor.read(table, **layout | request.reading)
        return self.predictor.read(io.StringIO(request.table), **request.reading)


def _list_round_times(times: np.ndarray, dated: bool) -> np.ndarray:
    """Evenly spaced within `times`. Dates are whole seconds, minutes, hours or days apart."""
    min_step = (times[-1] - times[0]) / _MAX_ROUND_TIMES
    if not min_step > 1e-15 * np.abs(times).max():
        return np.empty(0)
    power = math.floor(math.log10(min_step / _DAY if dated else min_step))
    steps = 10.0**power * np.array([1, 2, 5, 10])
    if dated:
        steps = _DAY * steps if power >= 0 else np.array(_CLOCK_STEPS)
    step = next((x for x in steps if x >= min_step), steps[-1])
    multiples = step * np.arange(np.ceil(times[0] / step), np.floor(times[-1] / step) + 1)
    return np.array([float(f"{x:.15g}") for x in multiples])  # 0.3, not 0.30000000000000004


def _format_figures(series: str, figures: Curves) -> str:
    rows = (
        (series, time, x.variable, x.observed[row], x.mean[row], x.low[row], x.high[row])
        for row, time in enumerate(figures.times)
        for x in figures.curves
    )
    columns = "id", "time", "variable", "observed", "mean", "low", "high"
    return format_for_spreadsheet(columns, rows)


def _make_example(predictor: IrregularPredictor) -> tuple[str, Time]:
    """A made-up table that the model reads, and a time after it."""
    schema, scaling = predictor.schema, predictor.graphs.scaling
    offsets = scaling.lead + scaling.gap * np.array([*_EXAMPLE_ROWS, 7])
    rounded = np.round(offsets, 2 - int(np.floor(np.log10(scaling.gap))))
    *times, later = serialize_times(scaling.origin + rounded, schema)
    scaled = np.outer(list(_EXAMPLE_ROWS.values()), np.ones(len(schema.numeric)))
    values = scaling.restore_arrays(scaled, np.zeros_like(scaled), 0)["low"]  # the medians
    labels = [names[0] if names else "" for names in scaling.categories]
    decimal = predictor.reading_options().decimal or "."
    rows = [[" ".join(schema.time_columns), *schema.numeric, *schema.categorical]]
    for time, row in zip(times, values, strict=True):
        cells = [time if schema.dated else f"{time:.15g}", *(f"{value:.5g}" for value in row)]
        rows.append([*(cell.replace(".", decimal) for cell in cells), *labels])
    return format_csv(rows, delimiter=";" if decimal == "," else ","), later
