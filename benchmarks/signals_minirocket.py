"""aeon's MiniRocket with its defaults, on the sets of `signals_runs.py`. It needs only aeon."""

import gzip
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from aeon.classification.convolution_based import MiniRocketClassifier
from aeon.datasets import load_from_ts_file

FOLDER = Path(os.environ.get("KERAS_SEQ_DATA", "../shared/data"), "sensors/ucr")


def load(path: Path) -> tuple[list[np.ndarray], np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        (plain := Path(folder, path.stem)).write_bytes(gzip.decompress(path.read_bytes()))
        return load_from_ts_file(str(plain))


for path in sorted(FOLDER.glob("*_TRAIN.ts.gz")):
    parts = load(path), load(path.with_name(path.name.replace("TRAIN", "TEST")))
    longest = max(x.shape[1] for inputs, _ in parts for x in inputs)  # it takes one length
    train, test = (
        (np.stack([np.pad(x, [(0, 0), (0, longest - x.shape[1])]) for x in inputs]), labels)
        for inputs, labels in parts
    )
    began = time.perf_counter()
    accuracy = MiniRocketClassifier(random_state=0).fit(*train).score(*test)
    print(
        f"{path.name.partition('_')[0]}: {100 * accuracy:.2f}%, {time.perf_counter() - began:.1f} s"
    )
