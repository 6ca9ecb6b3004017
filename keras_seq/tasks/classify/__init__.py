"""A text classifier, from labelled texts to a SavedModel that takes raw strings."""

from typing import Any

from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.result import Result

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a classifier. `run("reviews.csv").model.predict(["A fine film"])`.

    Args:
        data: A table, JSON lines, fastText's lines, or lines that start with their label; a folder
            or an archive with a file or a folder for each class; (text, label) pairs; a DataFrame;
            or "tfds:NAME".
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.classify.inputs import read_inputs
    from keras_seq.tasks.running import Run

    with Run("classify", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data(inputs.fingerprints)
        hardware = started.hardware()
        from keras_seq.tasks.classify.planning import plan

        return started.execute(plan(inputs, started.options, hardware))
