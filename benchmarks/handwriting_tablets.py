"""A digit recogniser on ink from other tablets, and on its own test ink when that is changed."""

import argparse
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from runs import DATA, RECIPES
from timing import print_table

import keras_seq
from keras_seq.data import read_ink

INK = DATA / "ink"


def thinned(stroke: np.ndarray, every: int) -> np.ndarray:
    return np.concatenate([stroke[:-1:every], stroke[-1:]])


def tripled(stroke: np.ndarray) -> np.ndarray:
    times = np.arange(3 * len(stroke) - 2) / 3
    return np.stack([np.interp(times, np.arange(len(stroke)), axis) for axis in stroke.T], 1)


CHANGES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "as it is": lambda stroke: stroke,
    "shifted by 100,000": lambda stroke: stroke + 1e5,
    "scaled by 0.1": lambda stroke: stroke * 0.1,
    "scaled by 10": lambda stroke: stroke * 10,
    "with three times the points": tripled,
    "with half the points": lambda stroke: thinned(stroke, 2),
    "with a third of the points": lambda stroke: thinned(stroke, 3),
}


def main(run: Path) -> None:
    model = keras_seq.load(run)

    def row(name: str, inks: list, change: Callable = CHANGES["as it is"]) -> list[str]:
        digits = [ink for ink in inks if ink.label in model.labels]
        read = model.predict([list(map(change, ink.strokes)) for ink in digits])
        wrong = Counter((x.label, y) for x, y in zip(digits, read, strict=True) if x.label != y)
        common = ", ".join(f"{x} as {y} ({count})" for (x, y), count in wrong.most_common(3))
        return [name, f"{len(digits):,}", f"{100 - 100 * wrong.total() / len(digits):.2f}", common]

    own = list(read_ink(INK / "pendigits/pendigits-orig.tes.gz"))
    uji = read_ink(INK / "ujipenchars-v1.tar.gz", y_up=False)
    unipen = read_ink(INK / "unipen-train_r01_v07-subset.tar.xz", files="data/1a/*")
    rows = [row(f"Pendigits, {name}", own, change) for name, change in CHANGES.items()]
    rows += [row("UJI", list(uji)), row("UNIPEN, category 1a", list(unipen))]
    print_table(["Digits", "Inks", "Accuracy", "Commonest mistakes"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", nargs="?", type=Path, default=RECIPES.parent / "saved_models/digits")
    main(parser.parse_args().run)
