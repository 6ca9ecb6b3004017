"""The whole forecaster as graphs with explicit state, for the predictor and for the export."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.layers.carry import carrying
from keras_seq.runs.inference import Inference
from keras_seq.tasks.forecast import front
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.training.grouping import by_length

_NUMBERS_AT_ONCE = 2_000_000
_BLOCK = 256  # steps of a long history that are read at once


class Forecast(NamedTuple):
    """From each step read, [series, targets, time, ...], or from the last alone, without time."""

    mean: Tensor  # [..., block]
    window: Tensor  # [..., horizon], the ridge window's
    move: Tensor  # these three size the interval, and are as in `front.Described`
    seen: Tensor
    stale: Tensor


class Stream:
    """The state is float64 [series, size], and zeros before the first reading."""

    def __init__(self, model: ForecastModel, series: int | None = None) -> None:
        """`series` fixes how many are read at once."""
        self.model, self.design = model, model.design
        design = self.design
        self._past = front.Past.shapes(design)
        cells = [(design.rows, x) for layer in model.recurrent for x in layer.cell.state_size]
        self._shapes = self._past + cells
        self.size = sum(map(math.prod, self._shapes))
        self.readings = tf.TensorSpec([series, None, len(design.means)], tf.float64, "readings")
        self.state = tf.TensorSpec([series, self.size], tf.float64, "state")
        self.describe = traced(self._describe, [self.readings, self.state])
        self.advance = Inference(self._advance, [self.readings, self.state])
        self.read = Inference(self._read, [self.readings, self.state])
        first = tf.TensorSpec([series, len(design.targets), design.block], tf.float64)
        self.ahead = Inference(self._ahead, [first, self.state, tf.TensorSpec([], tf.int32)])

    def start(self, series: Tensor) -> Tensor:
        return tf.zeros((series, self.size), tf.float64)

    def groups(self, lengths: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
        """The series to read together, and how many steps of them fit in memory at once."""
        design = self.design
        units = sum(size for _, size in self._shapes[len(self._past) :])
        room = _NUMBERS_AT_ONCE // (len(design.targets) * (design.reach + design.horizon + units))
        for some in by_length(np.maximum(lengths, _BLOCK), _BLOCK * room):
            yield some, max(1, room // len(some))

    def _unpacked(self, state: Tensor) -> tuple[front.Past, list[Tensor]]:
        parts = tf.split(state, list(map(math.prod, self._shapes)), axis=1)
        series, count = tf.shape(state)[0], len(self._past)
        parts = [tf.reshape(x, (series, *y)) for x, y in zip(parts, self._shapes, strict=True)]
        cells = [tf.cast(tf.reshape(x, (-1, x.shape[2])), tf.float32) for x in parts[count:]]
        return front.Past(*parts[:count]), cells

    def _packed(self, past: front.Past, cells: list[Tensor]) -> Tensor:
        series, shapes = tf.shape(past.seen)[0], self._shapes
        parts = (tf.cast(x, tf.float64) for x in (*past, *cells))
        flat = [tf.reshape(x, (series, math.prod(y))) for x, y in zip(parts, shapes, strict=True)]
        return tf.concat(flat, 1)

    def _describe(self, readings: Tensor, state: Tensor) -> tuple[front.Described, Tensor]:
        """Reads without the network, whose states stay as they are."""
        past, cells = self._unpacked(state)
        described, past = front.described(self.model, readings, past)
        return described, self._packed(past, cells)

    def _advance(self, readings: Tensor, state: Tensor) -> tuple[Forecast, Tensor]:
        design, (before, cells) = self.design, self._unpacked(state)
        now, state = self.describe(readings, state)
        fresh = tf.reduce_max(front.by_row(design, before.seen), [1, 2]) == 0
        started = tf.reduce_max(front.by_row(design, now.seen), 2) > 0
        with carrying(cells, fresh, started) as carry:
            outputs = tf.cast(self.model(now.features, training=False), tf.float64)
        moved = self.model.corrections(outputs, front.by_row(design, now.directions))
        trust = tf.where(now.seen > design.washout, self.model.trust.value, 0)[..., None]
        mean = now.window[..., : design.block] + trust * front.by_target(design, moved)
        forecast = Forecast(self.floored(mean), self.floored(now.window), *now[-3:])
        return forecast, self._packed(self._unpacked(state)[0], carry.after)

    def floored(self, values: Tensor) -> Tensor:
        """`values` are [series, targets, ...]."""
        floors = np.where(self.design.floored, 0, -np.inf)[self.design.targets]
        return tf.maximum(values, floors.reshape(-1, *[1] * (len(values.shape) - 2)))

    def _read(self, readings: Tensor, state: Tensor) -> tuple[Forecast, Tensor]:
        """The forecast from the last step alone, so that any length fits in memory."""

        def skip(start: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            return start + _BLOCK, self.advance(readings[:, start : start + _BLOCK], state)[1]

        length = tf.shape(readings)[1]
        start, state = tf.while_loop(lambda start, _: start + _BLOCK < length, skip, (0, state))
        forecast, state = self.advance(readings[:, start:], state)
        return Forecast(*(x[:, :, -1] for x in forecast)), state

    def _ahead(self, first: Tensor, state: Tensor, steps: Tensor) -> Tensor:
        """[series, targets, steps]. Past `first`, the model reads its own forecasts."""
        design = self.design
        sources = [
            design.targets.index(x) if x in design.targets else -1 for x in range(len(design.means))
        ]

        def more(means: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            own = tf.transpose(means[..., -design.block :], [0, 2, 1])
            readings = tf.gather(own, np.maximum(sources, 0), axis=2)
            forecast, state = self.advance(
                tf.where(np.greater_equal(sources, 0), readings, np.nan), state
            )
            return tf.concat([means, forecast.mean[:, :, -1]], 2), state

        shapes = tf.TensorShape([*first.shape[:2], None]), self.state.shape
        means, _ = tf.while_loop(lambda x, _: tf.shape(x)[2] < steps, more, (first, state), shapes)
        return means[..., :steps]


def left_padded(series: Sequence[np.ndarray]) -> np.ndarray:
    """[series, time, columns]. Steps before the first reading change nothing."""
    padded = np.full((len(series), max(map(len, series)), series[0].shape[1]), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[len(row) - len(values) :] = values
    return padded
