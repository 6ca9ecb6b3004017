"""`signals` with default options on the UCR and UEA sets and on C-MAPSS.

python benchmarks/signals_runs.py [CELL ...]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from runs import DATA, run
from timing import machine, print_table

SETS = "GunPoint", "ItalyPowerDemand", "ArrowHead", "OSULeaf", "JapaneseVowels", "BasicMotions"
PARTS = "", "network_", "reservoir_", "baseline_"
MAX_LIFE = 125


def write_engines(folder: Path) -> list[Path]:
    """NASA's files have no header, and give the remaining life only at a test engine's end."""
    left = pd.read_csv(DATA / "sensors/cmapss/RUL_FD001.txt.gz", header=None)[0].to_numpy()
    names = ["unit", "cycle", *(f"reading_{number}" for number in range(1, 25))]
    for part in "train", "test":
        table = pd.read_csv(DATA / f"sensors/cmapss/{part}_FD001.txt.gz", sep=r"\s+", names=names)
        end = table.groupby("unit")["cycle"].transform("max")
        end += left[table["unit"] - 1] if part == "test" else 0
        table["rul"] = (end - table["cycle"]).clip(upper=MAX_LIFE)
        table.to_csv(folder / f"{part}.csv", index=False)
    return [folder / "train.csv", folder / "test.csv"]


def measure(files: list[Path], cell: str, metric: str, unit: int) -> list[str]:
    finished = run("signals", files[0], "--test", files[1], "--cell", cell, "--no-verbose")
    scores = (finished.record["metrics"].get(f"test_{part}{metric}") for part in PARTS)
    return [*("" if x is None else f"{unit * x:.2f}" for x in scores), f"{finished.seconds:.0f}"]


def list_files(name: str) -> list[Path]:
    return [DATA / f"sensors/ucr/{name}_{part}.ts.gz" for part in ("TRAIN", "TEST")]


if __name__ == "__main__":
    print(machine())
    for cell in sys.argv[1:] or ["gru", "reservoir"]:
        rows = [[name, *measure(list_files(name), cell, "accuracy", 100)] for name in SETS]
        with tempfile.TemporaryDirectory() as folder:
            rows.append(["C-MAPSS", *measure(write_engines(Path(folder)), cell, "last_rmse", 1)])
        print_table([cell, "Model", "Network", "Reservoir", "Baseline", "Seconds"], rows)
