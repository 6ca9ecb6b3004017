"""Keras layers that run a cell over time."""

import keras  # noqa: F401, first, because its import hook loads the modules below

from keras_seq.layers.bidirectional import Bidirectional
from keras_seq.layers.conversion import from_keras
from keras_seq.layers.echo_state.network import EchoStateNetwork
from keras_seq.layers.engine import plain_loop
from keras_seq.layers.recurrent import Recurrent
from keras_seq.layers.ridge_readout import RidgeReadout
from keras_seq.layers.shorthands import GRU, LSTM, Elman, Jordan, Reservoir, SimpleRNN

__all__ = [
    "GRU",
    "LSTM",
    "Bidirectional",
    "EchoStateNetwork",
    "Elman",
    "Jordan",
    "Recurrent",
    "Reservoir",
    "RidgeReadout",
    "SimpleRNN",
    "from_keras",
    "plain_loop",
]
