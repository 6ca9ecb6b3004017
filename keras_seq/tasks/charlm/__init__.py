"""A character language model, from text to a SavedModel that writes text."""

from typing import Any

from keras_seq.data.text.reading import TextSource
from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.charlm.options import Options
from keras_seq.tasks.charlm.task import CharLM

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: TextSource | None = None, **options: Any) -> Result:
    """Train a character model. `run("book.txt", cell="elman", minutes=1).model.generate("Once")`.

    Args:
        data: A file, a folder or an archive, compressed or not; a list of strings; or
            "tfds:NAME". By default, the Python reference that ships with Python.
        **options: The fields of `Options`.
    """
    return CharLM().run(data, **options)
