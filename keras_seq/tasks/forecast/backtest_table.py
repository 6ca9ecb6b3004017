"""A backtest as a table, with a row for each series, origin, period ahead and target."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from keras_seq.data.series import SeriesReading
from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.predictions import Predictions, in_chunks
from keras_seq.tasks.forecast.backtest import MODEL, backtest, choose_stride
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.series import Part, Series, serialize_times

if TYPE_CHECKING:
    from keras_seq.tasks.forecast.predictor import Forecaster

_TIMES, _NUMBERS = ("origin", "time"), ("actual", "forecast", "low", "high")
_MAX_ROWS = 5_000_000  # unless the stride is given
_BATCH_SERIES, _BATCH_ROWS = 256, 20_000

_Columns = dict[str, np.ndarray]


class BacktestTable:
    def __init__(
        self,
        predictor: "Forecaster",
        data: Any,
        last: float | None,
        stride: int | None,
        reading: SeriesReading,
    ) -> None:
        records, series = predictor.schema.read(data, reading)
        self._predictor, self._zone = predictor, records.zone
        series = list(map(predictor.schema.split_off_future, series))
        self._part = select_scored_rows(predictor.graphs.design, series, last)
        if not self._part:
            raise InputError(f"{records.name} needs two rows or more in a series. Add rows.")
        if stride is None:
            stride = choose_stride(predictor.graphs, self._part, _MAX_ROWS)
        check_number("stride", stride, at_least=1, whole=True)
        self._stride = int(stride)

    def to_frame(self) -> pd.DataFrame:
        chunks = list(self._iterate())
        frame = pd.DataFrame({x: np.concatenate([y[x] for y in chunks]) for x in chunks[0]})
        for name in (x for x in _TIMES if self._zone and frame[x].dtype.kind == "M"):
            frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert(self._zone)
        return frame

    def to_predictions(self) -> Predictions:
        def make_rows() -> Iterator[tuple[Any, ...]]:
            for chunk in self._iterate():
                # Together, so that an origin at midnight is written as the other times are.
                times = serialize_times(np.concatenate([chunk[x] for x in _TIMES]), self._zone)
                numbers = (map(_round, chunk[x].tolist()) for x in _NUMBERS)
                columns = chunk["id"], times, times[len(times) // 2 :], chunk["target"], *numbers
                yield from zip(*columns, strict=False)

        return Predictions(("id", *_TIMES, "target", *_NUMBERS), make_rows())

    def _iterate(self) -> Iterator[_Columns]:
        """In the order of the series. Only short ones are forecast together, and then sorted."""
        predictor, horizon = self._predictor, self._predictor.horizon
        clock = replace(predictor.schema.clock, zone=self._zone)
        for batch in in_chunks(self._part.series, _BATCH_SERIES, _BATCH_ROWS, len):
            times = [one.list_times(clock, horizon) for one in batch]
            chunks = backtest(predictor.graphs, Part(batch, self._part.name), self._stride)
            for chunk in sorted(chunks, key=attrgetter("series")) if len(batch) > 1 else chunks:
                origins, own = chunk.origins[:, None, None], times[chunk.series]
                columns = {
                    "id": np.array(batch[chunk.series].id, object),
                    "origin": own[origins],
                    "time": own[origins + np.arange(1, horizon + 1)],
                    "target": np.array(predictor.targets, object)[:, None],
                }
                ends = chunk.low, chunk.high
                columns |= zip(_NUMBERS, (chunk.truth, chunk.forecasts[MODEL], *ends), strict=True)
                arrays = (x.swapaxes(1, 2).ravel() for x in np.broadcast_arrays(*columns.values()))
                yield dict(zip(columns, arrays, strict=True))


def select_scored_rows(design: Design, series: list[Series], last: float | None) -> Part:
    """The `last` rows of each series, or all but a warm-up."""
    if last is not None:
        check_number("last", last, above=0)
    warm_up = max(design.history_length, design.season, design.washout + 1)

    def choose_rows(length: int) -> range:
        if last is None:
            return range(max(1, min(warm_up, length // 2)), length)
        count = int(last) if last >= 1 else max(1, round(last * length))
        return range(max(1, length - count), length)

    return Part([replace(x, parts={"test": choose_rows(len(x))}) for x in series], "test")


def _round(number: float) -> float | None:
    return None if np.isnan(number) else float(f"{number:.12g}")
