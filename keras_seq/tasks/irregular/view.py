"""The routes of an `irregular` run under `keras-seq serve`."""

import csv
import io
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq.errors import InputError
from keras_seq.tasks.irregular.clock import written
from keras_seq.tasks.irregular.curves import curves
from keras_seq.tasks.irregular.predictions import COLUMNS, predicted_rows

if TYPE_CHECKING:
    from keras_seq.tasks.irregular.observations import Observations
    from keras_seq.tasks.irregular.predictor import Predictor

MOST_PREDICTIONS = 100_000
_DRAWN_ROWS, _DRAWN_TARGETS, _LISTED_IDS = 100, 50, 1000
_MADE_UP = {0.0: 0.3, 1.5: 0.1, 2.25: 0.2, 5.0: -0.2}  # in median gaps, and in deviations

Time = float | str


class Table(BaseModel, strict=True, extra="forbid"):
    table: str = Field(description="The observations as CSV, with the columns of the run's table.")


class Question(Table):
    times: list[Time] = Field(min_length=1, max_length=MOST_PREDICTIONS, fail_fast=True)


class Row(BaseModel):
    id: str
    time: Time
    variable: str
    mean: float
    deviation: float
    low: float = Field(description="With `high`, the 90% interval.")
    high: float


class Predictions(BaseModel):
    rows: list[Row]


class Choice(Table):
    id: str | None = Field(None, description="The series to draw. By default the first.")
    until: Time | None = Field(None, description="By default a little past its last row.")


class Curve(BaseModel):
    variable: str
    observed: list[float | None] = Field(description="At `observed_times`.")
    mean: list[float] = Field(description="At `times`, as are `low` and `high`.")
    low: list[float]
    high: list[float]


class Drawing(BaseModel):
    ids: list[str] = Field(description=f"The table's first {_LISTED_IDS:,} series.")
    id: str
    times: list[Time]
    observed_times: list[Time]
    curves: list[Curve] = Field(description=f"Of the first {_DRAWN_TARGETS} targets.")


class View:
    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor
        self._example, self._later = _example(predictor)
        self.facts = {"targets": predictor.targets, "example": self._example}

    def routes(self) -> dict[Callable[[Any], Any], BaseModel]:
        return {
            self.predict: Question(table=self._example, times=[self._later]),
            self.draw: Choice.model_validate({"table": self._example}),
        }

    def predict(self, question: Question) -> Predictions:
        """Each series' targets at the times, from its strictly earlier observations."""
        seen = self._read(question)
        count = len(seen.ids) * len(question.times) * len(self._predictor.targets)
        if count > MOST_PREDICTIONS:
            raise InputError(
                f"That is {count:,} predictions, and the most is {MOST_PREDICTIONS:,}. Ask for "
                "fewer series or times at once."
            )
        rows = predicted_rows(self._predictor, seen, question.times, {})
        return Predictions(rows=[Row(**dict(zip(COLUMNS, row, strict=True))) for row in rows])

    def draw(self, choice: Choice) -> Drawing:
        """One series' last 100 rows, with its means and 90% intervals at close times."""
        model, seen = self._predictor, self._read(choice)
        (series,) = [0] if choice.id is None else seen.numbers_of([choice.id])
        until = None if choice.until is None else model._times([choice.until], {})[0]
        rows, times, answer = curves(model, seen, series, _DRAWN_ROWS, until)
        observed = np.where(np.isnan(seen.values[rows]), np.array(None), seen.values[rows])
        return Drawing(
            ids=seen.ids[:_LISTED_IDS].tolist(),
            id=seen.ids[series],
            times=written(times, seen.schema),
            observed_times=written(seen.times[rows], seen.schema),
            curves=[
                Curve(
                    variable=name,
                    observed=observed[:, column].tolist(),
                    **{line: answer[line][:, column].tolist() for line in ("mean", "low", "high")},
                )
                for column, name in enumerate(model.targets[:_DRAWN_TARGETS])
            ],
        )

    def _read(self, request: Table) -> "Observations":
        """The example has a simpler layout than the run's table may have had."""
        heading, _, rows = request.table.strip().partition("\n")
        if heading == self._example.partition("\n")[0] or not heading:
            plain = {"time_column": 0, "time_format": None, "header": True}
            with suppress(InputError):
                return self._predictor._read(io.StringIO(request.table) if rows else None, plain)
        return self._predictor._read(io.StringIO(request.table), {})


def _example(model: "Predictor") -> tuple[str, Time]:
    """A made-up table that the model reads, and a time after it."""
    schema, scaling = model._schema, model._graphs.scaling
    offsets = scaling.lead + scaling.gap * np.array([*_MADE_UP, 7])
    rounded = np.round(offsets, 2 - int(np.floor(np.log10(scaling.gap))))
    *times, later = written(scaling.origin + rounded, schema)
    scaled = np.outer(list(_MADE_UP.values()), np.ones(len(schema.numbers)))
    values = scaling.restored_arrays(scaled, np.zeros_like(scaled), 0)["low"]  # the medians
    labels = [names[0] if names else "" for names in scaling.categories]
    mark = model._options["decimal"] or "."
    table = csv.writer(text := io.StringIO(), delimiter=",;"[mark == ","], lineterminator="\n")
    table.writerow([" ".join(schema.time_columns), *schema.numbers, *schema.categorical])
    for time, row in zip(times, values, strict=True):
        cells = [time if schema.dated else f"{time:.15g}", *(f"{value:.5g}" for value in row)]
        table.writerow([*(cell.replace(".", mark) for cell in cells), *labels])
    return text.getvalue(), later
