"""A trained model of irregular series, for use from Python."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.predictions import Predictions
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.irregular.graphs import COVERAGE, Graphs
from keras_seq.tasks.irregular.model import IrregularModel
from keras_seq.tasks.irregular.observations import Observations, Schema
from keras_seq.tasks.irregular.reading import read_like
from keras_seq.tasks.irregular.report import Report
from keras_seq.tasks.irregular.times import parse_query_times, serialize_times
from keras_seq.tasks.series.formatting import check_request_size
from keras_seq.training.bucketing import bucket_by_length

MAX_PREDICTIONS = 50_000_000  # series by times by targets
_ROWS_AT_ONCE, _TIMES_AT_ONCE = 1 << 14, 1 << 11
_MIN_ROWS_TO_COMPILE = 5000  # of one series

_ESTIMATES = "mean", "deviation", "low", "high"
Estimates = dict[str, np.ndarray]  # [times, targets] for each of those


class Prediction(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray


class Interval(NamedTuple):
    low: np.ndarray
    high: np.ndarray


class IrregularPredictor(Predictor[Observations]):
    """`mean, deviation = keras_seq.load(run).predict(observations, times)`.

    Each method also takes the options for reading a table, which are the run's unless given.

    Attributes:
        targets: The name of each column of a prediction.
        keras_model: The network itself, on scaled rows.

    `evaluate` predicts each value from the earlier rows of its series, and scores it in its own
    units. It gives `nll` in nats a value, `mse`, `coverage` of the 90% intervals, `last_value_mse`
    and `relative_mse`, which is the model's error over the last value's, averaged over targets.
    """

    READING = SeriesReading
    # The schema has the names of the columns of times and ids.
    REMEMBERED = ("day_first", "time_format", "header", "encoding")

    def __init__(self, keras_model: IrregularModel, options: Mapping[str, Any]) -> None:
        super().__init__(keras_model, options)
        self.schema = Schema(**keras_model.design.schema)
        self.targets = list(self.schema.targets)
        self.graphs = Graphs(keras_model)

    def predict(self, observations: Any, times: Any, **reading: Any) -> Any:
        """Means and deviations, [times, targets] each, from strictly earlier observations.

        Args:
            observations: A table as for `run`, or None. One series needs no id column.
            times: Numbers or dates in any order, or a dict from each id to its own.

        Returns:
            A `Prediction`. For several series, or a dict of times, a dict from each id to one.
        """
        return self._predict_as(Prediction, observations, times, reading, COVERAGE)

    def interval(
        self, observations: Any, times: Any, coverage: float = COVERAGE, **reading: Any
    ) -> Any:
        """As `predict`, but the central `Interval`, which is asymmetric for a skewed target."""
        check_number("coverage", coverage, above=0, below=1)
        return self._predict_as(Interval, observations, times, reading, coverage)

    def read(self, data: Any, **reading: Any) -> Observations:
        table = read_like(data, self.schema, self.reading_options(**reading))
        table.warn_of_unseen(self.graphs.scaling.categories)
        return table

    def make_report(self, data: Observations) -> Report:
        if not data.is_scored.any():
            raise InputError(f"{data.name} has no value of a target to score. Give other data.")
        mean, log_variance = np.zeros((2, *data.targets.shape))
        for rows, outputs in self._filter(data, np.arange(len(data.ids))):
            mean[rows], log_variance[rows], _ = outputs
        return Report.from_predictions(data, self.graphs.scaling, mean, log_variance)

    def predict_series(
        self,
        data: Observations,
        series: Sequence[int],
        times: Sequence[np.ndarray],
        coverage: float = COVERAGE,
    ) -> list[Estimates]:
        """Predict some series of a table that has been read, each at its own `times`."""
        bounds, all_times = np.cumsum([0, *map(len, times)]), np.concatenate([[], *times])
        advice = "Ask for fewer series or times at once."
        check_request_size(bounds[-1] * len(self.targets), MAX_PREDICTIONS, "predictions", advice)

        # Each prediction starts from the state after the latest earlier row, or -1 for none.
        latest = np.full(len(all_times), -1)
        for number, start, own in zip(series, bounds, times, strict=False):
            rows = np.append(-1, data.rows_of(number))
            latest[start : start + len(own)] = rows[np.searchsorted(data.times[rows[1:]], own)]
        needed, state_indices = np.unique(latest, return_inverse=True)
        states = np.zeros((len(needed), self.graphs.state_size))
        for rows, (*_, after) in self._filter(data, np.unique(series)):
            is_needed = np.isin(rows, needed)
            states[np.searchsorted(needed, rows[is_needed])] = after[is_needed]

        scaled = np.zeros((2, len(all_times), len(self.targets)))
        for start in range(0, len(all_times), _TIMES_AT_ONCE):
            chunk = slice(start, start + _TIMES_AT_ONCE)
            scaled[:, chunk] = self.graphs.propagate(states[state_indices[chunk]], all_times[chunk])
        estimates = self.graphs.scaling.restore_arrays(scaled[0], scaled[1], coverage)
        spans = map(slice, bounds, bounds[1:])
        return [{name: values[span] for name, values in estimates.items()} for span in spans]

    def tabulate(self, data: Observations, times: Any, **reading: Any) -> Predictions:
        """One row for each series, time and target. `low` and `high` bound the 90% interval."""
        # Predicted here and not lazily, so that any error comes before the first row is printed.
        query = parse_query_times(times, data.schema, self.reading_options(**reading))
        by_series = self.predict_series(data, range(len(data.ids)), [query] * len(data.ids))
        keys = list(product(serialize_times(query, data.schema), self.targets))

        def make_rows() -> Iterator[tuple[Any, ...]]:
            for series, estimates in zip(data.ids.tolist(), by_series, strict=True):
                columns = (estimates[name].ravel().tolist() for name in _ESTIMATES)
                for key, *numbers in zip(keys, *columns, strict=True):
                    yield series, *key, *numbers

        return Predictions(("id", "time", "variable", *_ESTIMATES), make_rows())

    def _predict_as(
        self, kind: Any, data: Any, times: Any, reading: Mapping[str, Any], coverage: float
    ) -> Any:
        """`kind` is `Prediction` or `Interval`."""
        table, options = self.read(data, **reading), self.reading_options(**reading)
        if isinstance(times, Mapping):
            ids, series = list(times), table.find_series(times)
            queries = [parse_query_times(own, self.schema, options) for own in times.values()]
        else:
            ids, series = table.ids.tolist(), list(range(len(table.ids)))
            queries = [parse_query_times(times, self.schema, options)] * len(series)
        by_series = self.predict_series(table, series, queries, coverage)
        results = [kind(*(estimates[name] for name in kind._fields)) for estimates in by_series]
        is_single = len(results) == 1 and not isinstance(times, Mapping)
        return results[0] if is_single else dict(zip(ids, results, strict=True))

    def _filter(self, data: Observations, series: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """In batches, the rows of these series and what `Graphs.filter` gives at them."""
        segments = [rows for number in series if len(rows := data.rows_of(number))]
        for group in bucket_by_length(np.array(list(map(len, segments))), _ROWS_AT_ONCE):
            rows, raw = data.pad([segments[index] for index in group])
            is_long = rows.shape[1] > _MIN_ROWS_TO_COMPILE
            outputs = (self.graphs.compiled_filter if is_long else self.graphs.filter)(*raw)
            yield rows[rows >= 0], [values.numpy()[rows >= 0] for values in outputs]
