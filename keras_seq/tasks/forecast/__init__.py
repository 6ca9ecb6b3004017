"""A forecaster, from a table of readings to a SavedModel that takes them raw."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.task import Forecast

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a forecaster. `run("sales.csv", horizon=12).model.predict("sales.csv")`.

    Args:
        data: A table of readings at regular times, as a file, an array or a DataFrame. It may hold
            many series.
        **options: The fields of `Options`.
    """
    return Forecast().run(data, **options)
