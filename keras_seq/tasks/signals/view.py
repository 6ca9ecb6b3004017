"""The routes of a `signals` run under `keras-seq serve`."""

import io
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from keras_seq._formatting import decimals_for
from keras_seq.data.series import format_times
from keras_seq.data.signals import SignalReading, Signals
from keras_seq.data.signals.loading import MAX_VALUE
from keras_seq.data.tables.numbers import is_number
from keras_seq.errors import InputError
from keras_seq.tasks.base.option_help import option_help
from keras_seq.tasks.base.view import Routes, View
from keras_seq.tasks.series.formatting import (
    check_request_size,
    format_csv,
    format_for_spreadsheet,
    list_with_nulls,
)
from keras_seq.tasks.series.view import TableRequest, TableResponse, blame, describe_options
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.tasks.signals.targets import count_rows

MAX_STEPS, MAX_PROBABILITIES = 200_000, 2_000_000
_EXAMPLE_STEPS = 60

Number = Annotated[float, Field(ge=-MAX_VALUE, le=MAX_VALUE)]
Prediction = str | int | float


class SignalRequest(BaseModel, strict=True, extra="forbid"):
    signal: list[list[Number | None]] = Field(
        min_length=1,
        max_length=MAX_STEPS,
        fail_fast=True,
        description="For each step, a value of each channel, or null if it is missing.",
    )


class StepRequest(SignalRequest):
    state: list[Number] | None = Field(
        default=None, fail_fast=True, description="That of the last reply. Leave it out to start."
    )


class Answer(BaseModel):
    prediction: Prediction | list[Prediction] = Field(
        description="A label or a number, or a list with one for each step."
    )
    probabilities: list[float] | list[list[float]] | None = Field(
        description="In the order of the run's `labels`, and likewise. Null for a number."
    )


class StepAnswer(Answer):
    state: list[float]


class SequenceAnswer(Answer):
    id: str
    times: list[float] | list[str] = Field(
        description="Without a column of them, the steps from 0."
    )
    channels: list[list[float | None]] = Field(description="The values of each, as they were read.")


class TableAnswer(TableResponse):
    time_name: str
    sequences: list[SequenceAnswer]


class SignalView(View[SignalPredictor]):
    script = Path(__file__).with_suffix(".js")

    def __init__(self, predictor: SignalPredictor) -> None:
        super().__init__(predictor)
        self._rows = _make_example(predictor)
        # A header of other names could be read as data or as a comment.
        has_names = all(x[:1].isalpha() and not is_number(x) for x in predictor.channels)
        self._table = format_csv([predictor.channels, *self._rows] if has_names else self._rows)

    def facts(self) -> dict[str, Any]:
        return {
            "channels": self.predictor.channels,
            "labels": self.predictor.labels,
            "per_step": self.predictor.per_step,
            "example": self._table,
            "options": {x: option_help(SignalReading)[x] for x in describe_options()},
        }

    def routes(self) -> Routes:
        routes: dict[Any, BaseModel] = {
            self.predict: SignalRequest(signal=self._rows[:8]),
            self.predict_table: TableRequest(table=self._table),
        }
        if self.predictor.per_step:
            routes[self.step] = StepRequest(signal=self._rows[:2])
        return routes

    def predict(self, request: SignalRequest) -> Answer:
        """The answer for one sequence."""
        values = self._read(request)
        if np.isnan(values).all():
            raise InputError("signal: Every value is null. Give at least one number.")
        return Answer(**self._describe(self.predictor.answer([values])))

    def step(self, request: StepRequest) -> StepAnswer:
        """The answers for the next steps of a recording, and the state to send with the rest."""
        predictor, start = self.predictor, np.asarray(self.predictor.initial_state(1))
        state = start if request.state is None else np.array([request.state], start.dtype)
        error = InputError("state: This is not a state of this model. Send that of the last reply.")
        if state.shape != start.shape:
            raise error
        scores, state = predictor.step_graph(self._read(request)[None], state)
        answers = np.asarray(predictor.keras_model.finish(scores[0]))
        if not (np.isfinite(answers).all() and np.isfinite(state).all()):
            raise error
        return StepAnswer(**self._describe(answers), state=np.ravel(state).tolist())

    def predict_table(self, request: TableRequest) -> TableAnswer:
        """Each sequence of a table, with its answer."""
        data = self.predictor.read_inputs(io.StringIO(request.table), **request.reading)
        with blame("table"):
            self._check_size(list(map(len, data.values)))
        answers = np.split(self.predictor.answer(data.values), count_rows(data).cumsum()[:-1])
        sequences = [
            SequenceAnswer(
                id=data.ids[at],
                times=_list_times(data, at),
                channels=list(map(list_with_nulls, data.values[at].T)),
                **self._describe(own),
            )
            for at, own in enumerate(answers)
        ]
        csv = format_for_spreadsheet(*self.predictor.tabulate(data)[:2]) if request.csv else None
        time_name = " ".join("time" if x.isdecimal() else x for x in data.roles.get("Time", ()))
        return TableAnswer(sequences=sequences, time_name=time_name or "step", csv=csv)

    def _read(self, request: SignalRequest) -> np.ndarray:
        channels = self.predictor.channels
        for step in (at for at, row in enumerate(request.signal) if len(row) != len(channels)):
            raise InputError(
                f"signal[{step}]: Give a number or null for each of the channels {channels!r:.300}."
            )
        with blame("signal"):
            self._check_size([len(request.signal)])
        return np.array(request.signal, float)

    def _check_size(self, lengths: list[int]) -> None:
        advice = "Send fewer, or use keras-seq predict."
        check_request_size(sum(lengths), MAX_STEPS, "steps", advice)
        answers = sum(lengths) if self.predictor.per_step else len(lengths)
        count = answers * len(self.predictor.labels)
        check_request_size(count, MAX_PROBABILITIES, "probabilities", advice)

    def _describe(self, answers: np.ndarray) -> dict[str, Any]:
        """The fields of `Answer`, from the rows of one sequence."""
        rows = slice(None) if self.predictor.per_step else 0
        return {
            "prediction": np.array(self.predictor.choose(answers), object).tolist()[rows],
            "probabilities": answers.tolist()[rows] if self.predictor.labels else None,
        }


def _list_times(data: Signals, sequence: int) -> list[Any]:
    if data.times is None:
        return list(range(len(data.values[sequence])))
    times = data.times[sequence]
    return format_times(times, data.zone) if times.dtype.kind == "M" else times.tolist()


def _make_example(predictor: SignalPredictor) -> list[list[float | None]]:
    """Waves around each channel's mean, since a run keeps none of its data."""
    design, steps = predictor.keras_model.design, np.arange(_EXAMPLE_STEPS)
    columns = []
    for at, (mean, gain) in enumerate(zip(design.means, design.gains, strict=True)):
        spread = 1 / gain if gain else 0
        wave = mean + spread * np.sin(steps / (4 + at % 5) + at)
        columns.append([round(x, decimals_for(spread, 3)) for x in wave.tolist()])
    return list(map(list, zip(*columns, strict=True)))
