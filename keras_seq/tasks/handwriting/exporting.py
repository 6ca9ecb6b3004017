"""A handwriting recogniser's exports."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.ink import Ink
from keras_seq.runs.checking import Call, Pair
from keras_seq.runs.examples import Example, spread
from keras_seq.runs.exporter import Endpoint, Lite, guarded
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.handwriting.points import Points
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.recognition.exporting import RecognitionExporter

_MOST_POINTS = 2000


class Exporter(RecognitionExporter[Recogniser]):
    def endpoints(self) -> dict[str, Endpoint]:
        def recognise(points: Tensor) -> dict[str, Tensor]:
            pen = points[..., 2]
            rules = tf.math.is_finite(points), pen == tf.sign(pen), pen[:, :1] >= 0
            rule = "Each ink needs a point that is not padding, finite numbers and pens of 0 or 1."
            points = guarded(points, rule, *rules, tf.size(points) > 0)
            return self.predictor._served(*self.predictor._network(points))

        return {"recognise": (recognise, [tf.TensorSpec([None, None, 3], name="points")])}

    def lite(self) -> Lite:
        def compared(call: Call) -> Iterator[Pair]:
            for example, expected in zip(self.examples, self._expected(), strict=True):
                found = call("recognise", points=example["points"][None])["probabilities"]
                yield Pair("recognise", found[0], expected)

        recognise = self._whole(lambda x: x, tf.TensorSpec([1, None, 3], name="points"))
        return self._lite({"recognise": recognise}, compared)

    def compared(self, call: Call) -> Iterator[Pair]:
        found = call("recognise", points=self._prepared().padded(np.arange(len(self.examples))))
        return self._pairs("recognise", found, self._expected())

    def taken(self, data: list[Ink], count: int) -> list[Example]:
        return [_example(ink.strokes) for ink in spread(data, count)]

    def made_up(self, folder: RunFolder) -> list[Example]:
        steps = np.random.default_rng(0).normal([0.3, 0], 1, (4, 30, 2))
        return [_example(np.split(walk, [18])) for walk in steps.cumsum(axis=1)]

    def _prepared(self) -> Points:
        rows = (example["points"] for example in self.examples)
        return Points(np.split(x[:, :2], np.flatnonzero(x[:-1, 2]) + 1) for x in rows)


def _example(strokes: list[np.ndarray]) -> Example:
    return {"points": Points([strokes]).padded(np.zeros(1, int))[0, :_MOST_POINTS]}
