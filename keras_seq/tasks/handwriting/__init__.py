"""A handwriting recogniser, from labelled ink to a SavedModel that takes raw pen points."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.handwriting.task import Handwriting

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a recogniser. `run("my_ink/").model.predict([strokes])`.

    Args:
        data: A file, a folder or an archive of ink that `keras_seq.data.read_ink` reads; a list
            of its records, of (strokes, label) pairs, or of (strokes, label, writer); or a tuple
            (inks, labels).
        **options: The fields of `Options`.
    """
    return Handwriting().run(data, **options)
