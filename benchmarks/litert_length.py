"""The time of one LiteRT call against the length of its sequence."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np
from ai_edge_litert.interpreter import Interpreter
from timing import interleaved, machine, print_table

import keras_seq
from keras_seq import layers
from keras_seq.tasks import charlm

LENGTHS = 1, 16, 256, 4096, 65536
UNITS = 128


def export_charlm(folder: Path) -> Path:
    (text := folder / "text.txt").write_text("The cat sat on the mat.\n" * 2000)
    charlm.run(text, out=folder / "run", cell="lstm", units=UNITS, layers=2, steps=1, verbose=False)
    return keras_seq.export(folder / "run", "litert") / "model.tflite"


def export_bidirectional(folder: Path) -> Path:
    layer = layers.Bidirectional(layers.GRU(UNITS, return_sequences=True))
    model = keras.Sequential([keras.Input((None, 8)), layer, keras.layers.Dense(1)])
    model.export(path := folder / "keras.tflite", format="litert", verbose=False)
    return path


def time_per_step(path: Path, length: int) -> float:
    runner = Interpreter(path).get_signature_runner()
    inputs = {}
    for name, details in runner.get_input_details().items():
        sizes = [length if size < 0 else size for size in details["shape_signature"][1:]]
        inputs[name] = np.zeros([1, *sizes], details["dtype"])
    return interleaved({"call": partial(runner, **inputs)}, rounds=3)["call"] / length


def main() -> None:
    with TemporaryDirectory() as folder:
        paths = {
            "`charlm`, two LSTMs": export_charlm(Path(folder)),
            "`model.export`, a bidirectional GRU": export_bidirectional(Path(folder)),
        }
        rows = [
            [name, *(f"{time_per_step(path, length) * 1e6:.0f}" for length in LENGTHS)]
            for name, path in paths.items()
        ]
    print(f"{machine()}\nMicroseconds for each timestep, with {UNITS} units, by length:")
    print_table(["Model", *(f"{length:,}" for length in LENGTHS)], rows)


if __name__ == "__main__":
    main()
