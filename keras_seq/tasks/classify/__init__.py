"""A text classifier, from labelled texts to a SavedModel that takes raw strings."""

from typing import Any

from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.signatures import run_signature
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.task import Classify

__all__ = ["Options", "run"]


@run_signature(Options)
def run(data: Any, **options: Any) -> Result:
    """Train a classifier. `run("reviews.csv").model.predict(["A fine film"])`.

    Args:
        data: A table, JSON lines, fastText's lines, or lines that start with their label; a folder
            or an archive with a file or a folder for each class; two aligned files as
            (texts_path, labels_path); (text, label) pairs; a tuple (texts, labels); a DataFrame;
            or "tfds:NAME".
        **options: The fields of `Options`.
    """
    return Classify().run(data, **options)
