"""The peak memory of `classify` on made-up texts, in two classes and in thousands."""

import multiprocessing
import resource
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from timing import machine, print_table

from keras_seq.tasks import classify
from keras_seq.tasks.classify.task import Classify

TEXTS = 200_000


def measure(classes: int) -> list[str]:
    """The process's peak in MB after reading, and then after a short run with 20,000 test texts."""
    words = np.random.default_rng(0).integers(1000, size=(TEXTS, 5))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.csv")
        rows = (f"w{' w'.join(map(str, x))},c{row % classes}\n" for row, x in enumerate(words))
        path.write_text("text,label\n" + "".join(rows))
        Classify().read(path, classify.Options())
        peaks = [resource.getrusage(resource.RUSAGE_SELF).ru_maxrss]
        classify.run(path, test=0.1, steps=5, units=16, dim=8, ngrams=0, out=Path(folder, "run"))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
    return [f"{classes:,}", *(f"{x * 1024 / 1e6:,.0f}" for x in peaks)]


if __name__ == "__main__":
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        table = list(pool.map(measure, (2, 4000)))
    print(machine())
    print_table(["Classes", "Reading, MB", "Whole run, MB"], table)
