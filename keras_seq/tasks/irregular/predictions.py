"""Writes the predictions for a table of observations, as CSV or as JSON lines."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import IO, Any

from keras_seq.data.spreadsheet import write_rows
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.clock import written
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.predictor import Predictor

COLUMNS = "id", "time", "variable", "mean", "deviation", "low", "high"


def write_predictions(
    model: Predictor, data: Any, flags: Mapping[str, Any], output: IO[bytes], as_json: bool
) -> None:
    """One row for each series, time and target. `low` and `high` bound the 90% interval."""
    reading = dict(flags)
    if not (times := reading.pop("times", None)):
        raise InputError("There are no times to predict. Give them with --times.")
    rows = predicted_rows(model, model._read(data, reading), times, reading)
    write_rows(COLUMNS, rows, output, as_json)


def predicted_rows(
    model: Predictor, seen: Observations, times: Any, reading: Mapping[str, Any]
) -> Iterator[tuple[Any, ...]]:
    """Any error comes with the call, and so before the first row is written."""
    asked = model._times(times, reading)
    answers = model._answers(seen, range(len(seen.ids)), [asked] * len(seen.ids))
    places = list(product(written(asked, seen.schema), model.targets))
    return (
        (name, *place, *figures)
        for name, answer in zip(seen.ids.tolist(), answers, strict=True)
        for place, *figures in zip(
            places, *(answer[column].ravel().tolist() for column in COLUMNS[3:]), strict=True
        )
    )
