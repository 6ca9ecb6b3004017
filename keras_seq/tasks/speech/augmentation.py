"""Augments clips in training, to sound like other speakers, rooms and microphones."""

import numpy as np
import scipy.signal

from keras_seq.data.audio import Clip
from keras_seq.tasks.speech.frames import BANDS, Framing
from keras_seq.tasks.speech.junk import draw_junk
from keras_seq.tasks.speech.model import Augmented
from keras_seq.tasks.speech.resampling import resample

# At a strength of 1. A probability is for one clip, unless it says otherwise.
SPEED = 0.16  # the greatest change, as a logarithm
PAUSED, PAUSE = 0.3, 0.4  # the probability that a batch gets extra silence, and its most seconds
NOISY, DECIBELS = 0.5, (8.0, 40.0)  # the probability of noise, and the signal-to-noise ratio
ECHOING, ECHO = 0.15, 0.25  # the probability of an echo, and its most seconds to fall by 30 dB
NOISE_ONLY = 0.015  # the probability of no speech, from which the network learns to say nothing
WARP, GAIN = 1.0, 4.0  # deviations of the spectrum's shift in bands, and of its gain in decibels
MASK_BANDS = 6  # the most bands in each of two frequency masks
MASKED = 0.06  # the probability that a frame is hidden

_NOISES, _NOISE_SAMPLES = 8, 1 << 16


class SoundAugmenter:
    def __init__(self, rate: int, causal: bool, clips: list[Clip], junk: float = 0.0) -> None:
        self._framing, self._junk = Framing(rate), junk
        self._pause = PAUSE * (3 if causal else 1)  # a stream cannot skip its silences
        self._sounds = [resample(clip.samples, clip.rate, rate) for clip in clips]
        self._lengths = np.array(list(map(len, self._sounds)))
        self.frame_counts = np.maximum(self._framing.count_frames(self._lengths), 1)
        self._noises = _make_noises(rate)

    def augment(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Augmented, np.ndarray]:
        def choose_rows(probability: float) -> np.ndarray:
            return random.random(len(rows)) < strength * probability

        def choose_sound() -> np.ndarray:
            return self._sounds[random.integers(len(self._sounds))]

        framing, count = self._framing, len(rows)
        speeds = np.exp(strength * random.uniform(-SPEED, SPEED, count))
        spoken = np.ceil(self._lengths[rows] / speeds).astype(int)
        longer = int(choose_rows(PAUSED)[0] * random.random() * self._pause * framing.rate)
        # Pauses are free up to the length of the batch's longest clip.
        room = spoken.max() + longer - spoken
        pauses = (choose_rows(0.6) * random.random(count) * room).astype(int)
        starts, lengths = (pauses * random.random(count)).astype(int), spoken + pauses
        noise_only, echoing = choose_rows(NOISE_ONLY), choose_rows(ECHOING)
        noise = choose_rows(NOISY) * 10 ** (random.uniform(*DECIBELS, count) / -20)
        is_junk = random.random(count) < self._junk if self._junk else np.zeros(count, bool)
        waveform = np.zeros((count, lengths.max()), np.float32)
        for index, row in enumerate(rows):
            sound, output = self._sounds[row], waveform[index, : lengths[index]]
            if is_junk[index]:
                sound = draw_junk(choose_sound, len(sound), framing.rate, random)
            positions = np.arange(spoken[index]) * speeds[index]
            sound = np.interp(positions, np.arange(len(sound)), sound)
            if not noise_only[index]:
                output[starts[index] : starts[index] + len(sound)] = sound - sound.mean()
            if echoing[index]:
                echoed = scipy.signal.fftconvolve(output, self._draw_impulse_response(random))
                output[:] = echoed[: len(output)]
            if noise[index]:
                output += noise[index] * sound.std() * self._draw_noise(len(output), random)
        width = max(1, framing.count_frames(lengths.max()))
        time_mask = random.random((count, width)) < strength * MASKED
        spectral = _draw_mixing(count, strength, random), _draw_band_mask(count, strength, random)
        inputs = Augmented(time_mask, waveform, lengths[:, None].astype(np.int32), *spectral)
        return inputs, noise_only | is_junk

    def _draw_noise(self, length: int, random: np.random.Generator) -> np.ndarray:
        start = random.integers(_NOISE_SAMPLES)
        return self._noises[random.integers(_NOISES)].take(start + np.arange(length), mode="wrap")

    def _draw_impulse_response(self, random: np.random.Generator) -> np.ndarray:
        """Of a room: the direct sound, and a weaker tail of decaying noise."""
        length = int(random.uniform(0.2, 1) * ECHO * self._framing.rate)
        response = random.standard_normal(length) * 10 ** (-1.5 * np.arange(length) / length)
        response *= random.uniform(0.1, 0.8) / np.linalg.norm(response)
        response[0] = 1
        return response.astype(np.float32)


def _make_noises(rate: int) -> np.ndarray:
    """Loops of unit power, from white hiss to brown rumble."""
    white = np.fft.rfft(np.random.default_rng(0).standard_normal((_NOISES, _NOISE_SAMPLES)))
    hertz = np.maximum(np.fft.rfftfreq(_NOISE_SAMPLES, 1 / rate), 100)
    noises = np.fft.irfft(white / hertz ** np.linspace(0, 1, _NOISES)[:, None])
    return (noises / noises.std(axis=1, keepdims=True)).astype(np.float32)


def _draw_mixing(rows: int, strength: float, random: np.random.Generator) -> np.ndarray:
    """Smooth shifts along the bands, as by another vocal tract, and gains, as by a microphone."""
    bands, orders = np.arange(BANDS), np.arange(1, 7)[:, None]
    waves = np.pi * orders * bands / (BANDS - 1)
    shifts = strength * WARP * random.standard_normal((rows, 3)) @ (np.sin(waves) / orders**0.8)[:3]
    gains = strength * GAIN * random.standard_normal((rows, 6)) @ (np.cos(waves) / orders**0.5)
    sources = np.clip(bands + shifts, 0, BANDS - 1)[:, None]
    shares = np.maximum(0, 1 - np.abs(bands[:, None] - sources))
    return (shares * 10 ** (gains[:, None] / 10)).astype(np.float32)


def _draw_band_mask(rows: int, strength: float, random: np.random.Generator) -> np.ndarray:
    widths = strength * MASK_BANDS * random.random((2, rows, 1))
    past = np.arange(BANDS) - random.random((2, rows, 1)) * (BANDS - widths)
    return np.logical_or(*(past >= 0) & (past < widths))
