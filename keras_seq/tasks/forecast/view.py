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
from keras_seq.tasks.series.formatting import (
    check_request_size,
    format_csv,
    format_for_spreadsheet,
    list_with_nulls,
)
from keras_seq.tasks.series.view import TableRequest, TableResponse, blame, describe_options

MAX_FORECASTS, MAX_READINGS = 100_000, 500_000
_MAX_EXAMPLE_ROWS = 400


class ForecastRequest(TableRequest):
    horizon: int | None = Field(None, ge=1, le=MAX_HORIZON, description="By default the run's.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Of the interval. By default the run's."
    )
    history: int = Field(0, ge=0, le=MAX_READINGS, description="How many last rows to give back.")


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


class ForecastResponse(TableResponse):
    time_name: str = Field(description="The column of times, or 'row' if they count the rows.")
    series: list[SeriesForecast]


class ForecastView(View[Forecaster]):
    script = Path(__file__).with_suffix(".js")

    def facts(self) -> dict[str, Any]:
        return {
            "targets": self.predictor.targets,
            "horizon": self.predictor.horizon,
            "coverage": self.predictor.keras_model.design.coverage,
            "example": self._example,
            "options": describe_options(),
            "max_horizon": MAX_HORIZON,
        }

    def routes(self) -> Routes:
        return {self.forecast: ForecastRequest.model_validate({"table": self._example})}

    def forecast(self, request: ForecastRequest) -> ForecastResponse:
        """The forecast of each series in the table, with its intervals."""
        predictor, schema = self.predictor, self.predictor.schema
        records, series = predictor.read_histories(io.StringIO(request.table), **request.reading)
        horizon, targets = request.horizon or predictor.horizon, len(predictor.targets)
        _check_size(list(map(len, series)), horizon, targets)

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
        time_name = "" if schema.clock.unit == "row" else " ".join(records.time_columns)
        csv = _format_forecasts(answers) if request.csv else None
        return ForecastResponse(series=answers, time_name=time_name or "row", csv=csv)

    @cached_property
    def _example(self) -> str:
        """A made-up table that the model reads: a seasonal wave around the training mean."""
        design, schema = self.predictor.keras_model.design, self.predictor.schema
        period, clock = design.season if design.season > 2 else 12, schema.clock
        length = min(max(4 * period, 2 * design.horizon), _MAX_EXAMPLE_ROWS)
        length += (ahead := design.horizon if schema.future_covariates else 0)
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
        for name in (*schema.targets, *schema.past_covariates):
            columns[name][length - ahead :] = [""] * ahead
        rows = zip(*columns.values(), strict=True)
        return format_csv([columns.keys(), *rows] if schema.named else rows)


def _check_size(lengths: list[int], horizon: int, targets: int) -> None:
    max_horizon = MAX_FORECASTS // (len(lengths) * targets)
    advice = "Send fewer series or rows, or use keras-seq predict."
    with blame("table"):
        check_request_size(sum(lengths) * targets, MAX_READINGS, "readings, with the gaps", advice)
    if max_horizon:
        advice = f"Ask for at most {max_horizon:,} periods, or use keras-seq predict."
    with blame("horizon" if max_horizon else "table"):
        check_request_size(len(lengths) * targets * horizon, MAX_FORECASTS, "forecasts", advice)


def _format_forecasts(series: list[SeriesForecast]) -> str:
    """With the columns of `keras-seq predict`."""
    rows = (
        (one.id, time, target.name, target.forecast[step], target.low[step], target.high[step])
        for one in series
        for step, time in enumerate(one.times)
        for target in one.targets
    )
    columns = "id", "time", "target", "forecast", "low", "high"
    first = 0 if any(one.id for one in series) else 1
    return format_for_spreadsheet(columns[first:], (row[first:] for row in rows))
