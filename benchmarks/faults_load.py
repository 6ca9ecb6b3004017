"""32 clients on `keras-seq serve`, a third of whose requests are spoilt. It needs Linux.

python benchmarks/faults_load.py [--tasks charlm speech] [--seconds 60]
"""

import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path

import tyro
from timing import print_table

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.cases import CASES
from tests.contract.stored import FOLDER
from tests.faults import crowd

COMPARED = 500  # requests, spread over the whole time


@contextmanager
def served(task: str) -> Iterator[tuple[int, int]]:
    """The port and the process of a server of the task's stored run."""
    command = [sys.executable, "-m", "keras_seq", "serve", FOLDER / task / "run", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (ready := re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())):
                sys.exit("The server did not start.")
            yield int(ready[1]), server.pid
        finally:
            server.terminate()


def measured(task: str, seconds: float) -> tuple[list[str], list[int]]:
    """A row of the table, and the seeds of the requests that went wrong."""
    with served(task) as (port, process), ThreadPoolExecutor(1) as thread:
        end, memory = time.monotonic() + seconds, [crowd.resident_megabytes(process)]
        running = thread.submit(crowd.together, port, task, lambda _: time.monotonic() < end)
        for _ in range(4):
            wait([running], seconds / 4)
            memory.append(crowd.resident_megabytes(process))
        answers = running.result()
        some = dict(sorted(answers.items())[:: max(1, len(answers) // COMPARED)])
        changed = crowd.changed_when_alone(port, task, some)
    kinds = Counter(answer.status // 100 for answer in answers.values())
    row = [task, *(f"{kinds[kind]:,}" for kind in (2, 4, 5)), f"{len(changed)} of {len(some)}"]
    wrong = [seed for seed, answer in answers.items() if not answer.expected]
    return [*row, ", ".join(f"{x:.0f}" for x in memory)], wrong + changed


def main(tasks: tuple[str, ...] = tuple(CASES), seconds: float = 60) -> None:
    """Load each task's server in turn. `tests.faults.traffic.request` makes a failure again."""
    rows, failures = zip(*(measured(task, seconds) for task in tasks), strict=True)
    header = ["Task", "200", "4xx", "5xx", "Differ one by one", "MB at the start and each quarter"]
    print_table(header, rows)
    if failed := {task: seeds[:20] for task, seeds in zip(tasks, failures, strict=True) if seeds}:
        sys.exit(f"The seeds of requests that went wrong: {failed}")


if __name__ == "__main__":
    tyro.cli(main)
