"""The routes of an `irregular` run under `keras-seq serve`."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.plots import compute_curves
from keras_seq.tasks.irregular.predictor import IrregularPredictor
from keras_seq.tasks.irregular.times import parse_query_times, serialize_times
from keras_seq.tasks.series.formatting import check_request_size, format_csv, list_with_nulls

MAX_PREDICTIONS = 100_000
_DRAWN_ROWS, _DRAWN_TARGETS, _LISTED_IDS = 100, 50, 1000
# From a time in median gaps to a value in standard deviations.
_EXAMPLE_ROWS = {0.0: 0.3, 1.5: 0.1, 2.25: 0.2, 5.0: -0.2}

Time = float | str


class TableRequest(BaseModel, strict=True, extra="forbid"):
    table: str = Field(description="The observations as CSV, with the columns of the run's table.")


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


class PredictResponse(BaseModel):
    rows: list[Row]


class DrawRequest(TableRequest):
    id: str | None = Field(None, description="The series to draw. By default the first.")
    until: Time | None = Field(None, description="By default a little past its last row.")


class Curve(BaseModel):
    variable: str
    observed: list[float | None] = Field(description="At `observed_times`.")
    mean: list[float] = Field(description="At `times`, as are `low` and `high`.")
    low: list[float]
    high: list[float]


class DrawResponse(BaseModel):
    ids: list[str] = Field(description=f"The table's first {_LISTED_IDS:,} series.")
    id: str
    times: list[Time]
    observed_times: list[Time]
    curves: list[Curve] = Field(description=f"Of the first {_DRAWN_TARGETS} targets.")


class IrregularView(View[IrregularPredictor]):
    script = Path(__file__).with_suffix(".js")

    def __init__(self, predictor: IrregularPredictor) -> None:
        super().__init__(predictor)
        self._example, self._later_time = _make_example(predictor)

    def facts(self) -> dict[str, Any]:
        return {"targets": self.predictor.targets, "example": self._example}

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
        check_request_size(count, MAX_PREDICTIONS, "predictions", advice)
        columns, rows, *_ = self.predictor.tabulate(data, request.times)
        return PredictResponse(rows=[Row(**dict(zip(columns, row, strict=True))) for row in rows])

    def draw(self, request: DrawRequest) -> DrawResponse:
        """One series' last 100 rows, with its means and 90% intervals on a fine grid of times."""
        predictor, data, until = self.predictor, self._read(request), None
        (series,) = [0] if request.id is None else data.find_series([request.id])
        if request.until is not None:
            (until,) = parse_query_times([request.until], data.schema, predictor.reading_options())
        rows, times, estimates = compute_curves(predictor, data, series, _DRAWN_ROWS, until)
        curves = [
            Curve(
                variable=name,
                observed=list_with_nulls(data.values[rows, column]),
                **{key: estimates[key][:, column].tolist() for key in ("mean", "low", "high")},
            )
            for column, name in enumerate(predictor.targets[:_DRAWN_TARGETS])
        ]
        return DrawResponse(
            ids=data.ids[:_LISTED_IDS].tolist(),
            id=data.ids[series],
            times=serialize_times(times, data.schema),
            observed_times=serialize_times(data.times[rows], data.schema),
            curves=curves,
        )

    def _read(self, request: TableRequest) -> Observations:
        """A table may also have the example's layout, which can be simpler than the run's."""
        header, _, rows = request.table.strip().partition("\n")
        if header == self._example.partition("\n")[0] or not header:
            table = io.StringIO(request.table) if rows else None
            with suppress(InputError):
                return self.predictor.read(table, time_column=0, time_format=None, header=True)
        return self.predictor.read(io.StringIO(request.table))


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
