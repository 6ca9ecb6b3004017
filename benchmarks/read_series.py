"""Time and peak memory of reading a long series, beside `pandas.read_csv` with date parsing.

python benchmarks/read_series.py [ROWS]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

REPEATS = 3
# A name, the options of `to_csv`, and those that `read_csv` needs. Ours needs none.
FILES = {
    "ISO dates": ({}, {}),
    "German dates, decimal commas": (
        {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y %H:%M"},
        {"sep": ";", "decimal": ",", "dayfirst": True},
    ),
    "1,000 series, ISO dates": ({}, {}),
}
READERS = {
    "pandas.read_csv": ("import pandas", "pandas.read_csv(path, parse_dates=['time'], **options)"),
    "read_series": ("from keras_seq.data import read_series", "read_series(path)"),
}
CHILD = """
import re, time
{setup}
path, options = {path!r}, {options!r}
start = time.perf_counter()
frame = {call}
seconds = time.perf_counter() - start
assert len(frame) == {rows} and frame["time"].dtype.kind + frame["load"].dtype.kind == "Mf"
print(seconds, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def make_frame(rows: int, series: int) -> pd.DataFrame:
    times = np.tile(pd.date_range("2000-01-01", periods=rows // series, freq="min"), series)
    loads = np.random.default_rng(0).normal(500, 100, rows).round(3)
    ids = {"id": np.repeat([f"m{x}" for x in range(series)], rows // series)} if series > 1 else {}
    return pd.DataFrame(ids | {"time": times, "load": loads})


def measure(code: str) -> str:
    runs = [subprocess.check_output([sys.executable, "-c", code]).split() for _ in range(REPEATS)]
    seconds, kilobytes = (statistics.median(map(float, x)) for x in zip(*runs, strict=True))
    return f"{seconds:.1f} s, {kilobytes * 1024 / 1e6:,.0f} MB"


def main(rows: int = 10_000_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "series.csv"))
        for name, (written, options) in FILES.items():
            make_frame(rows, 1000 if "series" in name else 1).to_csv(path, index=False, **written)
            for reader, (setup, call) in READERS.items():
                code = CHILD.format(setup=setup, call=call, path=path, options=options, rows=rows)
                print(f"{name}: {reader}: {measure(code)}", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
