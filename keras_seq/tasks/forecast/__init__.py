"""A forecaster, from a table of readings to a SavedModel that takes them raw."""

from typing import Any

from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.result import Result

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a forecaster. `run("sales.csv", horizon=12).model.predict("sales.csv")`.

    Args:
        data: A table of readings at regular times, as a file, an array or a DataFrame. It may hold
            many series.
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.forecast.inputs import read_inputs
    from keras_seq.tasks.running import Run

    with Run("forecast", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data(inputs.fingerprints)
        hardware = started.hardware()
        from keras_seq.tasks.forecast.planning import plan

        return started.execute(plan(inputs, started.options, hardware))
