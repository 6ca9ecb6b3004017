"""Resident memory over fifty small runs in one process, each with its export and predictions."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from timing import machine, print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.cases import CASES


def resident_megabytes() -> float:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", default="charlm", choices=CASES)
    parser.add_argument("--runs", type=int, default=50)
    chosen = parser.parse_args()
    case, rows = CASES[chosen.task], []
    with tempfile.TemporaryDirectory() as scratch:
        data = case.write(scratch)
        for run in range(1, chosen.runs + 1):
            case.predict(case.run(data, out=Path(scratch, str(run)), seed=run).model)
            if run == 1 or run % 10 == 0 or run == chosen.runs:
                rows.append([run, f"{resident_megabytes():,.0f}"])
    print(machine())
    print_table([f"Runs of {chosen.task}", "Resident, MB"], rows)
