"""A trained forecaster, for use from Python."""

import warnings
from collections.abc import Iterator, Mapping
from itertools import compress, product
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from keras_seq.data.series import Records, SeriesReading
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.predictions import Predictions
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import backtest, choose_stride
from keras_seq.tasks.forecast.backtest_table import BacktestTable, select_scored_rows
from keras_seq.tasks.forecast.future import check_future
from keras_seq.tasks.forecast.graphs import Graphs, pad_left
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.tasks.forecast.options import MAX_HORIZON
from keras_seq.tasks.forecast.report import BacktestReport
from keras_seq.tasks.forecast.schema import Schema
from keras_seq.tasks.forecast.series import Part, Series, serialize_times

if TYPE_CHECKING:
    import pandas


class Forecasts(NamedTuple):
    """With the ends of their intervals. Each is [series, horizon, targets]."""

    forecast: np.ndarray
    low: np.ndarray
    high: np.ndarray


class Forecaster(Predictor[Part]):
    """`keras_seq.load(run).predict(history)`.

    A history is data of any kind that `run` takes, of any length, with the run's targets and
    covariates. Each method also takes the options for reading it, such as `day_first`.

    Attributes:
        horizon: How many periods it was trained to forecast.
        targets: The columns that it forecasts.
        columns: Those and the covariates, in the order that an array must have them in.
        keras_model: The network, which also holds the ridge window and the intervals' sizes.
    """

    READING = SeriesReading

    def __init__(self, keras_model: ForecastModel, options: Mapping[str, Any]) -> None:
        super().__init__(keras_model, options)
        self.schema = Schema.from_config(keras_model.design.schema)
        self.graphs = Graphs(keras_model)
        self.horizon = keras_model.design.horizon
        self.targets, self.columns = list(self.schema.targets), list(self.schema.columns)

    def predict(self, history: Any, horizon: int | None = None, **reading: Any) -> np.ndarray:
        """The values after the history: [horizon, targets], or [series, horizon, targets].

        Beyond the run's horizon, the model's forecasts are fed back as its input.
        """
        return self._forecast_arrays(history, horizon, None, reading).forecast

    def interval(
        self,
        history: Any,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The low and high ends, each shaped as `predict`'s. By default at the run's coverage."""
        return self._forecast_arrays(history, horizon, coverage, reading)[1:]

    def forecast(
        self,
        history: Any,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> "pandas.DataFrame":
        """A row for each series, period and target: id, time, target, forecast, low and high.

        `id` is there only if the history has ids. Without times, `time` counts the rows from 0.
        """
        import pandas

        records, series = self.read_histories(history, **reading)
        forecasts = self.forecast_series(series, horizon, coverage)
        _, periods, targets = forecasts.forecast.shape
        future = [x.list_future_times(self.schema.clock, records.zone, periods) for x in series]
        times = pandas.Index(np.concatenate(future))
        if records.zone and times.dtype.kind == "M":
            times = times.tz_localize("UTC").tz_convert(records.zone)
        ids = {"id": np.repeat(records.ids, periods * targets)} if records.ids != [""] else {}
        keys = {"time": times.repeat(targets), "target": self.targets * len(times)}
        numbers = {name: values.ravel() for name, values in forecasts._asdict().items()}
        return pandas.DataFrame(ids | keys | numbers)

    def evaluate(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> dict[str, float]:
        """A rolling backtest: `mse`, `mae`, `nrmse`, `mase`, `coverage`, and the baselines' errors.

        Args:
            data: As for `run`. Each forecast sees all the rows before it.
            last: Score only the end of each series: this fraction of it, or this many rows. By
                default all is scored but a warm-up, which is about a window or a season, and at
                most half the series.
            stride: The rows between one forecast and the next. By default 1, unless that would
                take long.
        """
        return self.make_report(self.read(data, last, **reading), stride).metrics()

    def report(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> str:
        """The same backtest as a table, which says whether a baseline wins."""
        return self.make_report(self.read(data, last, **reading), stride).text()

    def read(self, data: Any, last: float | None = None, **reading: Any) -> Part:
        """The rows that `evaluate` scores."""
        _, series = self.schema.read(data, self.reading_options(**reading))
        series = list(map(self.schema.split_off_future, series))
        return select_scored_rows(self.keras_model.design, series, last)

    def make_report(self, data: Part, stride: int | None = None) -> BacktestReport:
        if stride is None:
            stride = choose_stride(self.graphs, data)
        check_number("stride", stride, at_least=1, whole=True)
        return BacktestReport(self.keras_model, data, backtest(self.graphs, data, stride))

    def read_histories(self, data: Any, **reading: Any) -> tuple[Records, list[Series]]:
        """The table and its series, for `forecast_series`."""
        records, series = self.schema.read(data, self.reading_options(**reading))
        missing = [np.isnan(one.values[:, self.schema.target_indices]) for one in series]
        for is_missing, row in zip(missing, records.bounds, strict=False):
            if empty := list(compress(self.targets, is_missing.all(axis=0))):
                raise InputError(
                    f"{records.place(row)}: the history that starts here has no reading of "
                    f"{empty[0]!r}. Give at least one."
                )
        if self.schema.future_covariates:
            return records, list(map(self.schema.split_off_future, series))
        if ends := list(compress(records.bounds[1:], (x[-1].all() for x in missing))):
            warnings.warn(
                f"{records.place(ends[0] - 1)}: the history ends without a reading, and the "
                "forecast starts after this row. To forecast empty rows, remove them.",
                stacklevel=5,
            )
        return records, series

    def forecast_series(
        self,
        series: list[Series],
        horizon: int | None = None,
        coverage: float | None = None,
        checked: bool = True,
    ) -> Forecasts:
        """Forecast series that have been read. Unless `checked`, their futures may have gaps."""
        is_default, horizon = horizon is None, self.horizon if horizon is None else horizon
        coverage = self.keras_model.design.coverage if coverage is None else coverage
        check_number("horizon", horizon, at_least=1, at_most=MAX_HORIZON, whole=True)
        check_number("coverage", coverage, above=0, below=1)
        graphs, forecasts = self.graphs, np.empty((3, len(series), horizon, len(self.targets)))
        for one in series if checked and self.schema.future_covariates else ():
            check_future(graphs.design, one, int(horizon), is_default)
        lookahead, dated = graphs.design.lookahead, bool(graphs.design.calendar)
        extra = max(horizon, lookahead)
        for group, chunk_length in graphs.group_series(list(map(len, series))):
            readings = pad_left(
                [series[x].to_readings(self.schema.clock, dated, extra) for x in group]
            )
            state, length = graphs.initial_state(len(group)), readings.shape[1] - extra
            for start in range(0, length, chunk_length):
                stop = min(start + chunk_length, length) + lookahead
                outputs, state = graphs.read(readings[:, start:stop], state)
            arguments = outputs, state, readings[:, length:], int(horizon), coverage
            forecasts[:, group] = intervals.forecast(graphs, *arguments)
        return Forecasts(*forecasts)

    def tabulate(
        self,
        data: Any,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> Predictions:
        """The rows of `forecast`, as `keras-seq predict` prints them."""
        records, series = self.read_histories(data, **reading)
        forecasts = self.forecast_series(series, horizon, coverage)
        has_ids = records.ids != [""]

        def make_rows() -> Iterator[tuple[Any, ...]]:
            for one, *arrays in zip(series, *forecasts, strict=True):
                times = one.list_future_times(self.schema.clock, records.zone, len(arrays[0]))
                keys = product(serialize_times(times, records.zone), self.targets)
                for key, numbers in zip(keys, np.stack(arrays, axis=2).reshape(-1, 3), strict=True):
                    row = *key, *(float(f"{number:.12g}") for number in numbers)
                    yield (one.id, *row) if has_ids else row

        columns = "time", "target", *Forecasts._fields
        return Predictions(("id", *columns) if has_ids else columns, make_rows())

    def _forecast_arrays(
        self, data: Any, horizon: int | None, coverage: float | None, reading: Mapping[str, Any]
    ) -> Forecasts:
        """Without the axis of series, if the data was a single one."""
        records, series = self.read_histories(data, **reading)
        forecasts = self.forecast_series(series, horizon, coverage)
        is_batch = len(series) > 1 or (records.ids != [""] and records.id_column is None)
        return forecasts if is_batch else Forecasts(*(x[0] for x in forecasts))

    def backtest(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> "pandas.DataFrame":
        """A backtest's rows: id, origin, time, target, actual, forecast, low and high.

        `origin` is the time of the last row that a forecast read. The arguments are `evaluate`'s.
        """
        return BacktestTable(self, data, last, stride, self.reading_options(**reading)).to_frame()

    def tabulate_backtest(
        self, data: Any, last: float | None = None, stride: int | None = None, **reading: Any
    ) -> Predictions:
        """The rows of `backtest`, as `keras-seq evaluate --backtest` prints them."""
        table = BacktestTable(self, data, last, stride, self.reading_options(**reading))
        return table.to_predictions()

    def chart(
        self,
        history: Any,
        path: str | Path,
        horizon: int | None = None,
        coverage: float | None = None,
        **reading: Any,
    ) -> None:
        """Draw the end of the history, the forecast and its interval into a PNG file."""
        from keras_seq.tasks.forecast.plots import save_chart

        save_chart(self, history, Path(path), horizon, coverage, reading)
