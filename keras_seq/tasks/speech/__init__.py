"""A speech recogniser, from labelled sound to a SavedModel that takes a waveform."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.speech.options import Options
from keras_seq.tasks.speech.task import Speech

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a recogniser. `run("clips/").model.predict(["yes.wav"])`.

    Args:
        data: A folder, an archive or a table of sound that `keras_seq.data.read_clips` reads; a
            list of (sound, label) pairs or of (sound, label, speaker); a tuple (sounds, labels); or
            "tfds:NAME".
        **options: The fields of `Options`.
    """
    return Speech().run(data, **options)
