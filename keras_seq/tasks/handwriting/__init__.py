"""A handwriting recogniser, from labelled ink to a SavedModel that takes raw pen points."""

from typing import Any

from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.result import Result

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a recogniser. `run("my_ink/").model.predict([strokes])`.

    Args:
        data: A file, a folder or an archive of ink that `keras_seq.data.read_ink` reads; or a list
            of its records, of (strokes, label) pairs, or of (strokes, label, writer).
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.handwriting.inputs import read_inputs
    from keras_seq.tasks.running import Run

    with Run("handwriting", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data(inputs.fingerprints)
        hardware = started.hardware()
        from keras_seq.tasks.handwriting.planning import plan

        return started.execute(plan(inputs, started.options, hardware))
