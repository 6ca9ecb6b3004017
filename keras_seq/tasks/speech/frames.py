"""Turns a waveform into log-mel frames that do not depend on its loudness or its offset.

A spectrum is taken every 10 ms, over 25 ms. A frame, which the cells read at once, is a patch of
`SPECTRA` of them, and the next frame starts `STRIDE` spectra later. Nothing is padded, so a frame
depends on no later sample than its own, and a stream can compute it as soon as they have come.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.layers.precision import matmul_without_tf32

BANDS, SPECTRA, STRIDE = 40, 5, 3
SUMS = 3 + BANDS  # the running sums of `normalise`, which a stream carries

_MIN_HERTZ = 60.0
_MAX_SHARE_OF_RATE = 0.475  # the top of the bands, just under where resampling filters cut off
_FLOOR = 1e-5  # of the speech's level. Anything quieter counts as silence
_MEAN_REMOVED = 0.5  # the share of the mean spectrum to subtract, as due to voice and microphone
_MARGIN = 6  # frames kept on either side of a sound, for its weak consonants
_EPSILON = 1e-20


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
    def stride(self) -> int:
        return STRIDE * self.hop

    @property
    def span(self) -> int:
        return (SPECTRA - 1) * self.hop + self.window

    def count_frames(self, lengths: Tensor) -> Tensor:
        """How many frames fit, which is below zero for very few samples."""
        return (lengths - self.span) // self.stride + 1

    def pad_to_one_frame(self, sound: np.ndarray) -> np.ndarray:
        return np.pad(sound, (0, max(0, self.span - len(sound))))


def compute_mel_power(waveform: Tensor, framing: Framing) -> Tensor:
    """[rows, spectra, bands] on HTK's mel scale, from Hann windows with their mean removed."""
    size = 1 << (framing.window - 1).bit_length()
    windows = tf.signal.frame(waveform, framing.window, framing.hop)
    windows -= tf.reduce_mean(windows, axis=-1, keepdims=True)
    hann = np.hanning(framing.window + 1)[:-1].astype(np.float32)
    spectra = tf.signal.rfft(windows * hann, [size])
    power = tf.square(tf.math.real(spectra)) + tf.square(tf.math.imag(spectra))
    low, high = np.log1p(np.array([_MIN_HERTZ, _MAX_SHARE_OF_RATE * framing.rate]) / 700)
    edges = 700 * np.expm1(np.linspace(low, high, BANDS + 2))
    hertz = np.fft.rfftfreq(size, 1 / framing.rate)
    triangles = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(BANDS)]
    return matmul_without_tf32(power, np.stack(triangles, axis=1).astype(np.float32))


def compute_patches(waveform: Tensor, counts: Tensor, framing: Framing) -> tuple[Tensor, Tensor]:
    """The power in [rows, frames, spectra, bands], and the mask of each row's frames."""
    width = tf.maximum(tf.reduce_max(counts), 1)
    length = (width - 1) * framing.stride + framing.span
    waveform = waveform[:, :length]
    power = compute_mel_power(
        tf.pad(waveform, [[0, 0], [0, length - tf.shape(waveform)[1]]]), framing
    )
    power = tf.gather(power, STRIDE * tf.range(width)[:, None] + tf.range(SPECTRA), axis=1)
    mask = tf.sequence_mask(counts, width)
    return tf.where(mask[..., None, None], power, 0.0), mask


def detect_activity(power: Tensor, mask: Tensor) -> Tensor:
    """Voice activity: a mask of the frames near a sound above the background. Never empty."""
    energy = tf.reduce_mean(power, axis=[2, 3])
    peak = tf.reduce_max(energy, axis=1, keepdims=True)
    counts = tf.reduce_sum(tf.cast(mask, tf.int32), axis=1, keepdims=True)
    ordered = tf.sort(tf.where(mask, energy, peak), axis=1)
    background = tf.gather(ordered, counts // 4, batch_dims=1)
    loud = energy >= tf.clip_by_value(3 * background, 1e-3 * peak, 0.3 * peak)
    near = tf.nn.max_pool1d(tf.cast(loud, tf.float32)[..., None], 2 * _MARGIN + 1, 1, "SAME")
    return mask & (near[..., 0] > 0)


def normalise(power: Tensor, mask: Tensor, before: Tensor = None) -> tuple[Tensor, Tensor]:
    """Log power relative to the mean level, less part of the mean spectrum; and the running sums.

    Both means are weighted by loudness, so that pauses hardly count. They are taken over the whole
    clip. Given the earlier sums, `before` [rows, SUMS], they are causal: up to each frame.
    """

    def accumulate(values: Tensor, columns: slice) -> Tensor:
        values = tf.where(mask[..., None], values, 0)
        if before is None:
            return tf.reduce_sum(values, axis=1, keepdims=True)
        return before[:, None, columns] + tf.cumsum(values, axis=1)

    def compute_mean(sums: Tensor) -> Tensor:
        return tf.cast(tf.math.divide_no_nan(sums[..., 1:], sums[..., :1]), tf.float32)

    energy = tf.cast(tf.reduce_mean(power, axis=[2, 3]), tf.float64)[..., None] + _EPSILON
    levels = accumulate(tf.concat([energy, energy**2], axis=-1), slice(2))
    logs = tf.math.log(tf.math.divide_no_nan(power, compute_mean(levels)[..., None]) + _FLOOR)
    spectrum = tf.pad(tf.reduce_mean(logs, axis=2), [[0, 0], [0, 0], [1, 0]], constant_values=1)
    spectra = accumulate(tf.sqrt(energy) * tf.cast(spectrum, tf.float64), slice(2, None))
    mean = compute_mean(spectra)
    mean = _MEAN_REMOVED * mean + (1 - _MEAN_REMOVED) * tf.reduce_mean(mean, axis=-1, keepdims=True)
    values = (logs - mean[:, :, None] + 1) / 3  # about centred, and of unit size
    return values, tf.concat([levels[:, -1], spectra[:, -1]], axis=-1)
