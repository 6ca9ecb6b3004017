"""Runs `speech_digits.toml`, and scores its test clips again as a microphone might give them."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import scipy.signal
from runs import RECIPES
from timing import machine, print_table

import keras_seq
from keras_seq.data import read_clips
from keras_seq.tasks.base.recipes import read_recipe, run_recipe

RECIPE, RATE = RECIPES / "speech_digits.toml", 8000
RANDOM = np.random.default_rng(0)


def noisy(samples: np.ndarray, decibels: float, seconds: int) -> tuple[np.ndarray, int]:
    """In hiss, rumble and mains hum, which also lasts for `seconds` before and after."""
    padded = np.pad(samples - samples.mean(), seconds * RATE)
    hiss = scipy.signal.lfilter([1], [1, -0.8], RANDOM.standard_normal(len(padded)))
    noise = hiss + np.sin(2 * np.pi * 100 * np.arange(len(padded)) / RATE)
    return padded + noise * samples.std() / noise.std() * 10 ** (-decibels / 20), RATE


def in_stereo(samples: np.ndarray) -> tuple[np.ndarray, int]:
    finer = scipy.signal.resample(samples, round(len(samples) * 44_100 / RATE))
    return np.stack([finer, finer / 2], axis=1), 44_100


CHANGES: dict[str, Callable[[np.ndarray], tuple[np.ndarray, int]]] = {
    "As recorded": lambda x: (x, RATE),
    "44.1 kHz stereo": in_stereo,
    "40 dB quieter, with an offset": lambda x: (x / 100 + 0.05, RATE),
    "2 s of silence on either side": lambda x: noisy(x, np.inf, 2),
    "The same in noise 20 dB below the speech": lambda x: noisy(x, 20, 2),
    "The same in noise 10 dB below": lambda x: noisy(x, 10, 2),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the run; one in it is only scored")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        out = given.keep or Path(temporary)
        model = keras_seq.load(
            out if (out / "run.json").exists() else run_recipe(RECIPE, out=out).path
        )
    _, recipe = read_recipe(RECIPE)
    clips = read_clips(
        recipe["data"], name_pattern=recipe["name_pattern"], files=recipe["test_files"]
    )
    rows = []
    for name, change in CHANGES.items():
        found = model.evaluate([(change(clip.samples), clip.label) for clip in clips])
        rows.append([name, f"{100 * found['accuracy']:.1f}"])
    print(machine())
    print_table(["The test clips", "Accuracy"], rows)
