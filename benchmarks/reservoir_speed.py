"""A reservoir's ridge fit beside ReservoirPy's, and its peak memory against the number of steps."""

import statistics
import subprocess
import sys
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from timing import machine, print_table

WORK = ((500, 1, 20_000), (2000, 1, 20_000), (500, 500, 200))  # units, series, steps
MEMORY_UNITS, MEMORY_STEPS = 500, (5000, 20_000, 100_000)
RADIUS, LEAK, DENSITY, RIDGE, WASHOUT = 0.9, 0.5, 0.1, 1e-6, 20
ROUNDS = 3


def ours(dtype: str, units: int, x: np.ndarray, y: np.ndarray) -> None:
    from keras_seq import cells, layers

    cell = cells.ReservoirCell(
        units, spectral_radius=RADIUS, leak_rate=LEAK, sparsity=1 - DENSITY, seed=0, dtype=dtype
    )
    layers.EchoStateNetwork(cell).fit(x, y, ridge=RIDGE, washout=WASHOUT)


def peer(units: int, x: np.ndarray, y: np.ndarray) -> None:
    from reservoirpy.nodes import Reservoir, Ridge

    reservoir = Reservoir(units, sr=RADIUS, lr=LEAK, rc_connectivity=DENSITY, seed=0)
    (reservoir >> Ridge(RIDGE)).fit(x, y, warmup=WASHOUT)


FITS = {
    "keras_seq, float32": partial(ours, "float32"),
    "keras_seq, float64": partial(ours, "float64"),
    "ReservoirPy": peer,
}


def data(series: int, steps: int) -> tuple[np.ndarray, np.ndarray]:
    x = np.random.default_rng(0).uniform(0, 0.5, (series, steps, 1))
    y = x * np.roll(x, 3, axis=1)
    return (x, y) if series > 1 else (x[0], y[0])


def seconds(units: int, series: int, steps: int) -> list[float]:
    """Each fit makes a new network, so it includes drawing the matrix and finding its radius."""
    times: dict[str, list[float]] = {name: [] for name in FITS}
    given = data(series, steps)
    for _ in range(ROUNDS):
        for name, fit in FITS.items():
            time.sleep(0.2)  # the last contender's threads stop spinning
            began = time.perf_counter()
            fit(units, *given)
            times[name].append(time.perf_counter() - began)
    return [statistics.median(each) for each in times.values()]


def megabytes(name: str, steps: int) -> int:
    """By how much a fit raises the peak of this process. Linux only."""

    def peak() -> int:
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])

    given = data(1, steps)
    FITS[name](10, *data(1, 100))  # loads the library
    before = peak()
    FITS[name](MEMORY_UNITS, *given)
    return (peak() - before) * 1024 // 10**6


def main() -> None:
    for fit in FITS.values():
        fit(10, *data(1, 100))
    rows = []
    for work in WORK:
        *own, theirs = seconds(*work)
        ratios = [f"{theirs / x:.1f}" for x in own]
        rows.append([*(f"{x:,}" for x in work), *(f"{x:.2f}" for x in (*own, theirs)), *ratios])
    print_table(["Units", "Series", "Steps", *FITS, "Times as fast, float32", "float64"], rows)

    def apart(name: str, steps: int) -> str:
        return f"{int(subprocess.check_output([sys.executable, __file__, name, str(steps)])):,}"

    rows = [[name, *(apart(name, steps) for steps in MEMORY_STEPS)] for name in FITS]
    print_table(["Peak memory, MB", *(f"{steps:,} steps" for steps in MEMORY_STEPS)], rows)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(megabytes(sys.argv[1], int(sys.argv[2])))
    else:
        print(f"{machine()}, reservoirpy {version('reservoirpy')}")
        main()
