"""A trained handwriting recogniser, for use from Python and as a SavedModel."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq.data.ink import Ink, InkReading, as_strokes
from keras_seq.data.ink.record import is_stroke
from keras_seq.errors import InputError
from keras_seq.tasks.handwriting.data import InkReader
from keras_seq.tasks.handwriting.frames import Points
from keras_seq.tasks.handwriting.model import InkModel
from keras_seq.tasks.recognition.predictor import Network, Recogniser
from keras_seq.tasks.recognition.transcriber import Reading
from keras_seq.training.bucketing import bucket_by_length

_SYMBOLS_AT_ONCE, _TEXTS_AT_ONCE, _POINTS_AT_ONCE = 256, 32, 1 << 16


class InkNetwork(Network):
    def preprocess(self, records: Iterable[Ink]) -> Points:
        return Points(ink.strokes for ink in records)

    def make_batches(self, inputs: Points) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        max_rows = _TEXTS_AT_ONCE if self.model.design.text else _SYMBOLS_AT_ONCE
        lengths = np.maximum(inputs.lengths, _POINTS_AT_ONCE // max_rows)
        for rows in bucket_by_length(lengths, _POINTS_AT_ONCE):
            yield rows, inputs.pad_batch(rows)


class InkRecogniser(Recogniser):
    """`keras_seq.load(run).predict([strokes])`.

    An ink is a list of strokes, or a record from `keras_seq.data.read_ink`. A stroke is [n, 2],
    with y growing downward.

    Attributes:
        mode: "symbol" or "text".
        labels: The classes, or the characters that a text can have.
        keras_model: The network itself, from points [inks, points, 3] to logits.
    """

    READING = InkReading
    REMEMBERED = ("level", "y_up", "id_column", "label_column")
    reader = InkReader()

    def __init__(self, keras_model: InkModel, options: Mapping[str, Any]) -> None:
        super().__init__(InkNetwork(keras_model, tf.TensorSpec([None, None, 3])), options)

    def predict(self, inks: Iterable[Any]) -> list[str]:
        """Each ink's label or text. Without a language model or words, a text is read greedily."""
        return self._predict_best(_to_points(inks))

    def readings(self, inks: Iterable[Any], n: int = 5) -> list[list[Reading]]:
        """Up to `n` readings of each ink, the best first, each with its probability."""
        return self._predict_n_best(_to_points(inks), n)


def _to_points(inks: Iterable[Any]) -> Points:
    if isinstance(inks, str | bytes | os.PathLike | Mapping) or not isinstance(inks, Iterable):
        raise InputError(
            f"Give a list of inks, and not {inks!r:.60}. One ink is [ink], and a file's inks are "
            "keras_seq.data.read_ink(path)."
        )

    def read_strokes(index: int, ink: Any) -> list[np.ndarray]:
        if is_stroke(ink):  # most likely one ink's strokes, each taken for an ink
            raise InputError(
                f"Ink {index} is a list of points, and an ink is a list of strokes. Give one ink "
                "as [ink], and an ink of one stroke as [[stroke]]."
            )
        return as_strokes(ink, f"Ink {index}")

    return Points(starmap(read_strokes, enumerate(inks)))
