"""`LSTM(64, ...)` for `Recurrent(LSTMCell(64, ...), ...)`, and the same for the other cells."""

from operator import attrgetter
from typing import Any, Literal, Self

import keras

from keras_seq.cells.base import Cell, deserialize_arguments
from keras_seq.cells.elman import ElmanCell
from keras_seq.cells.gru import GRUCell
from keras_seq.cells.jordan import JordanCell
from keras_seq.cells.lstm import LSTMCell
from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.errors import check_choice
from keras_seq.layers.recurrent import FLAGS, REMOVED_ARGUMENTS, Recurrent

_LAYER_ARGUMENTS = (*FLAGS, "name", "trainable", "activity_regularizer", "autocast", "input_shape")
# Left out of a configuration at these values, so that Keras's layers can read it too.
_OWN_DEFAULTS = {"recompute": False, "use_cudnn": "auto", "forget_bias": 1, "feedback": "complete"}


def _cell_attribute(name: str) -> Any:
    return property(attrgetter(f"cell.{name}"))


def _collect_arguments(local_names: dict[str, Any]) -> dict[str, Any]:
    """A constructor's arguments, from its `locals()`."""
    # In Keras, `implementation` chooses between two ways to compute the same step.
    skipped = "self", "__class__", "kwargs", "implementation"
    named = {name: value for name, value in local_names.items() if name not in skipped}
    return named | local_names["kwargs"]


class _Shorthand(Recurrent):
    cell_class: type[Cell]
    cell_name: str | None = None  # Keras's, which is part of each weight's path

    units = _cell_attribute("units")
    activation = _cell_attribute("activation")
    use_bias = _cell_attribute("use_bias")
    kernel_initializer = _cell_attribute("kernel_initializer")
    recurrent_initializer = _cell_attribute("recurrent_initializer")
    bias_initializer = _cell_attribute("bias_initializer")
    kernel_regularizer = _cell_attribute("kernel_regularizer")
    recurrent_regularizer = _cell_attribute("recurrent_regularizer")
    bias_regularizer = _cell_attribute("bias_regularizer")
    kernel_constraint = _cell_attribute("kernel_constraint")
    recurrent_constraint = _cell_attribute("recurrent_constraint")
    bias_constraint = _cell_attribute("bias_constraint")
    dropout = _cell_attribute("dropout")
    recurrent_dropout = _cell_attribute("recurrent_dropout")

    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        names = *_LAYER_ARGUMENTS, *REMOVED_ARGUMENTS
        layer_kwargs = {name: kwargs.pop(name) for name in names if name in kwargs}
        known = sorted({*_LAYER_ARGUMENTS, *self.cell_class.argument_names()})
        for name in kwargs:
            check_choice(f"{type(self).__name__} argument", name, known)
        cell = self.cell_class(units, *args, name=self.cell_name, **kwargs)
        super().__init__(cell, **layer_kwargs)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        config = config.pop("cell")["config"] | config
        return dict(item for item in config.items() if item not in _OWN_DEFAULTS.items())

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**deserialize_arguments(config))


@keras.saving.register_keras_serializable("keras_seq")
class Elman(_Shorthand):
    """`Elman(64)`: takes the arguments of `keras.layers.SimpleRNN`, `ElmanCell` and `Recurrent`."""

    cell_class, cell_name = ElmanCell, "simple_rnn_cell"

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        seed: int | None = None,
        *,
        zero_output_for_mask: bool = False,
        use_cudnn: bool | Literal["auto"] = "auto",
        recompute: bool = False,
        feedback: Literal["complete", "direct", "lateral"] = "complete",
        **kwargs: Any,
    ) -> None:
        super().__init__(**_collect_arguments(locals()))


@keras.saving.register_keras_serializable("keras_seq")
class SimpleRNN(Elman):
    """`SimpleRNN(64)`: `Elman` under Keras's name.

    It is a class of its own because a `.weights.h5` file finds a layer by the name of its class.
    """


@keras.saving.register_keras_serializable("keras_seq")
class RNN(Recurrent):
    """`RNN(LSTMCell(64))`: `Recurrent` under Keras's name, for the same reason as `SimpleRNN`."""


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
    """`LSTM(64)`: takes the arguments of `keras.layers.LSTM`, `LSTMCell` and `Recurrent`."""

    cell_class, cell_name = LSTMCell, "lstm_cell"
    recurrent_activation = _cell_attribute("recurrent_activation")
    unit_forget_bias = _cell_attribute("unit_forget_bias")

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        unit_forget_bias: bool = True,
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        use_cudnn: bool | Literal["auto"] = "auto",
        *,
        zero_output_for_mask: bool = False,
        implementation: int = 2,
        recompute: bool = False,
        forget_bias: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**_collect_arguments(locals()))


@keras.saving.register_keras_serializable("keras_seq")
class GRU(_Shorthand):
    """`GRU(64)`: takes the arguments of `keras.layers.GRU`, `GRUCell` and `Recurrent`."""

    cell_class, cell_name = GRUCell, "gru_cell"
    recurrent_activation = _cell_attribute("recurrent_activation")
    reset_after = _cell_attribute("reset_after")

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        recurrent_activation: Any = "sigmoid",
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        recurrent_initializer: Any = "orthogonal",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        recurrent_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        recurrent_constraint: Any = None,
        bias_constraint: Any = None,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        seed: int | None = None,
        return_sequences: bool = False,
        return_state: bool = False,
        go_backwards: bool = False,
        stateful: bool = False,
        unroll: bool = False,
        reset_after: bool = True,
        use_cudnn: bool | Literal["auto"] = "auto",
        *,
        zero_output_for_mask: bool = False,
        implementation: int = 2,
        recompute: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**_collect_arguments(locals()))
