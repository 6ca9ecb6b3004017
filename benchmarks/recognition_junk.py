"""How often a recogniser of digits is not sure: of real digits, and of what is no digit.

`ink RUN` takes a run of `handwriting_pendigits.toml`, and `sound RUN` one of `speech_digits.toml`.
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.signal
from runs import CHECKOUT, DATA
from timing import print_table

import keras_seq
from keras_seq.data import read_clips, read_ink

LIKE_DIGITS = set("bBDgGIloOqsSzZ")
COUNT, RATE = 200, 8000  # of each kind that is made here
Sets = tuple[dict[str, list], dict[str, list]]  # the real ones, and the junk


def repeat(make: Callable[[np.random.Generator], Any]) -> list:
    random = np.random.default_rng(1)
    return [make(random) for _ in range(COUNT)]


def zigzag(random: np.random.Generator) -> list:
    corners = np.arange(random.integers(5, 12))
    points = np.stack([corners * random.uniform(0.1, 0.6), corners % 2], axis=1)
    return [100 * random.normal(points, 0.05)[:, :: random.choice([1, -1])]]


def spiral(random: np.random.Generator) -> list:
    radii = np.linspace(5, 100, 120)[:: random.choice([1, -1])]
    angles = np.linspace(0, random.choice([2, -2]) * np.pi * random.uniform(2, 4), 120)
    points = radii * np.exp(1j * (angles + random.uniform(0, 7)))
    return [np.stack([points.real, points.imag], axis=1)]


def tap(random: np.random.Generator) -> list:
    start = random.integers(50, 400, 2)
    return [[start, start + random.permutation([random.choice([1, -1]), random.integers(-1, 2)])]]


def load_inks() -> Sets:
    ink = DATA / "ink"
    unipen = list(read_ink(ink / "unipen-train_r01_v07-subset.tar.xz", files="data/1[abc]/*"))[::10]
    letters = [x for x in unipen if x.label.isalpha()]
    uji = read_ink(ink / "ujipenchars-v1.tar.gz", y_up=False)
    maths = read_ink(ink / "crohme2014-test.tar.xz", level="symbol")
    doodles = read_ink(ink / "formats/quickdraw")
    real = {
        "Pendigits' test digits": list(read_ink(ink / "pendigits/pendigits-orig.tes.gz")),
        "UJI's digits": [x for x in uji if x.label.isdigit()],
        "UNIPEN's digits": [x for x in unipen if x.label.isdigit()],
    }
    return real, {
        "UNIPEN's letters": letters,
        "Those unlike a digit": [x for x in letters if x.label not in LIKE_DIGITS],
        "CROHME's other symbols": [x for x in maths if not x.label.isalnum()],
        "Quick, Draw! without circles": [x for x in doodles if x.label != "circle"],
        "Zigzags": repeat(zigzag),
        "Spirals": repeat(spiral),
        "Taps that slip a pixel": repeat(tap),
    }


def draw_times(random: np.random.Generator) -> np.ndarray:
    return np.arange(random.uniform(0.25, 1.5) * RATE) / RATE


def chord(random: np.random.Generator, notes: int) -> np.ndarray:
    return np.sin(2 * np.pi * random.uniform(100, 3000, (notes, 1)) * draw_times(random)).mean(0)


def chirp(random: np.random.Generator) -> np.ndarray:
    times = draw_times(random)
    return scipy.signal.chirp(
        times, random.uniform(100, 3000), times[-1], random.uniform(100, 3000)
    )


def clicks(random: np.random.Generator) -> np.ndarray:
    sound = np.zeros_like(draw_times(random))
    sound[random.integers(len(sound), size=random.integers(1, 9))] = 1
    return sound


def pluck(random: np.random.Generator) -> np.ndarray:
    """A plucked string, by the method of Karplus and Strong."""
    period, sound = random.integers(15, 90), np.zeros_like(draw_times(random))
    sound[:period] = random.uniform(-1, 1, period)
    return scipy.signal.lfilter([1], [1, *np.zeros(period - 1), -0.495, -0.495], sound)


def load_sounds() -> Sets:
    source = DATA / "speech/fsdd.tar.xz"
    clips = list(read_clips(source, name_pattern="{label}_{speaker}_*", files="*_[0-4].wav"))

    def babble(random: np.random.Generator) -> np.ndarray:
        voices = (clips[x].samples for x in random.integers(len(clips), size=12))
        return sum(np.resize(x / x.std(), RATE) for x in voices) / 50

    return {"The test clips": clips}, {
        "Tones": repeat(lambda random: chord(random, 1)),
        "Chirps": repeat(chirp),
        "White noise": repeat(lambda random: random.normal(0, 0.1, len(draw_times(random)))),
        "The test clips, reversed": [x.samples[::-1] for x in clips],
        "Chords": repeat(lambda random: chord(random, 3)),
        "Clicks": repeat(clicks),
        "Plucked strings": repeat(pluck),
        "Twelve voices at once": repeat(babble),
    }


def main(sets: Sets, runs: list[Path]) -> None:
    """With several runs, each figure is their median."""
    models, rows = list(map(keras_seq.load, runs)), []
    for name, inputs in (sets[0] | sets[1]).items():
        readings = [[x[0] for x in model.readings(inputs, 1)] for model in models]
        unsure = [100 * np.mean([x.probability < 0.5 for x in own]) for own in readings]
        rows.append([name, f"{len(inputs):,}", f"{np.median(unsure):.1f}", ""])
        if name in sets[0]:
            right = np.equal([[x.text for x in own] for own in readings], [x.label for x in inputs])
            rows[-1][-1] = f"{100 * np.median(right.mean(axis=1)):.2f}"
    print_table(["Input", "Count", "Under 0.5", "Accuracy"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", choices=["ink", "sound"], default="ink")
    parser.add_argument("runs", nargs="*", type=Path, default=[CHECKOUT / "saved_models/digits"])
    given = parser.parse_args()
    main(load_inks() if given.kind == "ink" else load_sounds(), given.runs)
