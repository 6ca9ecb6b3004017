"""Streams the readings of a file of ink, as CSV or as JSON lines."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import IO, Any

from keras_seq.data.ink import read_ink
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.recognition.predictions import write_best

_INKS = 256  # at once


def write_predictions(
    model: Recogniser, path: Path, reading: Mapping[str, Any], output: IO[bytes], as_json: bool
) -> None:
    """One row for each ink: where it is, its best reading with its probability, and its label."""
    inks = read_ink(path, **model._reading | {"label_column": None, **reading})  # it may have none
    write_best(model, iter(lambda: list(islice(inks, _INKS)), []), output, as_json, "label")
