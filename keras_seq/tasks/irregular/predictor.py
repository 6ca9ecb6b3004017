"""A trained model of irregular series, for use from Python and as a SavedModel."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.irregular.clock import asked_times
from keras_seq.tasks.irregular.graphs import COVERAGE, Graphs
from keras_seq.tasks.irregular.model import IrregularModel
from keras_seq.tasks.irregular.observations import Observations, Schema
from keras_seq.tasks.irregular.reading import read_like
from keras_seq.tasks.irregular.report import Report
from keras_seq.training.grouping import by_length
from keras_seq.training.model_device import on_model_device

MOST_ANSWERS = 50_000_000  # series by times by targets
_ROWS, _TIMES = 1 << 14, 1 << 11  # at once
_WORTH_COMPILING = 5000  # rows of one series

Answer = dict[str, np.ndarray]  # mean, deviation, low and high, [times, targets] each


class Prediction(NamedTuple):
    mean: np.ndarray
    deviation: np.ndarray


class Interval(NamedTuple):
    low: np.ndarray
    high: np.ndarray


@on_model_device
class Predictor:
    """`mean, deviation = keras_seq.load(run).predict(observations, times)`.

    Each method also takes the options for reading a table, which are the run's unless given.

    Attributes:
        targets: The name of each column of a prediction.
        keras_model: The network itself, on scaled rows.
    """

    def __init__(self, keras_model: IrregularModel, options: Mapping[str, Any]) -> None:
        self.keras_model = keras_model
        self._schema = Schema(**keras_model.design.schema)
        self.targets = list(self._schema.targets)
        self._graphs = Graphs(keras_model)
        self._options = {field.name: options[field.name] for field in fields(SeriesReading)}
        self._options |= {"time_column": None, "id_column": None}  # the schema has their names

    def predict(self, observations: Any, times: Any, **reading: Any) -> Any:
        """Means and deviations, [times, targets] each, from strictly earlier observations.

        Args:
            observations: A table as for `run`, or None. One series needs no id column.
            times: Numbers or dates in any order, or a dict from each id to its own.

        Returns:
            A `Prediction`. For several series, or a dict of times, a dict from each id to one.
        """
        return self._answered(Prediction, observations, times, reading, COVERAGE)

    def interval(
        self, observations: Any, times: Any, coverage: float = COVERAGE, **reading: Any
    ) -> Any:
        """As `predict`, but the central `Interval`, which is lopsided for a skewed target."""
        check_number("coverage", coverage, above=0, below=1)
        return self._answered(Interval, observations, times, reading, coverage)

    def evaluate(self, data: Any, **reading: Any) -> dict[str, float]:
        """Predict each value from the earlier rows of its series, and score it in its own units.

        Gives `nll` in nats a value, `mse`, `coverage` of the 90% intervals, and `last_value_mse`.
        `relative_mse` is the model's error over the last value's, as a mean over the targets.
        """
        return self._judged(self._read(data, reading)).metrics()

    def report(self, data: Any, **reading: Any) -> str:
        """The scores of each target, and where the last value carried forward wins."""
        return self._judged(self._read(data, reading)).text()

    def _reading(self, given: Mapping[str, Any]) -> SeriesReading:
        for name in given:
            check_choice("The option", name, self._options)
        return SeriesReading(**self._options | dict(given))

    def _read(self, data: Any, reading: Mapping[str, Any]) -> Observations:
        seen = read_like(data, self._schema, self._reading(reading))
        categories = self._graphs.scaling.categories
        for name, column, known in zip(
            self._schema.categorical, seen.labels.T, categories, strict=True
        ):
            if new := sorted(set(column) - {"", *known}):
                warnings.warn(
                    f"{seen.name}: training never had {new!r:.100} in {name!r}, so these count as "
                    "missing.",
                    stacklevel=4,
                )
        return seen

    def _times(self, times: Any, reading: Mapping[str, Any]) -> np.ndarray:
        return asked_times(times, self._schema, self._reading(reading))

    def _answered(
        self, kind: Any, data: Any, times: Any, reading: Mapping[str, Any], coverage: float
    ) -> Any:
        seen = self._read(data, reading)
        if isinstance(times, Mapping):
            keys, series = list(times), seen.numbers_of(times)
            asked = [self._times(own, reading) for own in times.values()]
        else:
            keys, series = seen.ids.tolist(), list(range(len(seen.ids)))
            asked = [self._times(times, reading)] * len(series)
        answers = self._answers(seen, series, asked, coverage)
        found = [kind(*(answer[name] for name in kind._fields)) for answer in answers]
        alone = len(found) == 1 and not isinstance(times, Mapping)
        return found[0] if alone else dict(zip(keys, found, strict=True))

    def _answers(
        self,
        seen: Observations,
        series: Sequence[int],
        asked: Sequence[np.ndarray],
        coverage: float = COVERAGE,
    ) -> list[Answer]:
        """For each of these series, at its own times."""
        ends = np.cumsum([0, *map(len, asked)])
        if ends[-1] * len(self.targets) > MOST_ANSWERS:
            raise InputError(
                f"That is {ends[-1] * len(self.targets):,} predictions, and the most is "
                f"{MOST_ANSWERS:,}. Ask for fewer series or times at once."
            )
        times, latest = np.concatenate([[], *asked]), np.full(ends[-1], -1)
        for number, start, own in zip(series, ends, asked, strict=False):
            rows = np.append(-1, seen.rows_of(number))
            latest[start : start + len(own)] = rows[np.searchsorted(seen.times[rows[1:]], own)]
        needed, places = np.unique(latest, return_inverse=True)
        states = np.zeros((len(needed), self._graphs.state_size))
        for rows, (*_, after) in self._tracked(seen, np.unique(series)):
            wanted = np.isin(rows, needed)
            states[np.searchsorted(needed, rows[wanted])] = after[wanted]
        scaled = np.zeros((2, len(times), len(self.targets)))
        for start in range(0, len(times), _TIMES):
            some = slice(start, start + _TIMES)
            scaled[:, some] = self._graphs.ahead(states[places[some]], times[some])
        found = self._graphs.scaling.restored_arrays(scaled[0], scaled[1], coverage)
        columns = [np.split(values, ends[1:])[:-1] for values in found.values()]
        return [dict(zip(found, answer, strict=True)) for answer in zip(*columns, strict=True)]

    def _tracked(self, seen: Observations, series: np.ndarray) -> Iterator[tuple[np.ndarray, Any]]:
        """Some rows' numbers, and what `Graphs.track` gives at them, until all are done."""
        pieces = [rows for number in series if len(rows := seen.rows_of(number))]
        for group in by_length(np.array(list(map(len, pieces))), _ROWS):
            rows, raw = seen.padded([pieces[index] for index in group])
            long = rows.shape[1] > _WORTH_COMPILING
            found = (self._graphs.compiled_track if long else self._graphs.track)(*raw)
            yield rows[rows >= 0], [values.numpy()[rows >= 0] for values in found]

    def _judged(self, part: Observations) -> Report:
        if not part.counted.any():
            raise InputError(f"{part.name} has no value of a target to score. Give other data.")
        scaled = np.zeros((2, *part.targets.shape))
        for rows, found in self._tracked(part, np.arange(len(part.ids))):
            scaled[:, rows] = found[:2]
        return Report.of(part, self._graphs.scaling, scaled[0], scaled[1])


def load(folder: RunFolder, record: Record) -> Predictor:
    return Predictor(saved.load_model(folder.model), record.options)
