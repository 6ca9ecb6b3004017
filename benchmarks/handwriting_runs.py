"""Runs the `handwriting` recipes, or those named, and scores each on its test inks."""

import argparse
import tempfile
import time
from pathlib import Path

from runs import RECIPES
from timing import machine, print_table

from keras_seq.tasks.base.recipes import run_recipe

RATES = {
    "cer": "Error",
    "greedy_cer": "Greedy",
    "wer": "Word error",
    "unseen_share": "Unseen",
    "unseen_cer": "Their error",
    "unseen_greedy_cer": "Greedy",
}


def figures(recipe: Path, seed: int, folder: Path) -> list[str]:
    began = time.perf_counter()
    found = run_recipe(recipe, out=folder / f"{recipe.stem}-{seed}", seed=seed).metrics
    rates = [found.get(name) for name in ("val_cer", *(f"test_{x}" for x in RATES))]
    shown = ["" if rate is None else f"{100 * rate:.2f}" for rate in rates]
    return [recipe.stem, str(seed), *shown, f"{time.perf_counter() - began:.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted(RECIPES.glob("handwriting_*.toml"))
    parser.add_argument("recipes", nargs="*", type=Path, default=every)
    parser.add_argument("--keep", type=Path, help="a folder for the runs")
    given = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        rows = [
            figures(recipe, seed, given.keep or Path(temporary))
            for recipe in given.recipes
            for seed in range(3 if recipe.stem.endswith("pendigits") else 1)
        ]
    print_table(["Recipe", "Seed", "Validation", *RATES.values(), "Seconds"], rows)
