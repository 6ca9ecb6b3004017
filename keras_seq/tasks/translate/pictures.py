"""Draws an attention map for TensorBoard."""

import numpy as np
from matplotlib.figure import Figure

from keras_seq.tasks.translate.predictor import Alignment
from keras_seq.training.pictures import legible, pixels

_MOST_ROWS = 60


def attention_map(alignment: Alignment) -> np.ndarray:
    source, target = (
        [legible(piece.replace("▁", "_")) for piece in side]
        for side in (alignment.source, alignment.target[:_MOST_ROWS])
    )
    size = 2.2 + 0.22 * len(source), 2 + 0.22 * len(target)
    figure = Figure(figsize=size, dpi=90, layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(alignment.weights[:_MOST_ROWS], cmap="Blues", vmin=0, aspect="auto")
    # A piece's dollar signs are not mathematics.
    axes.set_xticks(range(len(source)), source, rotation=90, parse_math=False, fontsize=9)
    axes.set_yticks(range(len(target)), target, parse_math=False, fontsize=9)
    axes.set(xlabel="source", ylabel="translation")
    return pixels(figure)
