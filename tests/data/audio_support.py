"""A short noise, and the bytes of a file of it."""

import io

import numpy as np
import soundfile

PCM = np.random.default_rng(0).integers(-20_000, 20_000, 500).astype(np.int16)
SOUND = PCM / 32768


def encoded(samples=SOUND, rate=8000, format="WAV", subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format)
    return file.getvalue()
