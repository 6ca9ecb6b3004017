"""A translator, from pairs of sentences to a SavedModel that takes strings and gives strings."""

from typing import Any

from keras_seq.tasks.result import Result
from keras_seq.tasks.translate.options import Options

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a translator. `run(("train.de", "train.en")).model.predict(["Ein Hund läuft."])`.

    Args:
        data: Two aligned files, as (source, target); a table with a column of each, as a file or
            a DataFrame; a list of (source, target) pairs; or "tfds:NAME".
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.running import Run
    from keras_seq.tasks.translate.inputs import read_inputs

    with Run("translate", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data(inputs.fingerprints)
        hardware = started.hardware()
        from keras_seq.tasks.translate.planning import plan

        earlier = started.folder.model if started.resuming else None
        return started.execute(plan(inputs, started.options, hardware, earlier))
