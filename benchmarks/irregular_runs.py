"""Runs the `irregular` recipes: beside a Kalman filter, and beside the last value."""

import tempfile
import time
from pathlib import Path

import numpy as np
from irregular_process import COLUMNS, kalman, paths
from runs import RECIPES
from scipy.stats import norm
from timing import machine, print_table

from keras_seq.tasks.base.recipes import run_recipe


def scores(values: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> list[str]:
    errors, deviation = (x[~np.isnan(values)] for x in (values - mean, deviation))
    covered = np.mean(abs(errors) <= norm.ppf(0.95) * deviation)
    nll = -norm.logpdf(errors, scale=deviation).mean()
    return [f"{nll:.3f}", f"{np.mean(errors**2):.5f}", f"{100 * covered:.1f}"]


def ornstein_uhlenbeck(out: Path) -> None:
    table = paths(10_000, seed=0)
    train, test = table[table["id"] < 8000], table[table["id"] >= 8000].reset_index(drop=True)
    model = run_recipe(RECIPES / "irregular_ou.toml", data=train, test=None, out=out).model
    found = model.predict(test, {name: path["time"] for name, path in test.groupby("id")})
    rivals = {"GRU-ODE-Bayes": np.concatenate(list(found.values()), axis=1), "Kalman": kalman(test)}
    rows = [[name, *scores(test[COLUMNS].to_numpy(), *x)] for name, x in rivals.items()]
    print_table(["Model", "Nats a value", "MSE", "Inside the 90% interval, %"], rows)


def pbc2(out: Path) -> None:
    """The run prints each target's error beside the last value's."""
    print(run_recipe(RECIPES / "irregular_pbc2.toml", out=out).metrics)


if __name__ == "__main__":
    print(machine())
    for benchmark in (ornstein_uhlenbeck, pbc2):
        with tempfile.TemporaryDirectory() as folder:
            began = time.perf_counter()
            benchmark(Path(folder))
            print(f"{time.perf_counter() - began:.0f} s")
