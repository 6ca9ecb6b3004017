"""A trained handwriting recogniser, for use from Python and as a SavedModel."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.special
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.data.ink import Ink, InkReading, as_strokes
from keras_seq.data.ink.record import is_stroke
from keras_seq.decoding.ctc import greedy
from keras_seq.decoding.language import Decoder
from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.layers import plain_loop
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.handwriting import language
from keras_seq.tasks.handwriting.inputs import labelled_inks
from keras_seq.tasks.handwriting.model import InkModel
from keras_seq.tasks.handwriting.points import Points
from keras_seq.tasks.handwriting.report import Report
from keras_seq.training.grouping import by_length

MOST_READINGS = 1000
_ROWS = {"symbol": 256, "text": 32}  # at once
_POINTS = 1 << 16
_OF_THE_RUN = "level", "y_up", "id_column", "label_column"


class Reading(NamedTuple):
    text: str
    probability: float


class Recogniser:
    """`keras_seq.load(run).predict([strokes])`.

    An ink is a list of strokes, or a record from `keras_seq.data.read_ink`. A stroke is [n, 2],
    with y growing downward.

    Attributes:
        mode: "symbol" or "text".
        labels: The classes, or the characters that a text can have.
        keras_model: The network itself, from points [inks, points, 3] to logits.
    """

    def __init__(self, keras_model: InkModel, decoder: Decoder, options: Mapping[str, Any]) -> None:
        self.keras_model, self._decoder = keras_model, decoder
        self.mode = "text" if keras_model.design.text else "symbol"
        self.labels = list(keras_model.design.labels)
        self._reading = {name: options[name] for name in _OF_THE_RUN}
        self._network = traced(self._log_probabilities, [tf.TensorSpec([None, None, 3])])

    def predict(self, inks: Iterable[Any]) -> list[str]:
        """Each ink's label or text. Without a language model or words, a text is read greedily."""
        return self._best(self._outputs(_points(inks)))

    def readings(self, inks: Iterable[Any], n: int = 5) -> list[list[Reading]]:
        """Up to `n` readings of each ink, the best first, each with its probability."""
        check_number("n", n, least=1, most=MOST_READINGS, whole=True)
        return self._readings(self._outputs(_points(inks)), n)

    def evaluate(self, data: Any, **reading: Any) -> dict[str, float]:
        """`accuracy`, `cer` and `wer`; with a language model or words, also `greedy_cer`.

        `data` is as for `run`, and so are the options for reading it. `level`, `y_up`, `id_column`
        and `label_column` are the run's unless given.
        """
        return self._judged(self._read(data, reading)).metrics()

    def report(self, data: Any, **reading: Any) -> str:
        """The commonest confusions and the worst mistakes."""
        return self._judged(self._read(data, reading)).text()

    def _read(self, data: Any, reading: Mapping[str, Any]) -> list[Ink]:
        for name in reading:
            check_choice("The option", name, [field.name for field in fields(InkReading)])
        return labelled_inks(data, InkReading(**self._reading | dict(reading))).inks

    def _judged(self, inks: list[Ink]) -> Report:
        outputs = self._outputs(Points(ink.strokes for ink in inks))
        plain = [greedy(x, self.labels) for x in outputs] if self._decoder.knows_language else None
        return Report(self.mode, self.labels, inks, outputs, self._best(outputs), plain)

    def _best(self, outputs: list[np.ndarray]) -> list[str]:
        if self.mode == "symbol":
            return [self.labels[row.argmax()] for row in outputs]
        if not self._decoder.knows_language:
            return [greedy(row, self.labels) for row in outputs]
        return [found[0].text for found in self._decoder.search(outputs)]

    def _readings(self, outputs: list[np.ndarray], n: int) -> list[list[Reading]]:
        if self.mode == "symbol":
            orders = ((row, np.argsort(-row, kind="stable")[:n]) for row in outputs)
            return [
                [Reading(self.labels[x], float(np.exp(row[x]))) for x in y] for row, y in orders
            ]
        readings = []
        for found in self._decoder.search(outputs, n):
            scores = np.array([one.score for one in found])
            if self._decoder.knows_language:  # such scores are no probabilities by themselves
                scores = scipy.special.log_softmax(scores)
            chances = np.minimum(np.exp(scores), 1).tolist()
            readings.append([Reading(x.text, y) for x, y in zip(found, chances, strict=True)][:n])
        return readings

    def _targets(self, truths: Sequence[str]) -> np.ndarray:
        """Classes, or padded tokens. What the model does not know is -1."""
        numbers = {label: index for index, label in enumerate(self.labels, self.mode == "text")}
        if self.mode == "symbol":
            return np.array([numbers.get(truth, -1) for truth in truths], np.int32)
        tokens = np.zeros((len(truths), max(map(len, truths))), np.int32)
        for row, truth in zip(tokens, truths, strict=True):
            row[: len(truth)] = [numbers.get(character, -1) for character in truth]
        return tokens

    def _outputs(self, points: Points) -> list[np.ndarray]:
        """Each ink's log-probabilities: [classes], or [frames, 1 + characters]."""
        found: dict[int, np.ndarray] = {}
        for rows in by_length(np.maximum(points.lengths, _POINTS // _ROWS[self.mode]), _POINTS):
            logs, *counts = (x.numpy() for x in self._network(points.padded(rows)))
            cut = [x[:y] for x, y in zip(logs, *counts, strict=True)] if counts else logs
            found.update(zip(rows, cut, strict=True))
        return [found[row] for row in range(len(points))]

    def _log_probabilities(self, points: Tensor) -> list[Tensor]:
        with plain_loop():  # it needs no compiling, whatever the batch's size
            logits, *counts = tf.nest.flatten(self.keras_model(points, training=False))
        return [tf.nn.log_softmax(logits), *counts]

    def _export(self, path: Path) -> None:
        def recognise(points: Tensor) -> dict[str, Tensor]:
            pen = points[..., 2]
            rules = tf.math.is_finite(points), pen == tf.sign(pen), pen[:, :1] >= 0
            sound = tf.reduce_all([*map(tf.reduce_all, rules), tf.size(points) > 0])
            rule = "Each ink needs a point that is not padding, finite numbers and pens of 0 or 1."
            with tf.control_dependencies([tf.debugging.Assert(sound, [rule])]):
                logs, *counts = self._network(tf.identity(points))
            names, best = tf.constant([""] * len(counts) + self.labels), tf.argmax(logs, axis=-1)
            # With a row for each ink, since a server's batching needs that of every output.
            outputs = {"classes": tf.tile(names[None], [tf.shape(logs)[0], 1])}
            outputs["probabilities"] = tf.exp(logs)
            if not counts:
                return outputs | {"text": tf.gather(names, best)}
            new = best != tf.pad(best[:, :-1], [[0, 0], [1, 0]])
            best *= tf.cast(new & tf.sequence_mask(*counts, tf.shape(best)[1]), best.dtype)
            text = tf.strings.reduce_join(tf.gather(names, best), axis=1)
            return outputs | {"text": text, "frames": counts[0]}

        endpoint = recognise, [tf.TensorSpec([None, None, 3], name="points")]
        saved.export(path, self.keras_model, {"recognise": endpoint})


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


def load(folder: RunFolder, record: Record) -> Recogniser:
    model = saved.load_model(folder.model)
    return Recogniser(model, language.stored(folder, model.design.labels), record.options)
