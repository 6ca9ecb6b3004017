"""The whole forecaster as graphs with explicit state, for the predictor and for the export."""

import math
from collections.abc import Iterator, Sequence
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
from keras_seq.training.bucketing import bucket_by_length

_NUMBERS_AT_ONCE = 2_000_000
_CHUNK_LENGTH = 256  # rows of a long history that are read at once


class Outputs(NamedTuple):
    """[series, targets, time, ...] from `Graphs.advance`, and without time from `Graphs.read`."""

    mean: Tensor  # [..., output_length], the model's forecast
    ridge: Tensor  # [..., horizon], the ridge window's
    volatility: Tensor  # these three size the interval, and are as in `Preprocessed`
    seen: Tensor
    gap: Tensor


class Graphs:
    """The state is float64 [series, state_size], and zeros before the first reading."""

    def __init__(self, model: ForecastModel, batch_size: int | None = None) -> None:
        self.model, self.design = model, model.design
        design, sequences = self.design, self.design.sequences_per_series
        self._cell_sizes = [size for layer in model.recurrent for size in layer.cell.state_size]
        self._shapes = History.shapes(design) + [(sequences, size) for size in self._cell_sizes]
        self.state_size = sum(map(math.prod, self._shapes))
        readings = tf.TensorSpec([batch_size, None, len(design.means)], tf.float64, "readings")
        state = tf.TensorSpec([batch_size, self.state_size], tf.float64, "state")
        self.readings_spec, self.state_spec = readings, state
        self.preprocess = tf_function(self._preprocess, [readings, state])
        self.advance = InferenceFunction(self._advance, [readings, state])
        self.read = InferenceFunction(self._read, [readings, state])
        shape = batch_size, len(design.target_indices), design.output_length
        first, horizon = tf.TensorSpec(shape, tf.float64), tf.TensorSpec([], tf.int32)
        self.roll_out = InferenceFunction(self._roll_out, [first, state, horizon])

    def initial_state(self, batch_size: Tensor) -> Tensor:
        return tf.zeros((batch_size, self.state_size), tf.float64)

    def group_series(self, lengths: Sequence[int]) -> Iterator[tuple[np.ndarray, int]]:
        """The series to read together, and how many of their rows fit in memory at once."""
        design = self.design
        per_target = design.history_length + design.horizon + sum(self._cell_sizes)
        max_rows = _NUMBERS_AT_ONCE // (len(design.target_indices) * per_target)
        for group in bucket_by_length(np.maximum(lengths, _CHUNK_LENGTH), _CHUNK_LENGTH * max_rows):
            yield group, max(1, max_rows // len(group))

    def apply_floor(self, values: Tensor) -> Tensor:
        """Clip the targets that cannot be negative. `values` are [series, targets, ...]."""
        floors = np.where(self.design.floored, 0, -np.inf)[self.design.target_indices]
        return tf.maximum(values, floors.reshape(-1, *[1] * (len(values.shape) - 2)))

    def _unpack(self, state: Tensor) -> tuple[History, list[Tensor]]:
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
        history, cells = self._unpack(state)
        inputs, history = preprocess(self.model, readings, history)
        return inputs, self._pack(history, cells)

    def _advance(self, readings: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        """The forecast from every row."""
        model, design, (history, cells) = self.model, self.design, self._unpack(state)
        inputs, state = self.preprocess(readings, state)
        fresh = tf.reduce_max(to_sequences(design, history.seen), [1, 2]) == 0
        started = tf.reduce_max(to_sequences(design, inputs.seen), 2) > 0
        with carry_states(cells, fresh, started) as carry:
            network = tf.cast(model(inputs.features, training=False), tf.float64)
        corrections = model.compute_corrections(network, to_sequences(design, inputs.directions))
        weight = tf.where(inputs.seen > design.washout, model.trust.value, 0)[..., None]
        mean = inputs.ridge[..., : design.output_length] + weight * to_targets(design, corrections)
        mean, ridge = self.apply_floor(mean), self.apply_floor(inputs.ridge)
        outputs = Outputs(mean, ridge, inputs.volatility, inputs.seen, inputs.gap)
        return outputs, self._pack(self._unpack(state)[0], carry.after)

    def _read(self, readings: Tensor, state: Tensor) -> tuple[Outputs, Tensor]:
        """The forecast from the last row alone, so that any length fits in memory."""
        length, size = tf.shape(readings)[1], _CHUNK_LENGTH

        def read_chunk(start: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            return start + size, self.advance(readings[:, start : start + size], state)[1]

        start, state = tf.while_loop(lambda start, _: start + size < length, read_chunk, (0, state))
        outputs, state = self.advance(readings[:, start:], state)
        return Outputs(*(x[:, :, -1] for x in outputs)), state

    def _roll_out(self, first: Tensor, state: Tensor, horizon: Tensor) -> Tensor:
        """Extend the forecast `first` to [series, targets, horizon], by feeding it back."""
        design, targets = self.design, self.design.target_indices
        # For each column, its index among the targets. Covariates are fed back as missing.
        sources = np.full(len(design.means), -1)
        sources[targets] = range(len(targets))

        def extend(means: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
            latest = tf.transpose(means[..., -design.output_length :], [0, 2, 1])
            readings = tf.gather(latest, np.maximum(sources, 0), axis=2)
            outputs, state = self.advance(tf.where(sources >= 0, readings, np.nan), state)
            return tf.concat([means, outputs.mean[:, :, -1]], 2), state

        def is_short(means: Tensor, state: Tensor) -> Tensor:
            return tf.shape(means)[2] < horizon

        shapes = tf.TensorShape([*first.shape[:2], None]), self.state_spec.shape
        means, _ = tf.while_loop(is_short, extend, (first, state), shapes)
        return means[..., :horizon]


def pad_left(series: Sequence[np.ndarray]) -> np.ndarray:
    """[series, time, columns]. The padding is NaN, which changes nothing before a first reading."""
    padded = np.full((len(series), max(map(len, series)), series[0].shape[1]), np.nan)
    for row, values in zip(padded, series, strict=True):
        row[len(row) - len(values) :] = values
    return padded
