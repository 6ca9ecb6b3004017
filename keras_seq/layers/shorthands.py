"""`LSTM(64, ...)` for `Recurrent(LSTMCell(64, ...), ...)`, and the same for the other cells."""

from typing import Any, Self

import keras

from keras_seq.cells.base import Cell
from keras_seq.cells.elman import ElmanCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.jordan import JordanCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.layers.recurrent import FLAGS, Recurrent

_LAYER_ARGUMENTS = (*FLAGS, "name", "trainable", "activity_regularizer", "input_shape")


class _Shorthand(Recurrent):
    cell_class: type[Cell]

    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        layer_kwargs = {name: kwargs.pop(name) for name in _LAYER_ARGUMENTS if name in kwargs}
        super().__init__(self.cell_class(units, *args, **kwargs), **layer_kwargs)

    @property
    def units(self) -> int:
        return self.cell.units

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        return config.pop("cell")["config"] | config

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        deserialize = keras.saving.deserialize_keras_object
        return cls(**{name: deserialize(value) for name, value in config.items()})


@keras.saving.register_keras_serializable("keras_seq")
class Elman(_Shorthand):
    """`Elman(64)`: takes the arguments of `ElmanCell` and of `Recurrent`."""

    cell_class = ElmanCell


@keras.saving.register_keras_serializable("keras_seq")
class Jordan(_Shorthand):
    """`Jordan(64)`: takes the arguments of `JordanCell` and of `Recurrent`."""

    cell_class = JordanCell


@keras.saving.register_keras_serializable("keras_seq")
class Reservoir(_Shorthand):
    """`Reservoir(500)`: takes the arguments of `ReservoirCell` and of `Recurrent`."""

    cell_class = ReservoirCell


@keras.saving.register_keras_serializable("keras_seq")
class LSTM(_Shorthand):
    """`LSTM(64)`: takes the arguments of `LSTMCell` and of `Recurrent`."""

    cell_class = LSTMCell


@keras.saving.register_keras_serializable("keras_seq")
class GRU(_Shorthand):
    """`GRU(64)`: takes the arguments of `GRUCell` and of `Recurrent`."""

    cell_class = GRUCell
