"""How long a new process takes to finish its first step, and what a bare `charlm` reaches."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from runs import SHAKESPEARE, run
from timing import machine, print_table

import keras_seq


def report_first_step() -> None:
    """Print the seconds that loading TensorFlow took, and those from then to the step's end."""
    began = time.perf_counter()
    keras_seq.layers  # noqa: B018, as a run does at its start
    from keras_seq.training.monitor import Monitor

    loaded = time.perf_counter()

    def report(*_: object) -> None:
        print(loaded - began, time.perf_counter() - loaded, flush=True)
        os._exit(0)

    Monitor.step = report
    keras_seq.tasks.charlm.run(SHAKESPEARE, minutes=4, out=sys.argv[1], overwrite=True)


def main(rounds: int = 3) -> None:
    with tempfile.TemporaryDirectory() as out:
        lines = [subprocess.check_output([sys.executable, __file__, out]) for _ in range(rounds)]
    columns = zip(*(map(float, line.split()) for line in lines), strict=True)
    loading, rest = map(statistics.median, columns)
    header = ["Loading TensorFlow, s", "Reading, compiling and the first step", "In all"]
    print_table(header, [[f"{value:.1f}" for value in (loading, rest, loading + rest)]])

    bare = run("charlm").record
    row = [f"{bare['training']['seconds']:.0f}", f"{bare['metrics']['val_bpc']:.2f}"]
    print_table(["With no arguments, seconds", "Bits a character"], [row])


if __name__ == "__main__":
    if sys.argv[1:]:
        report_first_step()
    else:
        print(machine())
        main()
