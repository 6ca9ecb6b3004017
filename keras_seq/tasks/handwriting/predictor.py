"""A trained handwriting recogniser, for use from Python and as a SavedModel."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.ink import Ink, as_strokes
from keras_seq.data.ink.record import is_stroke
from keras_seq.errors import InputError
from keras_seq.runs.inference import Inference
from keras_seq.tasks.handwriting.inputs import INKS
from keras_seq.tasks.handwriting.model import InkModel
from keras_seq.tasks.handwriting.points import Points
from keras_seq.tasks.recognition.predictor import Reading, Recognising
from keras_seq.training.grouping import by_length
from keras_seq.training.model_device import on_model_device

_ROWS = {"symbol": 256, "text": 32}  # at once
_POINTS = 1 << 16


@on_model_device
class Recogniser(Recognising):
    """`keras_seq.load(run).predict([strokes])`.

    An ink is a list of strokes, or a record from `keras_seq.data.read_ink`. A stroke is [n, 2],
    with y growing downward.

    Attributes:
        mode: "symbol" or "text".
        labels: The classes, or the characters that a text can have.
        keras_model: The network itself, from points [inks, points, 3] to logits.
    """

    _kind = INKS
    _OF_THE_RUN = "level", "y_up", "id_column", "label_column"

    def __init__(self, keras_model: InkModel, *rest: Any) -> None:
        super().__init__(keras_model, *rest)
        self._network = Inference(self._log_probabilities, [tf.TensorSpec([None, None, 3])])

    def predict(self, inks: Iterable[Any]) -> list[str]:
        """Each ink's label or text. Without a language model or words, a text is read greedily."""
        return self._best(self._outputs(_points(inks)))

    def readings(self, inks: Iterable[Any], n: int = 5) -> list[list[Reading]]:
        """Up to `n` readings of each ink, the best first, each with its probability."""
        return self._readings(_points(inks), n)

    def _prepared(self, records: list[Ink]) -> Points:
        return Points(ink.strokes for ink in records)

    def _batches(self, prepared: Points) -> Iterator[tuple[np.ndarray, list[Tensor]]]:
        for rows in by_length(np.maximum(prepared.lengths, _POINTS // _ROWS[self.mode]), _POINTS):
            yield rows, self._network(prepared.padded(rows))

    def _draw(self, axes: Any, record: Ink) -> None:
        for stroke in record.strokes:
            axes.plot(*stroke.T, ".-", color="#24292f", linewidth=1.3, markevery=[0], markersize=4)
        axes.set_aspect("equal", "datalim")
        axes.invert_yaxis()


def _points(inks: Iterable[Any]) -> Points:
    if isinstance(inks, str | bytes | os.PathLike | Mapping) or not isinstance(inks, Iterable):
        raise InputError(
            f"Give a list of inks, and not {inks!r:.60}. One ink is [ink], and a file's inks are "
            "keras_seq.data.read_ink(path)."
        )

    def strokes(index: int, ink: Any) -> list[np.ndarray]:
        if is_stroke(ink):  # most likely one ink's strokes, each taken for an ink
            raise InputError(
                f"Ink {index} is a list of points, and an ink is a list of strokes. Give one ink "
                "as [ink], and an ink of one stroke as [[stroke]]."
            )
        return as_strokes(ink, f"Ink {index}")

    return Points(starmap(strokes, enumerate(inks)))


load = Recogniser._load
