"""A forecaster's routes under `keras-seq serve`."""

import io
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.data.series import format_times
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.forecast.options import MAX_HORIZON
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.series import serialize_times
from keras_seq.tasks.series.formatting import check_request_size, format_csv, list_with_nulls

MAX_FORECASTS, MAX_READINGS = 100_000, 500_000
_MAX_EXAMPLE_ROWS = 400


class ForecastRequest(BaseModel, strict=True, extra="forbid"):
    table: str = Field(description="The history as CSV, with the columns of the run's table.")
    horizon: int | None = Field(None, ge=1, le=MAX_HORIZON, description="By default the run's.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Of the interval. By default the run's."
    )
    history: int = Field(0, ge=0, le=10_000, description="How many of the last rows to give back.")


class TargetForecast(BaseModel):
    name: str
    forecast: list[float] = Field(description="At `times`, as are `low` and `high`.")
    low: list[float]
    high: list[float]
    history: list[float | None] = Field(description="At `history_times`.")


class SeriesForecast(BaseModel):
    id: str
    times: list[float | str]
    history_times: list[float | str]
    targets: list[TargetForecast]


class ForecastResponse(BaseModel):
    series: list[SeriesForecast]


class ForecastView(View[Forecaster]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {
            "targets": self.predictor.targets,
            "horizon": self.predictor.horizon,
            "coverage": self.predictor.keras_model.design.coverage,
            "example": self._example,
        }

    def routes(self) -> Routes:
        return {self.forecast: ForecastRequest.model_validate({"table": self._example})}

    def forecast(self, request: ForecastRequest) -> ForecastResponse:
        """The forecast of each series in the table, with its intervals."""
        predictor, schema = self.predictor, self.predictor.schema
        records, series = predictor.read_histories(io.StringIO(request.table))
        horizon, targets = request.horizon or predictor.horizon, len(predictor.targets)
        advice = "Send less at once, or use keras-seq predict."
        check_request_size(len(series) * horizon * targets, MAX_FORECASTS, "forecasts", advice)
        readings = sum(map(len, series)) * targets
        check_request_size(readings, MAX_READINGS, "readings of history, with the gaps", advice)

        forecasts, answers = predictor.forecast_series(series, horizon, request.coverage), []
        for one, forecast, low, high in zip(series, *forecasts, strict=True):
            past = slice(max(0, len(one) - request.history), len(one))
            times = one.list_future_times(schema.clock, records.zone, horizon)
            by_target = [
                TargetForecast(
                    name=schema.targets[index],
                    forecast=forecast[:, index].tolist(),
                    low=low[:, index].tolist(),
                    high=high[:, index].tolist(),
                    history=list_with_nulls(one.values[past, column]),
                )
                for index, column in enumerate(schema.target_indices)
            ]
            answers.append(
                SeriesForecast(
                    id=one.id,
                    times=serialize_times(times, records.zone),
                    history_times=serialize_times(one.list_times(schema.clock)[past], records.zone),
                    targets=by_target,
                )
            )
        return ForecastResponse(series=answers)

    @cached_property
    def _example(self) -> str:
        """A made-up table that the model reads: a seasonal wave around the training mean."""
        design, schema = self.predictor.keras_model.design, self.predictor.schema
        period, clock = design.season if design.season > 2 else 12, schema.clock
        length = min(max(4 * period, 2 * design.horizon), _MAX_EXAMPLE_ROWS)
        noise = np.random.default_rng(0).normal(0, 0.1, length)
        wave = np.sin(2 * np.pi * np.arange(length) / period) + noise
        columns: dict[str, Any] = {}
        if clock.unit != "row":
            start = 0.0 if clock.unit == "number" else np.datetime64("2020-01-01", "us")
            columns["time"] = format_times(clock.after(start, length), clock.zone)
        for name, mean, std in zip(schema.columns, design.means, design.deviations, strict=True):
            if name in schema.categories:
                columns[name] = schema.categories[name][:1] * length
            else:
                columns[name] = [f"{x:.6g}" for x in mean + std * wave / 2]
        rows = zip(*columns.values(), strict=True)
        return format_csv([columns.keys(), *rows] if schema.named else rows)
