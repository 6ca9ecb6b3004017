"""A trained forecaster, for use from Python."""

import warnings
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_seq.data.series import Records, SeriesReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import backtest, usual_stride
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.tasks.forecast.options import MOST_HORIZON
from keras_seq.tasks.forecast.report import Report
from keras_seq.tasks.forecast.schema import Schema
from keras_seq.tasks.forecast.series import Series
from keras_seq.tasks.forecast.stream import Stream, left_padded
from keras_seq.training.model_device import on_model_device

if TYPE_CHECKING:
    import pandas


class Outlook(NamedTuple):
    """Each [series, horizon, targets]."""

    forecast: np.ndarray
    low: np.ndarray
    high: np.ndarray


@on_model_device
class Forecaster:
    """`keras_seq.load(run).predict(history)`.

    A history is data of any kind that `run` takes, of any length, with the run's targets and
    covariates. Each method also takes the options for reading it, such as `day_first`.

    Attributes:
        horizon: The steps that it was trained to forecast.
        targets: The columns that it forecasts.
        columns: Those and the covariates, in the order that an array must have them in.
        keras_model: The network, which also holds the ridge window and the intervals' sizes.
    """

    def __init__(self, keras_model: ForecastModel) -> None:
        self.keras_model = keras_model
        self._schema, self._stream = Schema.of(keras_model.design.schema), Stream(keras_model)
        self.horizon = keras_model.design.horizon
        self.targets, self.columns = list(self._schema.targets), list(self._schema.columns)

    def predict(self, history: Any, horizon: int | None = None, **reading: Any) -> np.ndarray:
        """The steps after the history, [horizon, targets], or [series, horizon, targets] for many.

        Past the run's horizon, the model reads its own forecasts.
        """
        return self._shaped(history, horizon, None, reading).forecast

    def interval(
        self,
        history: Any,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends, each shaped as `predict`'s. By default at the run's coverage."""
        return self._shaped(history, horizon, coverage, reading)[1:]

    def forecast(
        self,
        history: Any,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> "pandas.DataFrame":
        """A row for each series, target and step: id, time, target, forecast, low and high.

        `id` is there only if the history has ids. Without times, `time` counts the rows from 0.
        """
        import pandas

        records, series = self._histories(history, reading)
        outlook = self._outlook(series, horizon, coverage)
        _, steps, targets = outlook.forecast.shape
        times = pandas.Index(np.concatenate([self._times(records, x, steps) for x in series]))
        if records.zone and times.dtype.kind == "M":
            times = times.tz_localize("UTC").tz_convert(records.zone)
        ids = {"id": np.repeat(records.ids, steps * targets)} if records.ids != [""] else {}
        rows = {"time": times.repeat(targets), "target": self.targets * len(times)}
        return pandas.DataFrame(ids | rows | {x: y.ravel() for x, y in outlook._asdict().items()})

    def evaluate(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> dict[str, float]:
        """A rolling backtest: `mse`, `mae`, `nrmse`, `mase`, `coverage`, and the baselines' errors.

        Args:
            data: As for `run`. Each forecast sees all of it up to its origin.
            last: Score only this fraction of each series' end, or this many steps. By default all
                but a warm-up, of the window or the season, and of half the series at most.
            stride: The steps between origins. By default 1, unless that would take long.
        """
        return self._backtested(data, last, stride, reading).metrics()

    def report(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> str:
        """The same backtest as a table, which says whether a baseline wins."""
        return self._backtested(data, last, stride, reading).text()

    def _backtested(
        self, data: Any, last: float | None, stride: int | None, reading: Mapping[str, Any]
    ) -> Report:
        if last is not None:
            check_number("last", last, above=0)
        if stride is not None:
            check_number("stride", stride, least=1, whole=True)
        design = self.keras_model.design
        warm_up = max(design.reach, design.season, design.washout + 1)

        def scored(length: int) -> dict[str, range]:
            if last is None:
                return {"test": range(max(1, min(warm_up, length // 2)), length)}
            steps = int(last) if last >= 1 else max(1, round(last * length))
            return {"test": range(max(1, length - steps), length)}

        series = [replace(x, parts=scored(len(x))) for x in self._read(data, reading)[1]]
        return self._judged(series, "test", stride)

    def _judged(self, series: list[Series], part: str, stride: int | None = None) -> Report:
        stride = stride or usual_stride(self._stream, series, part)
        return Report(self.keras_model, series, part, backtest(self._stream, series, part, stride))

    def _read(self, data: Any, reading: Mapping[str, Any]) -> tuple[Records, list[Series]]:
        for name in reading:
            check_choice("The option", name, [field.name for field in fields(SeriesReading)])
        return self._schema.read(data, SeriesReading(**reading))

    def _histories(self, data: Any, reading: Mapping[str, Any]) -> tuple[Records, list[Series]]:
        records, series = self._read(data, reading)
        for one, row in zip(series, records.bounds, strict=False):
            for target in np.flatnonzero(np.isnan(one.values[:, self._schema.places]).all(axis=0)):
                raise InputError(
                    f"{records.place(row)}: the history that starts here has no reading of "
                    f"{self.targets[target]!r}. Give at least one."
                )
        blank = (np.isnan(one.values[-1, self._schema.places]).all() for one in series)
        for end in list(compress(records.bounds[1:], blank))[:1]:
            warnings.warn(
                f"{records.place(end - 1)}: the history ends without a reading, and the forecast "
                "is of the steps after this row. To forecast empty rows, remove them.",
                stacklevel=4,
            )
        return records, series

    def _shaped(
        self, data: Any, horizon: int | None, coverage: float | None, reading: Mapping[str, Any]
    ) -> Outlook:
        records, series = self._histories(data, reading)
        outlook = self._outlook(series, horizon, coverage)
        batch = len(series) > 1 or (records.ids != [""] and records.id_column is None)
        return outlook if batch else Outlook(*(x[0] for x in outlook))

    def _outlook(
        self, series: list[Series], horizon: int | None, coverage: float | None
    ) -> Outlook:
        horizon = self.horizon if horizon is None else horizon
        coverage = self.keras_model.design.coverage if coverage is None else coverage
        check_number("horizon", horizon, least=1, most=MOST_HORIZON, whole=True)
        check_number("coverage", coverage, above=0, below=1)
        stream, found = self._stream, np.empty((3, len(series), horizon, len(self.targets)))
        for some, at_once in stream.groups(list(map(len, series))):
            readings, state = left_padded([series[x].values for x in some]), stream.start(len(some))
            for start in range(0, readings.shape[1], at_once):
                made, state = stream.read(readings[:, start : start + at_once], state)
            found[:, some] = intervals.outlook(stream, made, state, int(horizon), coverage)
        return Outlook(*found)

    def _times(self, records: Records, series: Series, steps: int) -> np.ndarray:
        """Of the steps after `series`."""
        if series.last is None:
            return np.arange(len(series), len(series) + steps)
        clock = replace(self._schema.clock, zone=records.zone)
        return clock.after(series.last, steps)


def load(folder: RunFolder, record: Record) -> Forecaster:
    return Forecaster(saved.load_model(folder.model))
