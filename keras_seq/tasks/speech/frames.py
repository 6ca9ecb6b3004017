"""Turns a waveform into log-mel frames that do not depend on its loudness or its offset.

A spectrum is taken every 10 ms, over 25 ms. A frame, which is one step of the cells, is a patch of
`SPECTRA` of them, and the next frame starts `STRIDE` spectra later. Nothing is padded, so a frame
depends on no later sample than its own, and a stream can compute it as soon as they have come.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers.placement import full_matmul

BANDS, SPECTRA, STRIDE = 40, 5, 3
SUMS = 3 + BANDS  # what a stream has to remember of the sound so far

_LOWEST, _HIGHEST = 60.0, 0.475  # in hertz; and of the rate, below where resampling filters fall
_FLOOR = 1e-5  # of the speech's level. All that is quieter sounds the same
_COLOUR = 0.5  # the share of the mean spectrum that is put down to the voice and the microphone
_MARGIN = 6  # frames kept on either side of a sound, for its weak consonants
_TINY = 1e-20


class Framing(NamedTuple):
    """Lengths in samples."""

    rate: int

    @property
    def hop(self) -> int:
        return round(self.rate / 100)

    @property
    def window(self) -> int:
        return round(self.rate / 40)

    @property
    def step(self) -> int:
        return STRIDE * self.hop

    @property
    def span(self) -> int:
        return (SPECTRA - 1) * self.hop + self.window

    def whole(self, lengths: Tensor) -> Tensor:
        """How many frames fit, which is below zero for very few samples."""
        return (lengths - self.span) // self.step + 1


def mel_power(waveform: Tensor, framing: Framing) -> Tensor:
    """[rows, spectra, bands] on HTK's mel scale, from Hann windows that are rid of their mean."""
    size = 1 << (framing.window - 1).bit_length()
    pieces = tf.signal.frame(waveform, framing.window, framing.hop)
    pieces -= tf.reduce_mean(pieces, axis=-1, keepdims=True)
    hann = np.hanning(framing.window + 1)[:-1].astype(np.float32)
    spectra = tf.signal.rfft(pieces * hann, [size])
    power = tf.square(tf.math.real(spectra)) + tf.square(tf.math.imag(spectra))
    low, high = np.log1p(np.array([_LOWEST, _HIGHEST * framing.rate]) / 700)
    edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(size, 1 / framing.rate)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return full_matmul(power, np.stack(triangles, axis=1).astype(np.float32))


def patches(waveform: Tensor, counts: Tensor, framing: Framing) -> tuple[Tensor, Tensor]:
    """The power in [rows, frames, spectra, bands], and the frames within each row's count."""
    width = tf.maximum(tf.reduce_max(counts), 1)
    length = (width - 1) * framing.step + framing.span
    waveform = waveform[:, :length]
    power = mel_power(tf.pad(waveform, [[0, 0], [0, length - tf.shape(waveform)[1]]]), framing)
    power = tf.gather(power, STRIDE * tf.range(width)[:, None] + tf.range(SPECTRA), axis=1)
    present = tf.sequence_mask(counts, width)
    return tf.where(present[..., None, None], power, 0.0), present


def sounding(power: Tensor, present: Tensor) -> Tensor:
    """The frames near a sound that stands out from the clip's background. There is always one."""
    energy = tf.reduce_mean(power, axis=[2, 3])
    peak = tf.reduce_max(energy, axis=1, keepdims=True)
    counts = tf.reduce_sum(tf.cast(present, tf.int32), axis=1, keepdims=True)
    ordered = tf.sort(tf.where(present, energy, peak), axis=1)
    background = tf.gather(ordered, counts // 4, batch_dims=1)
    loud = energy >= tf.clip_by_value(3 * background, 1e-3 * peak, 0.3 * peak)
    near = tf.nn.max_pool1d(tf.cast(loud, tf.float32)[..., None], 2 * _MARGIN + 1, 1, "SAME")
    return present & (near[..., 0] > 0)


def normalised(power: Tensor, present: Tensor, before: Tensor = None) -> tuple[Tensor, Tensor]:
    """Logarithms against the speech's level, less some of its mean spectrum; and the last sums.

    Both means are weighted by loudness, so that pauses hardly count. They are over the whole
    clip; or, with the [rows, SUMS] of the sound `before`, over all sound up to each frame.
    """

    def summed(values: Tensor, columns: slice) -> Tensor:
        values = tf.where(present[..., None], values, 0)
        if before is None:
            return tf.reduce_sum(values, axis=1, keepdims=True)
        return before[:, None, columns] + tf.cumsum(values, axis=1)

    def ratio(sums: Tensor) -> Tensor:
        return tf.cast(tf.math.divide_no_nan(sums[..., 1:], sums[..., :1]), tf.float32)

    energy = tf.cast(tf.reduce_mean(power, axis=[2, 3]), tf.float64)[..., None] + _TINY
    levels = summed(tf.concat([energy, energy**2], axis=-1), slice(2))
    logs = tf.math.log(tf.math.divide_no_nan(power, ratio(levels)[..., None]) + _FLOOR)
    spectrum = tf.pad(tf.reduce_mean(logs, axis=2), [[0, 0], [0, 0], [1, 0]], constant_values=1)
    colours = summed(tf.sqrt(energy) * tf.cast(spectrum, tf.float64), slice(2, None))
    mean = ratio(colours)
    mean = _COLOUR * mean + (1 - _COLOUR) * tf.reduce_mean(mean, axis=-1, keepdims=True)
    values = (logs - mean[:, :, None] + 1) / 3  # about centred, and of unit size
    return values, tf.concat([levels[:, -1], colours[:, -1]], axis=-1)
