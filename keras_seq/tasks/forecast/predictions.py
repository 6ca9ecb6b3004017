"""Writes the forecast that follows a file of readings, as CSV or as JSON lines."""

import json
from collections.abc import Iterator, Mapping
from itertools import product
from typing import IO, Any

import numpy as np

from keras_seq.data.series import Records, format_times
from keras_seq.data.spreadsheet import write_rows
from keras_seq.tasks.forecast.predictor import Forecaster, Outlook
from keras_seq.tasks.forecast.series import Series


def write_predictions(
    model: Forecaster, data: Any, given: Mapping[str, Any], output: IO[bytes], as_json: bool
) -> None:
    """The rows of `Forecaster.forecast`, whose arguments `given` holds."""
    reading = dict(given)
    horizon, coverage = reading.pop("horizon", None), reading.pop("coverage", None)
    records, series = model._histories(data, reading)
    rows = _rows(model, records, series, model._outlook(series, horizon, coverage))
    first = int(records.ids == [""])
    columns = ("id", "time", "target", *Outlook._fields)[first:]
    write_rows(columns, (row[first:] for row in rows), output, as_json)


def written(times: np.ndarray, records: Records) -> list[Any]:
    """Dates as ISO 8601, and numbers as numbers."""
    texts = format_times(times, records.zone)
    return texts if times.dtype.kind == "M" else list(map(json.loads, texts))


def _rows(
    model: Forecaster, records: Records, series: list[Series], outlook: Outlook
) -> Iterator[tuple[Any, ...]]:
    for one, *figures in zip(series, *outlook, strict=True):
        times = written(model._times(records, one, len(figures[0])), records)
        numbers = np.stack(figures, axis=2).reshape(-1, 3)
        for place, row in zip(product(times, model.targets), numbers, strict=True):
            yield one.id, *place, *(float(f"{value:.12g}") for value in row)
