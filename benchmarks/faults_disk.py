"""Resumes runs on a disk with too little room, and opens runs whose files are damaged.

DISK is a folder on a small file system of its own, which this fills. On Linux:
mount -t tmpfs -o size=32m tmpfs DISK
"""

import argparse
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from timing import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.cases import CASES
from tests.faults.disks import outlasts, refusals_of_damage

ROOM = 0, 8, 32, 128, 256, 512  # kilobytes
DAMAGES = 500  # of each file
LARGEST_DISK = 1 << 28


@contextmanager
def leaving(disk: Path, room: int) -> Iterator[None]:
    with tempfile.TemporaryFile(dir=disk, buffering=0) as ballast:
        ballast.write(bytes(shutil.disk_usage(disk).free - room))
        yield


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("disk", type=Path)
    parser.add_argument("--tasks", nargs="+", default=["charlm", "handwriting", "glove"])
    chosen, rows = parser.parse_args(), []
    if shutil.disk_usage(chosen.disk).total > LARGEST_DISK:
        parser.error(
            f"{chosen.disk} is on a disk of over {LARGEST_DISK >> 20} MB. Mount a smaller."
        )
    for case in map(CASES.get, chosen.tasks):
        with (
            tempfile.TemporaryDirectory() as scratch,
            tempfile.TemporaryDirectory(dir=chosen.disk) as run,
        ):
            case.run(data := case.write(scratch), out=run)
            steps, stopped = case.options["steps"], Counter()
            for room in ROOM:
                steps += 40
                refusal = outlasts(case, data, run, steps, leaving(chosen.disk, room << 10))
                piece = refusal and re.search(f"{re.escape(run)}/?(.*?): ", refusal)[1]
                stopped["room enough" if piece is None else piece or "logs"] += 1
            case.run(data, out=run, resume=True, steps=steps)
            refused = refusals_of_damage(run, scratch, DAMAGES)
            rows.append([case.task, dict(stopped), refused, 2 * DAMAGES - refused])
    print_table(["Task", "Stopped at", "Damaged files refused", "Read as they were"], rows)
