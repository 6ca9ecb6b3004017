"""Runs the `classify` recipes, or those named, and scores each on its test texts."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from runs import RECIPES
from timing import print_table

from keras_seq.tasks.base.recipes import run_recipe

COLUMNS = ["Accuracy", "By seed", "Network alone", "Calibration error", "Seconds"]


def seeds(recipe: Path) -> range:
    return range(3 if "trec" in recipe.stem or "sst2" in recipe.stem else 1)


def figures(recipe: Path, **options: Any) -> list[str]:
    found = []
    for seed in seeds(recipe):
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            metrics = run_recipe(recipe, out=out, seed=seed, **options).metrics
        names = "accuracy", "network_accuracy", "calibration_error"
        found.append([*(100 * metrics[f"test_{x}"] for x in names), time.perf_counter() - began])
    whole, alone, error, seconds = np.mean(found, axis=0)
    each = ", ".join(f"{row[0]:.1f}" for row in found)
    return [f"{whole:.1f}", each, f"{alone:.1f}", f"{error:.1f}", f"{seconds:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted(set(RECIPES.glob("classify_*.toml")) - {RECIPES / "classify_trec_frozen.toml"})
    parser.add_argument("recipes", nargs="*", type=Path, default=every)
    rows = [[path.stem, *figures(path)] for path in parser.parse_args().recipes]
    print_table(["Recipe", *COLUMNS], rows)
