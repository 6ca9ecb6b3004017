"""Makes each pass over a clip sound like another speaker's, in another room and microphone."""

import numpy as np
import scipy.signal

from keras_seq.data.audio import Clip
from keras_seq.tasks.speech.frames import BANDS, Framing
from keras_seq.tasks.speech.model import Disturbed
from keras_seq.tasks.speech.resampling import resampled

# At a strength of 1. Chances are for one clip.
SPEED = 0.16  # the most, as a logarithm
PAUSED, PAUSE = 0.3, 0.4  # the chance that a batch is lengthened by silence, and its most seconds
NOISY, DECIBELS = 0.5, (8.0, 40.0)  # by which the speech is above the noise
ECHOING, ECHO = 0.15, 0.25  # and the most seconds in which the echo falls by 30 dB
EMPTIED = 0.015  # to noise alone, from which the network learns to say nothing
WARP, COLOUR = 1.0, 4.0  # deviations of the spectrum's shift in bands, and of its gain in decibels
DEAF = 6  # the most bands in each of two masks
GAP = 0.06  # the chance that a frame is hidden

_NOISES, _NOISE_SAMPLES = 8, 1 << 16


class SoundExamples:
    def __init__(self, rate: int, causal: bool, clips: list[Clip]) -> None:
        self._framing = Framing(rate)
        self._pause = PAUSE * (3 if causal else 1)  # a stream cannot skip its silences
        self._sounds = [resampled(clip.samples, clip.rate, rate) for clip in clips]
        self._lengths = np.array(list(map(len, self._sounds)))
        self.frames = np.maximum(self._framing.whole(self._lengths), 1)
        self._noises = _noises(rate)

    def disturbed(
        self, rows: np.ndarray, strength: float, random: np.random.Generator
    ) -> tuple[Disturbed, np.ndarray]:
        def chosen(chance: float) -> np.ndarray:
            return random.random(len(rows)) < strength * chance

        framing, count = self._framing, len(rows)
        speeds = np.exp(strength * random.uniform(-SPEED, SPEED, count))
        spoken = np.ceil(self._lengths[rows] / speeds).astype(int)
        longer = int(chosen(PAUSED)[0] * random.random() * self._pause * framing.rate)
        # Whatever room the batch's longest clip leaves the others costs nothing.
        pauses = (chosen(0.6) * random.random(count) * (spoken.max() + longer - spoken)).astype(int)
        starts, lengths = (pauses * random.random(count)).astype(int), spoken + pauses
        emptied, echoing = chosen(EMPTIED), chosen(ECHOING)
        noise = chosen(NOISY) * 10 ** (random.uniform(*DECIBELS, count) / -20)
        waveform = np.zeros((count, lengths.max()), np.float32)
        for index, row in enumerate(rows):
            sound, own = self._sounds[row], waveform[index, : lengths[index]]
            sound = np.interp(
                np.arange(spoken[index]) * speeds[index], np.arange(len(sound)), sound
            )
            if not emptied[index]:
                own[starts[index] : starts[index] + len(sound)] = sound - sound.mean()
            if echoing[index]:
                own[:] = scipy.signal.fftconvolve(own, self._room(random))[: len(own)]
            if noise[index]:
                own += noise[index] * sound.std() * self._noise(len(own), random)
        gaps = random.random((count, max(1, framing.whole(lengths.max())))) < strength * GAP
        spectral = _mixing(count, strength, random), _deaf(count, strength, random)
        return Disturbed(gaps, waveform, lengths[:, None].astype(np.int32), *spectral), emptied

    def _noise(self, length: int, random: np.random.Generator) -> np.ndarray:
        start = random.integers(_NOISE_SAMPLES)
        return self._noises[random.integers(_NOISES)].take(start + np.arange(length), mode="wrap")

    def _room(self, random: np.random.Generator) -> np.ndarray:
        """An impulse response: the direct sound, and a weaker tail of dying noise."""
        length = int(random.uniform(0.2, 1) * ECHO * self._framing.rate)
        response = random.standard_normal(length) * 10 ** (-1.5 * np.arange(length) / length)
        response *= random.uniform(0.1, 0.8) / np.linalg.norm(response)
        response[0] = 1
        return response.astype(np.float32)


def _noises(rate: int) -> np.ndarray:
    """Loops of unit power, from white hiss to brown rumble."""
    white = np.fft.rfft(np.random.default_rng(0).standard_normal((_NOISES, _NOISE_SAMPLES)))
    hertz = np.maximum(np.fft.rfftfreq(_NOISE_SAMPLES, 1 / rate), 100)
    noises = np.fft.irfft(white / hertz ** np.linspace(0, 1, _NOISES)[:, None])
    return (noises / noises.std(axis=1, keepdims=True)).astype(np.float32)


def _mixing(rows: int, strength: float, random: np.random.Generator) -> np.ndarray:
    """Smooth shifts along the bands, as by another vocal tract, and gains, as by a microphone."""
    bands, orders = np.arange(BANDS), np.arange(1, 7)[:, None]
    waves = np.pi * orders * bands / (BANDS - 1)
    shifts = strength * WARP * random.standard_normal((rows, 3)) @ (np.sin(waves) / orders**0.8)[:3]
    gains = strength * COLOUR * random.standard_normal((rows, 6)) @ (np.cos(waves) / orders**0.5)
    sources = np.clip(bands + shifts, 0, BANDS - 1)[:, None]
    shares = np.maximum(0, 1 - np.abs(bands[:, None] - sources))
    return (shares * 10 ** (gains[:, None] / 10)).astype(np.float32)


def _deaf(rows: int, strength: float, random: np.random.Generator) -> np.ndarray:
    widths = strength * DEAF * random.random((2, rows, 1))
    past = np.arange(BANDS) - random.random((2, rows, 1)) * (BANDS - widths)
    return np.logical_or(*(past >= 0) & (past < widths))
