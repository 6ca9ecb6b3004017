"""Kills runs of every task 50 times in all, and checks that each ends as an unbroken one."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from timing import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.faults.kills import survives

MOMENTS = "any", "checkpoint", "any", "model", "any", "export"
RUNS = {
    "charlm": {"cell": "jordan", "dropout": 0.2, "cell_options": {"recurrent_dropout": 0.2}},
    "classify": {"cell": "lstm"},
    "handwriting": {"cell": "elman"},
    "forecast": {"cell": "gru"},
    "irregular": {},
    "translate": {"cell": "elman", "scheduled_sampling": 0.25},
    "speech": {"cell": "reservoir"},
    "glove": {"steps": 2000},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(RUNS))
    parser.add_argument("--seed", type=int, default=0)
    chosen, struck = parser.parse_args(), Counter()
    for task in chosen.tasks:
        number = list(RUNS).index(task)
        moments = ("checkpoint",) * (number < 2) + MOMENTS
        with tempfile.TemporaryDirectory() as scratch:
            options = {"steps": 300} | RUNS[task]
            found = survives(task, scratch, moments, 100 * chosen.seed + number, **options)
        print(f"{task} has the unbroken run's weights and metrics: {dict(found)}", flush=True)
        struck += found
    print_table(["The kill struck", "Times"], [*struck.most_common(), ("In all", struck.total())])
