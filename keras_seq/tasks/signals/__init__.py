"""A class or a number for a sequence of readings, or for each of its steps."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.task import SignalsTask

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train on labelled signals. `run("gestures.csv").model.predict([array])`.

    Args:
        data: A .ts file, a table with a step or a sequence a row, a folder of tables for each
            class, NumPy files, a DataFrame, ([time, channels] array, target) pairs, or a tuple
            (inputs, targets).
        **options: The fields of `Options`.
    """
    return SignalsTask().run(data, **options)
