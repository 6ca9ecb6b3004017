"""Runs the `classify` recipes, or those named, and gives the median test scores of three seeds."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from runs import RECIPES
from timing import print_table

from keras_seq.tasks.base.recipes import run_recipe

COLUMNS = ["Accuracy", "By seed", "Network alone", "By seed", "Calibration error", "Seconds"]


def figures(recipe: Path, **options: Any) -> list[str]:
    found = []
    for seed in range(3):
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            metrics = run_recipe(recipe, out=out, seed=seed, **options).metrics
        names = "accuracy", "network_accuracy", "calibration_error"
        found.append([*(100 * metrics[f"test_{x}"] for x in names), time.perf_counter() - began])
    whole, alone, error, seconds = np.median(found, axis=0)
    each = [", ".join(f"{row[column]:.1f}" for row in found) for column in (0, 1)]
    return [f"{whole:.1f}", each[0], f"{alone:.1f}", each[1], f"{error:.1f}", f"{seconds:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted(set(RECIPES.glob("classify_*.toml")) - {RECIPES / "classify_trec_frozen.toml"})
    parser.add_argument("recipes", nargs="*", type=Path, default=every)
    rows = [[path.stem, *figures(path)] for path in parser.parse_args().recipes]
    print_table(["Recipe", *COLUMNS], rows)
