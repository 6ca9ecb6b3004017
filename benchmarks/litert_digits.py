"""The size and accuracy of saved_models/digits in LiteRT, on the pendigits test writers."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import keras_seq
from keras_seq.data import read_ink

RUN = Path(__file__).parents[1] / "saved_models/digits"
DATA = Path(os.environ.get("KERAS_SEQ_DATA", "../shared/data"))
TEST = DATA / "ink/pendigits/pendigits-orig.tes.gz"


def points(strokes: list[np.ndarray]) -> np.ndarray:
    rows = [np.column_stack([x, np.arange(len(x)) == len(x) - 1]) for x in strokes]
    return np.concatenate(rows, dtype=np.float32)[None]


def main() -> None:
    model, inks = keras_seq.load(RUN), list(read_ink(TEST))
    from ai_edge_litert.interpreter import Interpreter

    truth = np.array([model.labels.index(ink.label) for ink in inks])
    own = np.array([[dict(x)[label] for label in model.labels] for x in model.readings(inks, 10)])
    print(f"{len(inks):,} inks; the Keras model gets {(own.argmax(1) != truth).sum()} wrong")
    for quantise in None, "float16", "int8":
        with TemporaryDirectory() as out:
            path = keras_seq.export(RUN, "litert", quantise=quantise, out=out, examples=TEST)
            content = (path / "model.tflite").read_bytes()
        recognise = Interpreter(model_content=content).get_signature_runner("recognise")
        found = np.array([recognise(points=points(x.strokes))["probabilities"][0] for x in inks])
        print(
            f"{quantise or 'float32'}: {len(content):,} bytes, "
            f"{(found.argmax(1) != truth).sum()} wrong, "
            f"{(found.argmax(1) != own.argmax(1)).sum()} read otherwise, "
            f"largest difference {np.abs(found - own).max():.2g}"
        )


if __name__ == "__main__":
    main()
