"""A translator, from pairs of sentences to a SavedModel that takes strings and gives strings."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.translate.options import Options
from keras_seq.tasks.translate.task import Translate

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a translator. `run(("train.de", "train.en")).model.predict(["Ein Hund läuft."])`.

    Args:
        data: Two aligned files, as (source, target); a table with a column of each, as a file or
            a DataFrame; a list of (source, target) pairs; a tuple (sources, targets); or
            "tfds:NAME".
        **options: The fields of `Options`.
    """
    return Translate().run(data, **options)
