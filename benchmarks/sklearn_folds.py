"""The cost of ten folds of an estimator, beside ten whole runs, and the memory after each fold."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from many_runs import resident_megabytes
from sklearn.model_selection import KFold
from timing import machine, print_table

import keras_seq
from keras_seq.sklearn import SignalClassifier, TextClassifier

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import topics

OPTIONS = {"steps": 50, "verbose": False}


def measure(task: str, kind: type, X: np.ndarray, y: np.ndarray, count: int) -> list[str]:
    kind(**OPTIONS).fit(X, y)  # loads TensorFlow
    fits, runs, memory = [], [], []
    for train, test in KFold(10).split(X):
        start = time.process_time()
        kind(**OPTIONS).fit(X[train], y[train]).score(X[test], y[test])
        fits.append(time.process_time() - start)
        memory.append(resident_megabytes())
    for train, test in list(KFold(10).split(X))[:count]:
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            result = keras_seq.tasks.get(task).run((X[train], y[train]), out=out, **OPTIONS)
            result.model.predict(X[test])
            runs.append(time.process_time() - start)
    seconds = (f"{np.median(x):.1f}" for x in (fits, runs))
    return [kind.__name__, *seconds, f"{memory[0]:,.0f}", f"{memory[-1]:,.0f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10, help="how many folds get a whole run")
    count = parser.parse_args().runs
    texts, labels = map(np.array, zip(*topics(500), strict=True))
    levels = np.arange(200) % 3
    signals = np.random.default_rng(0).normal(levels[:, None, None], 1, (200, 50, 3))
    rows = [
        measure("classify", TextClassifier, texts, labels, count),
        measure("signals", SignalClassifier, signals, levels, count),
    ]
    print(machine())
    print_table(["", "A fold, CPU s", "A run, CPU s", "After 1 fold, MB", "After 10, MB"], rows)
