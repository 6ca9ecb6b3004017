"""The whole forecaster as graphs with explicit state, for the predictor and for the export."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.export.inference import InferenceFunction
from keras_seq.layers.carry import carry_states
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.tasks.forecast.preprocessing import (
    History,
    Preprocessed,
    preprocess,
    to_sequences,
    to_targets,
)
from keras_seq.tasks.forecast.theta import forecast_classically
from keras_seq.training.bucketing import bucket_by_length

_NUMBERS_AT_ONCE = 2_000_000
_CHUNK_LENGTH = 256  # rows of a long history that are read at once
_MIN_CHUNK = 128  # rows, where memory allows. Each chunk copies the state


class Outputs(NamedTuple):
    """[series, targets, time, ...] from `Graphs.advance`, and without time from `Graphs.read`."""

    mean: Tensor  # [..., output_length], the ridge window's forecast with the network's correction
    ridge: Tensor  # [..., horizon], the ridge window's
    spreads: Tensor  # [..., 2, output_length], as from `ForecastModel.decode`
    volatility: Tensor  # the rest are as in `Preprocessed`
    seen: Tensor
    gap: Tensor
    negatives: Tensor


class Graphs:
    """The state is float64 [series, state_size], and zeros before the first reading.

    Readings are as for `preprocess`. They have the column of times if the model reads the calendar,
    unless `dated` is False.
    """

    def __init__(
        self, model: ForecastModel, batch_size: int | None = None, dated: bool = True
    ) -> None:
        self.model, self.design = model, model.design
        design, sequences = self.design, self.design.sequences_per_series
        self._cell_sizes = [size for layer in model.recurrent for size in layer.cell.state_size]
        self._shapes = History.shapes(design) + [(sequences, size) for size in self._cell_sizes]
        self.state_size = sum(map(math.prod, self._shapes))
        self.num_columns = len(design.means) + (dated and bool(design.calendar))
        readings = tf.TensorSpec([batch_size, None, self.num_columns], tf.float64, "readings")
        state = tf.TensorSpec([batch_size, self.state_size], tf.float64, "state")
        self.readings_spec, self.state_spec = readings, state
        self.preprocess = tf_function(self._preprocess, [readings, state])
        self.advance = InferenceFunction(self._advance, [readings, state])
        self.read = InferenceFunction(self._read, [readings, state])
        shape = batch_size, len(design.target_indices), design.output_length
        first, horizon = tf.TensorSpec(shape, tf.float64), tf.TensorSpec([], tf.int32)
        self.roll_out = InferenceFunction(self._roll_out, [first, state, readings, horizon])
        recent = tf.TensorSpec([None, shape[1], design.recent_length], tf.float64)
        self.classical = tf_function(
            partial(forecast_classically, design), [recent, recent, horizon]
        )

    def initial_state(self, batch_size: Tensor) -> Tensor:
        return tf.zeros((batch_size, self.state_size), tf.float64)

    def group_series(self, lengths: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
        """The series to read together, and how many of their rows fit in memory at once."""
        design = self.design
        per_target = design.history_length + design.horizon + sum(self._cell_sizes)
        per_target += 10 * design.lookahead
        max_rows = _NUMBERS_AT_ONCE // (len(design.target_indices) * per_target)
        for group in bucket_by_length(np.maximum(lengths, _CHUNK_LENGTH), _CHUNK_LENGTH * max_rows):
            size = max(1, max_rows // _MIN_CHUNK)
            for some in np.split(group, range(size, len(group), size)):
                yield some, max(1, max_rows // len(some))

    def clip(self, values: Tensor, negatives: Tensor) -> Tensor:
        """Keep `values`, [series, targets, horizon], within what is possible."""
        if self.design.bounds is None:
            floored = np.take(self.design.floored, self.design.target_indices) & (negatives == 0)
            return tf.where(floored[..., None], tf.maximum(values, 0), values)
        low, high = self.design.bounds
        values = values if low is None else tf.maximum(values, low)
        return values if high is None else tf.minimum(values, high)

    def blend(self, mean: Tensor, classical: Tensor) -> Tensor:
        """The network's forecast averaged with those of `classical`."""
        if not self.design.blend:
            return mean
        weights = self.model.blend.value[:, 1:, None]
        return mean + tf.reduce_sum(weights * (classical - mean[:, :, None]), 2)

    def unpack(self, state: Tensor) -> tuple[History, list[Tensor]]:
        parts = tf.split(state, list(map(math.prod, self._shapes)), axis=1)
        series, count = tf.shape(state)[0], len(History._fields)
        parts = [tf.reshape(x, (series, *y)) for x, y in zip(parts, self._shapes, strict=True)]
        cells = [tf.cast(tf.reshape(x, (-1, x.shape[2])), tf.float32) for x in parts[count:]]
        return History(*parts[:count]), cells

    def _pack(self, history: History, cells: list[Tensor]) -> Tensor:
        series, shapes = tf.shape(history.seen)[0], self._shapes
        parts = (tf.cast(x, tf.float64) for x in (*history, *cells))
        flat = [tf.reshape(x, (series, math.prod(y))) for x, y in zip(parts, shapes, strict=True)]
        return tf.concat(flat, 1)

    def _preprocess(self, readings: Tensor, state: Tensor) -> tuple[Preprocessed, Tensor]:
        """Reads without the network, whose states stay as they are."""
        history, cells = self.unpack(state)
        inputs, history = preprocess(self.model, readings, history)
        return inputs, self._pack(history, cells)

    def _advance(self, readings: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        """The forecast from every row."""
        model, design, (history, cells) = self.model, self.design, self.unpack(state)
        inputs, state = self.preprocess(readings, state)
        fresh = tf.reduce_max(to_sequences(design, history.seen), [1, 2]) == 0
        started = tf.reduce_max(to_sequences(design, inputs.seen), 2) > 0
        with carry_states(cells, fresh, started) as carry:
            network = model(inputs.features, training=False)
        ahead = tf.range(tf.shape(network)[1])[:, None] + tf.range(1, design.lookahead + 1)
        future = tf.gather(inputs.future, ahead, axis=1) if design.lookahead else None
        # Divided by the scale, so that float32 holds them whatever the readings' unit.
        scale = inputs.scale[..., None]
        directions = to_sequences(
            design, tf.math.divide_no_nan(inputs.directions, scale[..., None])
        )
        corrections, spreads = (
            to_targets(design, tf.cast(x, tf.float64))
            for x in model.decode(network, directions, future)
        )
        trust = tf.reshape(model.trust.value, (-1, 1))
        weight = tf.where(inputs.seen > design.washout, trust, 0)[..., None]
        if design.spread:  # the network has learned nothing about a history without errors
            varies = 1 - tf.cast(inputs.is_steady, tf.float64)[..., None]
            weight, spreads = weight * varies, spreads * varies[..., None]
        mean = inputs.ridge[..., : design.output_length] + weight * scale * corrections
        counts = inputs.seen, inputs.gap, inputs.negatives
        outputs = Outputs(mean, inputs.ridge, spreads, inputs.volatility, *counts)
        return outputs, self._pack(self.unpack(state)[0], carry.after)

    def _read(self, readings: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        """The forecast from the last row alone, so that any length fits in memory."""
        lookahead, size = self.design.lookahead, _CHUNK_LENGTH
        length = tf.shape(readings)[1] - lookahead

        def read_chunk(start: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            return start + size, self.advance(readings[:, start : start + size + lookahead], state)[
                1
            ]

        start, state = tf.while_loop(lambda start, _: start + size < length, read_chunk, (0, state))
        outputs, state = self.advance(readings[:, start:], state)
        return Outputs(*(x[:, :, -1] for x in outputs)), state

    def _roll_out(self, first: Tensor, state: Tensor, future: Tensor, horizon: Tensor) -> Tensor:
        """Extend the forecast `first` to [series, targets, horizon], by feeding it back.

        Of `future`, the rows after the origin, it reads the times and what is known in advance.
        """
        design, targets, size = self.design, self.design.target_indices, self.design.output_length
        sources = np.full(self.num_columns, -1)  # for each column, its index among the targets
        sources[targets] = range(len(targets))
        columns = np.arange(self.num_columns)
        is_known = np.isin(columns, design.future_indices) | (columns >= len(design.means))
        padding = [[0, 0], [0, horizon + size], [0, 0]]
        future = tf.pad(tf.where(is_known, future, np.nan), padding, constant_values=np.nan)

        def extend(means: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            done = tf.shape(means)[2]
            latest = tf.pad(means[..., -size:], [[0, 0], [0, 0], [0, design.lookahead]])
            readings = tf.gather(tf.transpose(latest, [0, 2, 1]), np.maximum(sources, 0), axis=2)
            rows = future[:, done - size : done + design.lookahead]
            outputs, state = self.advance(tf.where(sources >= 0, readings, rows), state)
            mean = self.clip(outputs.mean[:, :, -1], outputs.negatives[..., -1])
            return tf.concat([means, mean], 2), state

        def is_short(means: Tensor, state: Tensor) -> Tensor:
            return tf.shape(means)[2] < horizon

        shapes = tf.TensorShape([*first.shape[:2], None]), self.state_spec.shape
        first = self.clip(first, self.unpack(state)[0].negatives[..., 0])
        means, _ = tf.while_loop(is_short, extend, (first, state), shapes)
        return means[..., :horizon]


def pad_left(series: Sequence[np.ndarray]) -> np.ndarray:
    """[series, time, columns]. The padding is NaN, which changes nothing before a first reading."""
    padded = np.full((len(series), max(map(len, series)), series[0].shape[1]), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[len(row) - len(values) :] = values
    return padded


def pad_right(values: np.ndarray, rows: int) -> np.ndarray:
    """Add rows of NaN to [..., time, columns], for a future that is not known."""
    return np.pad(
        values, [*[(0, 0)] * (values.ndim - 2), (0, rows), (0, 0)], constant_values=np.nan
    )
