"""Keras layers that run a cell over time."""

import keras  # noqa: F401, first, because its import hook loads the modules below

from keras_seq.cells.elman import SimpleRNNCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.layers.bidirectional import Bidirectional
from keras_seq.layers.conversion import from_keras
from keras_seq.layers.echo_state.network import EchoStateNetwork
from keras_seq.layers.engine import plain_loop
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.layers.shorthands import GRU, LSTM, RNN, Elman, Jordan, Reservoir, SimpleRNN

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "Bidirectional",
    "EchoStateNetwork",
    "Elman",
    "GRUCell",
    "Jordan",
    "LSTMCell",
    "Recurrent",
    "Reservoir",
    "RidgeReadout",
    "SimpleRNN",
    "SimpleRNNCell",
    "from_keras",
    "plain_loop",
]
