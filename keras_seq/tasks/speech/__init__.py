"""A speech recogniser, from labelled sound to a SavedModel that takes a waveform."""

from typing import Any

from keras_seq.tasks.result import Result
from keras_seq.tasks.speech.options import Options

__all__ = ["Options", "run"]


def run(data: Any, **options: Any) -> Result:
    """Train a recogniser. `run("clips/").model.predict(["yes.wav"])`.

    Args:
        data: A folder, an archive or a table of sound that `keras_seq.data.read_clips` reads; a
            list of (sound, label) pairs or of (sound, label, speaker); or "tfds:NAME".
        **options: The fields of `Options`.

    Raises:
        InputError: The data, an option or `out` cannot be used. Nothing has been written.
        DivergedError: The loss was not finite. The run holds the last good weights.
        KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
    """
    from keras_seq.tasks.running import Run
    from keras_seq.tasks.speech.inputs import read_inputs

    with Run("speech", Options, options) as started:
        inputs = read_inputs(data, started.options)
        started.use_data(inputs.fingerprints)
        hardware = started.hardware()
        from keras_seq.tasks.speech.planning import plan

        return started.execute(plan(inputs, started.options, hardware))
