"""A handwriting recogniser's exports."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.ink import Ink
from keras_seq.export import padding
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import Example, sample_evenly
from keras_seq.export.signatures import (
    LiteRTSpec,
    OnnxSpec,
    Signature,
    with_assertions,
    with_litert_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.handwriting.frames import PADDING, Points
from keras_seq.tasks.handwriting.predictor import InkRecogniser
from keras_seq.tasks.recognition.export import RecognitionExporter, pair_probabilities

_MAX_POINTS = 2000
_POINTS = tf.TensorSpec([None, None, 3], name="points")
_PADDED_MESSAGE = (
    "An ink ends as if TensorFlow Serving had padded it. Call recognise_padded, with the number "
    "of points in each ink as lengths."
)


class InkExporter(RecognitionExporter[InkRecogniser]):
    def signatures(self) -> dict[str, Signature]:
        def recognise(points: Tensor) -> dict[str, Tensor]:
            return self._read(
                with_assertions(points, _PADDED_MESSAGE, ~_is_padded_by_server(points))
            )

        def recognise_padded(points: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            lengths = padding.assert_valid_lengths(lengths, points)
            return self._read(padding.fill_padding(points, lengths, PADDING))

        return {
            "recognise": (recognise, [_POINTS]),
            "recognise_padded": (recognise_padded, [_POINTS, padding.LENGTHS_SPEC]),
        }

    def _read(self, points: Tensor) -> dict[str, Tensor]:
        rule = "Each ink needs a point that is not padding, finite numbers and pens of 0 or 1."
        points = with_assertions(points, rule, *_check_points(points), tf.size(points) > 0)
        return self.recognise(points)

    def onnx_spec(self) -> OnnxSpec:
        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            points = self.preprocess_examples().pad_batch(np.arange(len(self.examples)))
            outputs = call("recognise", points=points)
            return self.pair_outputs("recognise", outputs, self.predict_examples())

        return OnnxSpec((self._read, [_POINTS]), compare, self.facts)

    def litert_spec(self) -> LiteRTSpec:
        def compare(call: SignatureCaller) -> Iterator[Pair]:
            for example, expected in zip(self.examples, self.predict_examples(), strict=True):
                outputs = call("recognise", points=example["points"][None])["probabilities"]
                yield pair_probabilities("recognise", outputs[0], expected)

        points = tf.TensorSpec([1, None, 3], name="points")
        recognise = self.make_lite_recognise(
            lambda x: with_litert_assertions(x, *_check_points(x)), points
        )
        return self.make_lite({"recognise": recognise}, compare)

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        inks, expected = self.preprocess_examples(), self.predict_examples()
        points = inks.pad_batch(np.arange(len(inks)))
        yield from self.pair_outputs("recognise", call("recognise", points=points), expected)
        rows = [row[:length] for row, length in zip(points, inks.lengths, strict=True)]
        outputs = call(
            "recognise_padded", points=padding.pad_like_server(rows), lengths=inks.lengths
        )
        yield from self.pair_outputs("recognise_padded", outputs, expected)

    def select_examples(self, data: list[Ink], count: int) -> list[Example]:
        return [_make_example(ink.strokes) for ink in sample_evenly(data, count)]

    def make_up_examples(self, folder: RunFolder) -> list[Example]:
        moves = np.random.default_rng(0).normal([0.3, 0], 1, (4, 30, 2))
        return [_make_example(np.split(walk, [18])) for walk in moves.cumsum(axis=1)]

    def preprocess_examples(self) -> Points:
        rows = (example["points"] for example in self.examples)
        return Points(np.split(x[:, :2], np.flatnonzero(x[:-1, 2]) + 1) for x in rows)


def _check_points(points: Tensor) -> list[Tensor]:
    """Conditions that valid points meet everywhere."""
    pen = points[..., 2]
    return [tf.math.is_finite(points), (pen == 0) | (tf.abs(pen) == 1), pen[:, :1] >= 0]


def _is_padded_by_server(points: Tensor) -> Tensor:
    """By ink. The server pads even the pen with the first x, which is harmless if that is -1."""
    pen = tf.pad(points[..., 2], [[0, 0], [2, 0]])  # so that even an empty ink has a last two
    ends_a_line = (pen[:, -1] == 1) & (pen[:, -2] == 0)
    return padding.has_server_padding(points) & (pen[:, -1] != PADDING) & ~ends_a_line


def _make_example(strokes: list[np.ndarray]) -> Example:
    return {"points": Points([strokes]).pad_batch(np.zeros(1, int))[0, :_MAX_POINTS]}
