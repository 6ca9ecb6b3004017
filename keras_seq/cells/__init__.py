"""Recurrent cells, one per file. `keras_seq.layers.Recurrent` runs any of them over time."""

import keras  # noqa: F401, first, because its import hook loads the modules below

from keras_seq.cells.base import Cell
from keras_seq.cells.elman import ElmanCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.gru_ode import GRUODECell
from keras_seq.cells.jordan import JordanCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.cells.stack import StackedCell
from keras_seq.cells.window import WindowCell

__all__ = [
    "Cell",
    "ElmanCell",
    "GRUCell",
    "GRUODECell",
    "JordanCell",
    "LSTMCell",
    "ReservoirCell",
    "StackedCell",
    "WindowCell",
]
