"""NARMA-10 and Mackey-Glass. For each seed, the validation series chooses the settings and λ."""

import statistics
from itertools import product
from typing import Any

import numpy as np
from timing import machine, print_table

from keras_seq.cells import ReservoirCell
from keras_seq.layers import EchoStateNetwork

SEEDS = range(5)
TRAIN, VALIDATION, TEST = range(3)  # each has series of its own
WASHOUT, HORIZON, STARTS, WARM_UP = 200, 84, 100, 1000


def grid(**values: tuple) -> list[dict[str, Any]]:
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def narma(steps: int, seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """u_t and y_{t+1}. A series that diverges is drawn again."""
    random = np.random.default_rng(seed)
    while True:
        u, y = random.uniform(0, 0.5, steps + 9), np.zeros(steps + 10)
        for t in range(9, steps + 9):
            y[t + 1] = y[t] * (0.3 + 0.05 * y[t - 9 : t + 1].sum()) + 1.5 * u[t - 9] * u[t] + 0.1
            if y[t + 1] > 10:
                break
        else:
            return u[9:], y[10:]


def mackey_glass(series: int, steps: int, seed: list[int]) -> np.ndarray:
    """[series, steps, 1], by Euler's method in steps of 0.1, each from a random past."""
    delay, settling = 170, 1000
    x = np.empty((delay + 1 + 10 * (settling + steps), series))
    x[: delay + 1] = np.random.default_rng(seed).uniform(0.5, 1.3, series)
    for t in range(delay, len(x) - 1):
        x[t + 1] = x[t] + 0.1 * (0.2 * x[t - delay] / (1 + x[t - delay] ** 10) - 0.1 * x[t])
    return x[::10][-steps:].T[..., None]


def nrmse(predicted: np.ndarray, true: np.ndarray) -> float:
    return float(np.sqrt(np.mean((predicted - true) ** 2)) / true.std())


def narma_error(seed: int) -> float:
    train = narma(10_000, [seed, TRAIN])
    validation, test = (narma(WASHOUT + 2000, [seed, part]) for part in (VALIDATION, TEST))

    def fitted(settings: dict[str, Any]) -> EchoStateNetwork:
        network = EchoStateNetwork(ReservoirCell(500, seed=seed, dtype="float64", **settings))
        return network.fit(*train, washout=WASHOUT, validation=validation)

    def error(network: EchoStateNetwork, series: tuple[np.ndarray, np.ndarray]) -> float:
        u, y = series
        return nrmse(np.ravel(network(u[None, :, None]))[WASHOUT:], y[WASHOUT:])

    tried = grid(spectral_radius=(0.9, 0.95), input_scale=(0.02, 0.05), bias_scale=(0.15, 0.3))
    return error(min(map(fitted, tried), key=lambda x: error(x, validation)), test)


def mackey_glass_error(seed: int) -> float:
    (train,) = mackey_glass(1, 10_000, [seed, TRAIN]) - 1
    validation, test = (
        mackey_glass(STARTS, WARM_UP + HORIZON, [seed, part]) - 1 for part in (VALIDATION, TEST)
    )

    def fitted(settings: dict[str, Any]) -> EchoStateNetwork:
        cell = ReservoirCell(1000, seed=seed, dtype="float64", **settings)
        network = EchoStateNetwork(cell, feedback_scale=1.0)
        return network.fit(None, train, washout=WARM_UP // 2, validation=(None, validation[:10]))

    def error(network: EchoStateNetwork, series: np.ndarray) -> float:
        return nrmse(network.generate(series[:, :WARM_UP], HORIZON)[:, -1], series[:, -1])

    tried = grid(spectral_radius=(1.2,), leak_rate=(0.5, 1.0), bias_scale=(0.6,))
    return error(min(map(fitted, tried), key=lambda x: error(x, validation[:32])), test)


if __name__ == "__main__":
    print(machine())
    rows = []
    for name, run in (("NARMA-10", narma_error), ("Mackey-Glass", mackey_glass_error)):
        errors = [run(seed) for seed in SEEDS]
        by_seed = ", ".join(f"{error:.3g}" for error in errors)
        rows.append([name, f"{statistics.median(errors):.3g}", by_seed])
    print_table(["Series", "NRMSE, median", "By seed"], rows)
