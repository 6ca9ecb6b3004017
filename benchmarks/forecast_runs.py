"""Runs the `forecast` recipes, or those named, and scores each beside its baselines."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from runs import RECIPES
from timing import machine, print_table

from keras_seq.tasks.base.recipes import read_recipe, run_recipe

METHODS = {
    "": "Model",
    "ridge_window_": "Ridge window",
    "seasonal_naive_": "Seasonal naive",
    "last_value_": "Last value",
}


def figures(recipe: Path, seed: int) -> list[float]:
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        found = run_recipe(recipe, out=out, seed=seed).metrics
        seconds = time.perf_counter() - began
    error = "scaled_mse" if "test_scaled_mse" in found else "mse"
    errors = [found[f"test_{method}{error}"] for method in METHODS]
    return [*errors, found["test_nrmse"], found["test_coverage"], seconds]


def row(recipe: Path) -> list[str]:
    seeds = 5 if read_recipe(recipe)[1].get("cell") == "reservoir" else 3
    columns = list(zip(*(figures(recipe, seed) for seed in range(seeds)), strict=True))
    medians = [f"{statistics.median(column):.4g}" for column in columns]
    return [recipe.stem, *medians, f"{min(columns[0]):.4g} to {max(columns[0]):.4g}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted(RECIPES.glob("forecast_*.toml"))
    parser.add_argument("recipes", nargs="*", type=Path, default=every)
    recipes = parser.parse_args().recipes
    print(machine())
    header = ["Recipe", *METHODS.values(), "NRMSE", "Coverage", "Seconds", "Model, by seed"]
    print_table(header, list(map(row, recipes)))
