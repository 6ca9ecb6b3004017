"""Brings sound to a model's rate: whole, chunk by chunk, and inside a graph, with one result.

The filter is that of `scipy.signal.resample_poly`. Beyond its ends, a sound stays at its edge's
value, so that an offset makes no click.
"""

import math

import numpy as np
import scipy.signal
import tensorflow as tf

from keras_seq._types import Tensor

_ZEROS, _BETA = 10, 5.0  # the sinc's zero crossings on either side, and its Kaiser window's shape
_PRODUCTS = 1 << 21  # at once in the graph


def resampled(samples: np.ndarray, rate: int, wanted: int) -> np.ndarray:
    if rate == wanted:
        return samples
    # The filter's phases differ a little in gain, which would turn an offset into a tone.
    steady = scipy.signal.resample_poly(np.ones(len(samples), "f"), wanted, rate, padtype="edge")
    return scipy.signal.resample_poly(samples, wanted, rate, padtype="edge") / steady


class Resampler:
    """The results of `feed`, joined, are `resampled` of all its chunks."""

    def __init__(self, rate: int, wanted: int) -> None:
        common = math.gcd(rate, wanted)
        self._down, self._up = rate // common, wanted // common
        self._reach = 0 if rate == wanted else math.ceil(_ZEROS * max(1, rate / wanted))
        self._kept, self._given = np.zeros(0, np.float32), 0  # outputs since the first one kept

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        kept, down, up = np.concatenate([self._kept, samples]), self._down, self._up
        found = resampled(kept, down, up) if len(kept) else kept
        settled = len(found) if last else max(self._given, (len(kept) - self._reach) * up // down)
        new = found[self._given : settled]
        periods = max(0, settled * down // up - self._reach) // down  # whole ones keep the phase
        self._kept, self._given = kept[periods * down :], settled - periods * up
        return new


def in_graph(waveform: Tensor, lengths: Tensor, rates: Tensor, wanted: int) -> list[Tensor]:
    """[clips, samples] with each row's length and rate, to the same at one rate, with lengths."""
    rates, lengths = tf.cast(rates, tf.int64), tf.cast(lengths, tf.int64)
    counts = (lengths * wanted + rates - 1) // rates

    def one(row: tuple[Tensor, ...]) -> Tensor:
        samples, length, rate, count = row
        own = samples[:length]
        found = tf.cond(rate == wanted, lambda: own, lambda: _filtered(own, rate, wanted, count))
        return tf.pad(found, [[0, tf.reduce_max(counts) - count]])

    rows = tf.map_fn(one, (waveform, lengths, rates, counts), fn_output_signature=tf.float32)
    return [tf.ensure_shape(rows, [None, None]), tf.cast(counts, tf.int32)]


def _filtered(samples: Tensor, rate: Tensor, wanted: int, count: Tensor) -> Tensor:
    # An output lies some 1 / wanted of the way between two inputs. Only some such phases occur.
    stride, _ = tf.while_loop(
        lambda _, rest: rest > 0, lambda x, y: (y, x % y), (rate, tf.constant(wanted, tf.int64))
    )
    slower = tf.maximum(rate, wanted)
    reach = _ZEROS * slower // wanted + 1
    taps = tf.range(-reach, reach + 1)
    away = tf.cast((tf.range(0, wanted, stride)[:, None] - taps * wanted) / slower, tf.float32)
    window = tf.math.bessel_i0(_BETA * tf.sqrt(tf.nn.relu(1 - (away / _ZEROS) ** 2)))
    sinc = tf.where(away == 0, 1.0, tf.math.divide_no_nan(tf.sin(np.pi * away), np.pi * away))
    weights = tf.where(tf.abs(away) < _ZEROS, sinc * window, 0.0)
    weights /= tf.reduce_sum(weights, axis=1, keepdims=True)
    size = tf.minimum(count, _PRODUCTS // (2 * reach))

    def block(start: Tensor) -> Tensor:
        places = (start + tf.range(size)) * rate
        near = tf.clip_by_value(places[:, None] // wanted + taps, 0, tf.size(samples, tf.int64) - 1)
        products = tf.gather(samples, near) * tf.gather(weights, places % wanted // stride)
        return tf.reduce_sum(products, axis=1)

    starts = tf.range(0, count, size)
    blocks = tf.map_fn(block, starts, parallel_iterations=1, fn_output_signature=tf.float32)
    return tf.reshape(blocks, [-1])[:count]
