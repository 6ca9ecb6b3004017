"""A handwriting recogniser's exports."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.ink import Ink
from keras_seq.runs import padding
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, guarded, lite_guarded
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.handwriting.points import PADDING, Points
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.recognition.exporting import RecognitionExporter

_MOST_POINTS = 2000
_PADDED = (
    "An ink ends as if TensorFlow Serving had padded it. Call recognise_padded, with the number "
    "of points in each ink as lengths."
)


class Exporter(RecognitionExporter[Recogniser]):
    def endpoints(self) -> dict[str, Endpoint]:
        def read(points: Tensor) -> dict[str, Tensor]:
            rule = "Each ink needs a point that is not padding, finite numbers and pens of 0 or 1."
            points = guarded(points, rule, *_rules(points), tf.size(points) > 0)
            return self.predictor._served(*self.predictor._network(points))

        def recognise(points: Tensor) -> dict[str, Tensor]:
            return read(guarded(points, _PADDED, ~_padded_by_server(points)))

        def recognise_padded(points: Tensor, lengths: Tensor) -> dict[str, Tensor]:
            return read(padding.filled(points, padding.checked_lengths(lengths, points), PADDING))

        points = tf.TensorSpec([None, None, 3], name="points")
        return {
            "recognise": (recognise, [points]),
            "recognise_padded": (recognise_padded, [points, padding.LENGTHS]),
        }

    def lite(self) -> Lite:
        def compared(call: Call) -> Iterator[Pair]:
            for example, expected in zip(self.examples, self._expected(), strict=True):
                found = call("recognise", points=example["points"][None])["probabilities"]
                yield Pair("recognise", found[0], expected)

        points = tf.TensorSpec([1, None, 3], name="points")
        recognise = self._whole(lambda x: lite_guarded(x, *_rules(x)), points)
        return self._lite({"recognise": recognise}, compared)

    def compared(self, call: Call) -> Iterator[Pair]:
        inks, expected = self._prepared(), self._expected()
        points = inks.padded(np.arange(len(inks)))
        yield from self._pairs("recognise", call("recognise", points=points), expected)
        rows = [row[:length] for row, length in zip(points, inks.lengths, strict=True)]
        found = call("recognise_padded", points=padding.padded_rows(rows), lengths=inks.lengths)
        yield from self._pairs("recognise_padded", found, expected)

    def taken(self, data: list[Ink], count: int) -> list[Example]:
        return [_example(ink.strokes) for ink in spread(data, count)]

    def made_up(self, folder: RunFolder) -> list[Example]:
        steps = np.random.default_rng(0).normal([0.3, 0], 1, (4, 30, 2))
        return [_example(np.split(walk, [18])) for walk in steps.cumsum(axis=1)]

    def _prepared(self) -> Points:
        rows = (example["points"] for example in self.examples)
        return Points(np.split(x[:, :2], np.flatnonzero(x[:-1, 2]) + 1) for x in rows)


def _rules(points: Tensor) -> list[Tensor]:
    pen = points[..., 2]
    return [tf.math.is_finite(points), (pen == 0) | (tf.abs(pen) == 1), pen[:, :1] >= 0]


def _padded_by_server(points: Tensor) -> Tensor:
    """[inks]. The server's padding has the first x for a pen, which does no harm if that is -1."""
    pen = tf.pad(points[..., 2], [[0, 0], [2, 0]])  # so that even an empty ink has a last two
    ends_a_line = (pen[:, -1] == 1) & (pen[:, -2] == 0)
    return padding.ends_as_padded(points) & (pen[:, -1] != PADDING) & ~ends_a_line


def _example(strokes: list[np.ndarray]) -> Example:
    return {"points": Points([strokes]).padded(np.zeros(1, int))[0, :_MOST_POINTS]}
