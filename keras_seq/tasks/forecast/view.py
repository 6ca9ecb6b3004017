"""A forecaster's routes under `keras-seq serve`."""

import csv
import io
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.data.series import format_times
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.options import MOST_HORIZON
from keras_seq.tasks.forecast.predictions import written

if TYPE_CHECKING:
    from keras_seq.tasks.forecast.predictor import Forecaster

MOST_FORECASTS, MOST_STEPS = 100_000, 500_000
_MOST_MADE_UP = 400  # rows


class Question(BaseModel, strict=True, extra="forbid"):
    table: str = Field(description="The history as CSV, with the columns of the run's table.")
    horizon: int | None = Field(None, ge=1, le=MOST_HORIZON, description="By default the run's.")
    coverage: float | None = Field(
        None, gt=0, lt=1, description="Of the interval. By default the run's."
    )
    history: int = Field(0, ge=0, le=10_000, description="How many of the last steps to give back.")


class Target(BaseModel):
    name: str
    forecast: list[float] = Field(description="At `times`, as are `low` and `high`.")
    low: list[float]
    high: list[float]
    history: list[float | None] = Field(description="At `history_times`.")


class Forecast(BaseModel):
    id: str
    times: list[float | str]
    history_times: list[float | str]
    targets: list[Target]


class Answer(BaseModel):
    series: list[Forecast]


class View:
    def __init__(self, predictor: "Forecaster") -> None:
        self._predictor, design = predictor, predictor.keras_model.design
        self._example = _example(predictor)
        self.facts = {
            "targets": predictor.targets,
            "horizon": design.horizon,
            "coverage": design.coverage,
        }
        self.facts["example"] = self._example

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {self.forecast: Question.model_validate({"table": self._example})}

    def forecast(self, question: Question) -> Answer:
        """The steps after each series in the table, with their intervals."""
        model, schema = self._predictor, self._predictor._schema
        records, series = model._histories(io.StringIO(question.table), {})
        horizon = question.horizon or model.horizon
        for count, most, what in (
            (len(series) * horizon, MOST_FORECASTS, "forecasts"),
            (sum(map(len, series)), MOST_STEPS, "steps of history, with the gaps"),
        ):
            if (count := count * len(model.targets)) > most:
                raise InputError(
                    f"That is {count:,} {what}, and the most is {most:,}. Send less at once, or "
                    "use keras-seq predict."
                )
        answers = []
        for one, *lines in zip(
            series, *model._outlook(series, horizon, question.coverage), strict=True
        ):
            past = slice(max(0, len(one) - question.history), len(one))
            history = np.where(np.isnan(one.values[past]), np.array(None), one.values[past])
            columns = zip(
                model.targets,
                *(x.T.tolist() for x in (*lines, history[:, schema.places])),
                strict=True,
            )
            answers.append(
                Forecast(
                    id=one.id,
                    times=written(model._times(records, one, horizon), records),
                    history_times=written(one.times(schema.clock)[past], records),
                    targets=[
                        Target(**dict(zip(Target.model_fields, x, strict=True))) for x in columns
                    ],
                )
            )
        return Answer(series=answers)


def _example(model: "Forecaster") -> str:
    """A made-up table that the model reads: a wave of the season, about the training mean."""
    design, schema = model.keras_model.design, model._schema
    period, clock = design.season if design.season > 2 else 12, schema.clock
    steps = np.arange(min(max(4 * period, 2 * design.horizon), _MOST_MADE_UP))
    wave = np.sin(2 * np.pi * steps / period) + np.random.default_rng(0).normal(0, 0.1, len(steps))
    columns: dict[str, Any] = {}
    if clock.unit != "row":
        start = 0.0 if clock.unit == "number" else np.datetime64("2020-01-01", "us")
        columns["time"] = format_times(clock.after(start, len(steps)), clock.zone)
    for name, mean, deviation in zip(schema.columns, design.means, design.deviations, strict=True):
        numbers = [f"{x:.6g}" for x in mean + deviation * wave / 2]
        columns[name] = (
            schema.categories[name][:1] * len(steps) if name in schema.categories else numbers
        )
    table = csv.writer(text := io.StringIO(), lineterminator="\n")
    table.writerows([columns.keys()] * schema.named + list(zip(*columns.values(), strict=True)))
    return text.getvalue()
