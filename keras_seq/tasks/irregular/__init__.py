"""GRU-ODE-Bayes, from a table of series observed at irregular times to predictions at any time."""

from typing import Any

from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.result import Result

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a model. `run("visits.csv", id_column="id").model.predict(visits, times)`.

    Args:
        data: A table of id, time and values, any of which may be missing, or of id, time,
            variable and value: a file, a DataFrame or an array.
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.irregular.splits import read_parts
    from keras_seq.tasks.running import Run

    with Run("irregular", Options, options) as started:
        parts = read_parts(data, started.options)
        started.use_data({name: part.fingerprint for name, part in parts.items()})
        hardware = started.hardware()
        from keras_seq.tasks.irregular.planning import plan

        return started.execute(plan(parts, started.options, hardware))
