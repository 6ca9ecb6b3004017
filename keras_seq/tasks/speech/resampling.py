"""Resamples sound in three ways that agree: whole, chunk by chunk, and inside a graph.

The filter is that of `scipy.signal.resample_poly`. Beyond its ends, a sound stays at its edge's
value, so that an offset makes no click.
"""

import math

import numpy as np
import scipy.signal
import tensorflow as tf

from keras_seq._types import Tensor

_ZEROS, _BETA = 10, 5.0  # the sinc's zero crossings on either side, and its Kaiser window's shape
_PRODUCTS_AT_ONCE = 1 << 21  # in the graph


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    if rate == new_rate:
        return samples
    # The filter's phases differ a little in gain, which would turn an offset into a tone.
    steady = scipy.signal.resample_poly(np.ones(len(samples), "f"), new_rate, rate, padtype="edge")
    return scipy.signal.resample_poly(samples, new_rate, rate, padtype="edge") / steady


class Resampler:
    """The results of `feed`, joined, equal `resample` of all the chunks at once."""

    def __init__(self, rate: int, new_rate: int) -> None:
        common = math.gcd(rate, new_rate)
        self._down, self._up = rate // common, new_rate // common
        self._half_width = 0 if rate == new_rate else math.ceil(_ZEROS * max(1, rate / new_rate))
        self._kept, self._emitted = np.zeros(0, np.float32), 0  # outputs from the kept samples

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        kept, down, up = np.concatenate([self._kept, samples]), self._down, self._up
        resampled = resample(kept, down, up) if len(kept) else kept
        complete = max(self._emitted, (len(kept) - self._half_width) * up // down)
        settled = len(resampled) if last else complete
        new = resampled[self._emitted : settled]
        # Whole periods are dropped, which keeps the phase.
        periods = max(0, settled * down // up - self._half_width) // down
        self._kept, self._emitted = kept[periods * down :], settled - periods * up
        return new


def resample_in_graph(
    waveform: Tensor, lengths: Tensor, rates: Tensor, new_rate: int
) -> list[Tensor]:
    """[clips, samples] with each row's length and rate, to the same at one rate, with lengths."""
    rates, lengths = tf.cast(rates, tf.int64), tf.cast(lengths, tf.int64)
    counts = (lengths * new_rate + rates - 1) // rates

    def resample_row(row: tuple[Tensor, ...]) -> Tensor:
        samples, length, rate, count = row
        sound = samples[:length]
        resampled = tf.cond(
            rate == new_rate, lambda: sound, lambda: _filter(sound, rate, new_rate, count)
        )
        return tf.pad(resampled, [[0, tf.reduce_max(counts) - count]])

    rows = tf.map_fn(
        resample_row, (waveform, lengths, rates, counts), fn_output_signature=tf.float32
    )
    return [tf.ensure_shape(rows, [None, None]), tf.cast(counts, tf.int32)]


def _filter(samples: Tensor, rate: Tensor, new_rate: int, count: Tensor) -> Tensor:
    # An output lies k / new_rate of the way between two inputs. The rates' GCD divides k.
    stride, _ = tf.while_loop(
        lambda _, rest: rest > 0, lambda x, y: (y, x % y), (rate, tf.constant(new_rate, tf.int64))
    )
    higher_rate = tf.maximum(rate, new_rate)
    half_width = _ZEROS * higher_rate // new_rate + 1
    taps = tf.range(-half_width, half_width + 1)
    distances = tf.cast(
        (tf.range(0, new_rate, stride)[:, None] - taps * new_rate) / higher_rate, tf.float32
    )
    window = tf.math.bessel_i0(_BETA * tf.sqrt(tf.nn.relu(1 - (distances / _ZEROS) ** 2)))
    sinc = tf.where(
        distances == 0, 1.0, tf.math.divide_no_nan(tf.sin(np.pi * distances), np.pi * distances)
    )
    weights = tf.where(tf.abs(distances) < _ZEROS, sinc * window, 0.0)
    weights /= tf.reduce_sum(weights, axis=1, keepdims=True)
    size = tf.minimum(count, _PRODUCTS_AT_ONCE // (2 * half_width))

    def filter_block(start: Tensor) -> Tensor:
        positions = (start + tf.range(size)) * rate
        near = tf.clip_by_value(
            positions[:, None] // new_rate + taps, 0, tf.size(samples, tf.int64) - 1
        )
        products = tf.gather(samples, near) * tf.gather(weights, positions % new_rate // stride)
        return tf.reduce_sum(products, axis=1)

    starts = tf.range(0, count, size)
    blocks = tf.map_fn(filter_block, starts, parallel_iterations=1, fn_output_signature=tf.float32)
    return tf.reshape(blocks, [-1])[:count]
