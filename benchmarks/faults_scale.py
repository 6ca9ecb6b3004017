"""The processor time and peak memory of each task on made-up data, and on ten times as much.

Both runs take the same few steps with a tiny model, so that what grows is the handling of the data:
reading, splitting, vocabularies, counts and the scores on the default validation share.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from timing import machine, print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.cases import CASES

# The size that gives about as much data as the task's benchmark has, and what that is.
USUAL = {
    "charlm": (270, "1 million characters"),
    "glove": (550, "1 million tokens"),
    "classify": (100, "12,000 texts"),
    "handwriting": (125, "7,500 inks"),
    "forecast": (85, "17,000 rows"),
    "irregular": (50, "16,000 rows"),
    "translate": (360, "29,000 pairs"),
    "speech": (100, "3,000 clips"),
}


def spent(task: str, data: str, out: Path) -> tuple[float, float]:
    CASES[task].run(data, out=out)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def measured(task: str, size: int) -> tuple[float, float]:
    # A child starts at its parent's peak, so the data too is made in a process of its own.
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as scratch, fresh:
        data = fresh.submit(CASES[task].write, scratch, size).result()
        return fresh.submit(spent, task, data, Path(scratch, "run")).result()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(USUAL))
    rows = []
    for task in parser.parse_args().tasks:
        size, amount = USUAL[task]
        seconds, megabytes = zip(measured(task, size), measured(task, 10 * size), strict=True)
        rows.append([task, amount, *(f"{x:,.0f}" for x in (*seconds, *megabytes))])
        print(*rows[-1], sep="; ", file=sys.stderr)
    print(machine())
    print_table(["Task", "Usual data", "CPU s", "Ten times", "Peak MB", "Ten times"], rows)
