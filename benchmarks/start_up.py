"""How long each task takes for a run of one step, and what a bare `charlm` reaches.

If KERAS_SEQ_BASELINE names the folder of an earlier checkout, the two take turns.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from runs import CHECKOUT, DATA, baseline, run
from timing import machine, print_table

# Small files, so that the time is that of any run and not of its data.
TASKS = {
    "charlm": "charlm/ptb/ptb.valid.txt",
    "classify": "classify/sst2/stsa.binary.dev",
    "glove": "charlm/ptb/ptb.valid.txt",
    "handwriting": "ink/pendigits/pendigits-orig.tes.gz",
    "speech": "speech/fsdd.tar.xz --files *_1?.wav --name-pattern {label}_{speaker}_*",
    "translate": "translate/multi30k/val.de.gz translate/multi30k/val.en.gz",
    "forecast": "series/daily-min-temperatures.csv",
    "irregular": "series/pbc2.csv --id-column id --time-column year --target serBilir albumin",
}


def time_one_step(checkout: Path, task: str) -> float:
    """The seconds from the command to its exit."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "keras_seq", task, *TASKS[task].split()]
        began = time.perf_counter()
        ended = subprocess.run(
            [*command, "--steps", "1", "--out", out],
            cwd=DATA,  # in a checkout, Python would import that one whatever PYTHONPATH says
            env=os.environ | {"PYTHONPATH": str(checkout)},
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            sys.exit(f"{task} failed in {checkout}:\n{ended.stderr}")
        return time.perf_counter() - began


def print_one_step(rounds: int = 3) -> None:
    """Medians, which leave out the round that fills Numba's cache."""
    checkouts, header = [CHECKOUT], ["A run of one step", "Seconds"]
    if earlier := baseline():
        checkouts.append(earlier)
        header += ["Baseline", "Ratio"]
    rows = []
    for task in TASKS:
        turns = [[time_one_step(x, task) for x in checkouts] for _ in range(rounds)]
        seconds = list(map(statistics.median, zip(*turns, strict=True)))
        ratio = [f"{seconds[0] / seconds[1]:.2f}"] if earlier else []
        rows.append([f"`{task}`", *(f"{x:.1f}" for x in seconds), *ratio])
    print_table(header, rows)


def print_bare_charlm() -> None:
    bare = run("charlm").record
    row = [f"{bare['training']['seconds']:.0f}", f"{bare['metrics']['val_bpc']:.2f}"]
    print_table(["With no arguments, seconds", "Bits a character"], [row])


if __name__ == "__main__":
    print(machine())
    print_one_step()
    print_bare_charlm()
