"""Makes sounds that belong to no class, from which a model of commands learns to reject others."""

from collections.abc import Callable

import numpy as np

Random = np.random.Generator
Source = Callable[[], np.ndarray]  # gives a random training sound

_SHARES = {"tone": 0.32, "noise": 0.22, "spliced": 0.32, "reversed": 0.12, "silence": 0.02}


def draw_junk(real: Source, length: int, rate: int, random: Random) -> np.ndarray:
    """Of `length` samples, with a peak of 1 unless it is silence."""
    kind = random.choice(list(_SHARES), p=list(_SHARES.values()))
    if kind == "tone":
        sound = _modulate(_draw_tone(length, rate, random), random)
    elif kind == "noise":
        sound = _modulate(_filter(random.standard_normal(length), random), random)
    elif kind == "spliced":
        sound = _splice(real, length, random)
    else:
        sound = real()[::-1] if kind == "reversed" else np.zeros(length)
    sound = np.pad(sound, (0, max(0, length - len(sound))))[:length]
    return sound / (np.abs(sound).max() or 1)


def _draw_curve(length: int, random: Random) -> np.ndarray:
    """Straight lines between a few normal values."""
    knots = random.standard_normal(random.choice([1, 2, 3, 5, 9, 25]))
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _draw_tone(length: int, rate: int, random: Random) -> np.ndarray:
    """A sine or a filtered sawtooth, whose pitch wanders."""
    glide = random.uniform(0, 0.8) * _draw_curve(length, random)
    hertz = np.exp(random.uniform(np.log(50), np.log(rate / 2)) + glide)
    cycles = np.cumsum(hertz) / rate
    return np.sin(2 * np.pi * cycles) if random.random() < 0.5 else _filter(cycles % 1, random)


def _filter(sound: np.ndarray, random: Random) -> np.ndarray:
    spectrum = np.fft.rfft(sound - sound.mean())
    gains = np.exp(random.uniform(0, 2) * _draw_curve(len(spectrum), random))
    return np.fft.irfft(spectrum * gains, len(sound))


def _modulate(sound: np.ndarray, random: Random) -> np.ndarray:
    return sound * np.exp(random.uniform(0, 3) * _draw_curve(len(sound), random))


def _splice(real: Source, length: int, random: Random) -> np.ndarray:
    """Pieces of real sounds, some played backwards."""
    count, pieces = int(random.integers(2, 5)), []
    for _ in range(count):
        sound = real()
        start = random.integers(max(1, len(sound) - length // count))
        piece = sound[start : start + length // count + 1]
        pieces.append(piece[:: random.choice([1, -1])] / (sound.std() or 1))
    return np.concatenate(pieces)
