"""`forecast` with default options beside statsforecast's AutoETS, on M3, M4 and bicycle rentals.

python benchmarks/forecast_competitions.py [SET ...] [--seeds N]

It reads `$KERAS_SEQ_DATA/series`. The test rows are never given to a run.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from runs import DATA
from timing import machine, print_table

import keras_seq
from keras_seq.data import read_series

# The file, the horizon, and the lag of MASE. AutoETS is given that lag as its season.
SETS = {
    "m3-yearly": ("m3/yearly.csv.gz", 6, 1),
    "m3-quarterly": ("m3/quarterly.csv.gz", 8, 4),
    "m3-monthly": ("m3/monthly.csv.gz", 18, 12),
    "m4-hourly": ("m4/Hourly-{}.csv.gz", 48, 24),
    "m4-weekly": ("m4/Weekly-{}.csv.gz", 13, 1),
}
KNOWN_AHEAD = ["holiday", "workingday", "weathersit", "temp", "atemp", "hum", "windspeed"]
FOLDER = DATA / "series"


def load(file: str, horizon: int) -> tuple[list[np.ndarray], np.ndarray]:
    def by_series(path: Path) -> list[np.ndarray]:
        table = read_series(path)
        return [x.to_numpy() for _, x in table.groupby(table.columns[0], observed=True)["value"]]

    if "{}" in file:
        train, test = (by_series(FOLDER / file.format(part)) for part in ("train", "test"))
        return train, np.array(test)
    series = by_series(FOLDER / file)
    return [x[:-horizon] for x in series], np.array([x[-horizon:] for x in series])


def train(data: pd.DataFrame, **options: object) -> Any:
    with tempfile.TemporaryDirectory() as out:
        return keras_seq.tasks.forecast.run(data, out=out, verbose=False, **options).model


def ours(series: list[np.ndarray], horizon: int, seed: int) -> np.ndarray:
    ids = np.repeat(np.arange(len(series)), list(map(len, series)))
    table = pd.DataFrame({"id": ids, "value": np.concatenate(series)})
    rows = train(table, horizon=horizon, seed=seed).forecast(table)
    return rows[["forecast", "low", "high"]].to_numpy().T.reshape(3, len(series), horizon)


def auto_ets(series: list[np.ndarray], horizon: int, season: int) -> np.ndarray:
    from statsforecast.models import AutoETS

    found = [AutoETS(season).forecast(x, horizon, level=[90]) for x in series]
    return np.array([[x[key] for x in found] for key in ("mean", "lo-90", "hi-90")])


def score(forecasts: np.ndarray, truth: np.ndarray, scales: np.ndarray) -> list[float]:
    """MASE, the coverage in percent, and the mean scaled interval score of M4, for 90%."""
    mean, low, high = forecasts
    outside = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    interval = (high - low + 20 * outside) / scales
    return [np.mean(np.abs(mean - truth) / scales), 100 * np.mean(outside == 0), interval.mean()]


def summarize(name: str, method: str, runs: list[list[float]]) -> list[str]:
    error, coverage, third, seconds = np.median(runs, axis=0)
    by_seed = ", ".join(f"{run[0]:.3f}" for run in runs) if len(runs) > 1 else ""
    return [
        name,
        method,
        f"{error:.3f}",
        by_seed,
        f"{coverage:.1f}",
        f"{third:.2f}",
        f"{seconds:.0f}",
    ]


def competition(name: str, seeds: int) -> list[list[str]]:
    file, horizon, lag = SETS[name]
    series, truth = load(file, horizon)
    scales = np.array([np.abs(x[lag:] - x[:-lag]).mean() for x in series])[:, None]

    def timed(method, argument) -> list[float]:
        start = time.process_time()
        forecasts = method(series, horizon, argument)
        return [*score(forecasts, truth, scales), time.process_time() - start]

    own = summarize(name, "keras_seq", [timed(ours, seed) for seed in range(seeds)])
    return [own, summarize(name, "AutoETS", [timed(auto_ets, lag)])]


def bicycles(seed: int) -> list[float]:
    """MAE over the last 28 days. Coverage is over the last 90, from a model trained before them."""
    table, figures = pd.read_csv(FOLDER / "bike-hour.csv.gz"), []
    options = {"target": "cnt", "horizon": 24, "future_covariates": KNOWN_AHEAD, "seed": seed}
    for days in 28, 90:
        start = time.process_time()
        model = train(table[table["dteday"] < table["dteday"].unique()[-days]], **options)
        figures.append(model.backtest(table, last=24 * days, stride=24).dropna())
    month, season = figures
    held = season["actual"].between(season["low"], season["high"])
    worst_hour = held.groupby(season["time"].dt.hour).mean().min()
    error = (month["forecast"] - month["actual"]).abs().mean()
    return [error, 100 * held.mean(), 100 * worst_hour, time.process_time() - start]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*SETS, "bike-hour"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    print(machine())
    if names := [x for x in arguments.sets if x != "bike-hour"]:
        header = ["Set", "Method", "MASE", "By seed", "Coverage", "Interval score", "CPU seconds"]
        print_table(header, [row for x in names for row in competition(x, arguments.seeds)])
    if "bike-hour" in arguments.sets:
        header = ["Set", "Method", "MAE", "By seed", "Coverage", "In the worst hour", "CPU seconds"]
        runs = list(map(bicycles, range(arguments.seeds)))
        print_table(header, [summarize("bike-hour", "keras_seq", runs)])
