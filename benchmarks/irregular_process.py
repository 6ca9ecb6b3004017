"""The Ornstein-Uhlenbeck process of De Brouwer et al. (2019), and a Kalman filter for it.

dY = (r - Y) dt + 0.1 dW from Y = 0, in two dimensions whose noise has a correlation of 0.99. Each
path has its own r, uniform within 0.5 of (1, -1). Run as a program, it writes paths to a CSV file.
"""

import argparse

import numpy as np
import pandas as pd

GRID = 0.05 * np.arange(201)
CENTRE, HALF_WIDTH = np.array([1.0, -1.0]), 0.5
NOISE = 0.1**2 * np.array([[1, 0.99], [0.99, 1]])
COLUMNS = ["y1", "y2"]


def paths(count: int, seed: int) -> pd.DataFrame:
    """16 to 23 times a path. A fifth of them have both dimensions, and the others one."""
    random = np.random.default_rng(seed)
    r = CENTRE + random.uniform(-HALF_WIDTH, HALF_WIDTH, (count, 2))
    y, kept = np.zeros((len(GRID), count, 2)), np.exp(-GRID[1])
    for step in range(1, len(GRID)):  # the exact transition
        noise = random.multivariate_normal([0, 0], NOISE * (1 - kept**2) / 2, count)
        y[step] = r + (y[step - 1] - r) * kept + noise
    # Not at time 0, where Y has no spread and so no density.
    ranks = random.permuted(np.tile(np.arange(len(GRID) - 1), (count, 1)), axis=1)
    ids, steps = np.nonzero(ranks < random.integers(16, 24, (count, 1)))
    values, kinds = y[steps + 1, ids], random.choice(3, len(ids), p=[0.4, 0.4, 0.2])
    values[kinds[:, None] == [0, 1]] = np.nan
    table = pd.DataFrame({"id": ids, "time": GRID[steps + 1].round(2)})
    return table.join(pd.DataFrame(values, columns=COLUMNS))


def kalman(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The marginal mean and deviation before each row, [rows, 2], from a filter on (Y, r)."""
    found = np.zeros((2, len(table), 2))
    times, values = table["time"].to_numpy(), table[COLUMNS].to_numpy()
    for rows in table.groupby("id").indices.values():
        mean, spread = np.r_[0, 0, CENTRE], np.diag([0, 0, 1, 1]) * HALF_WIDTH**2 / 3
        for row, kept in zip(rows, np.exp(-np.diff(times[rows], prepend=0)), strict=True):
            move = np.kron([[kept, 1 - kept], [0, 1]], np.eye(2))
            mean, spread = move @ mean, move @ spread @ move.T
            spread[:2, :2] += NOISE * (1 - kept**2) / 2
            found[:, row] = mean[:2], np.sqrt(np.diag(spread)[:2])
            seen = np.flatnonzero(~np.isnan(values[row]))
            gain = np.linalg.solve(spread[np.ix_(seen, seen)], spread[seen]).T
            mean = mean + gain @ (values[row, seen] - mean[seen])
            spread = spread - gain @ spread[seen]
    return found[0], found[1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--paths", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    paths(given.paths, given.seed).to_csv(given.file, index=False)
