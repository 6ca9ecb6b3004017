"""The network of `irregular`, which takes a series through the ODE solver's timesteps."""

from typing import Any, NamedTuple

import keras

from keras_seq._types import Shape, Tensor
from keras_seq.cells.gru_ode import GRUODECell
from keras_seq.layers.recurrent import Recurrent
from keras_seq.tasks.base.model import TaskModel


class Design(NamedTuple):
    """The model's config."""

    schema: dict[str, Any]  # the fields of `observations.Schema`
    scaling: dict[str, Any]  # those of `scaling.Scaling`
    cell: dict[str, Any]  # the arguments of `GRUODECell`
    solver_step: float  # the first timestep after an observation, in median gaps


@keras.saving.register_keras_serializable("keras_seq")
class IrregularModel(TaskModel):
    """Scaled rows [batch, rows, 1 + inputs] to the cell's output at each of them.

    A row has the time since the one before it, in median gaps, and then its values or NaN.
    """

    design: Design

    def __init__(self, design: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(Design(**design), "irregular", **kwargs)
        cell = GRUODECell(**self.design.cell)
        self.recurrent = Recurrent(cell, return_sequences=True, name="gru_ode")

    def build(self, input_shape: Shape) -> None:
        self.recurrent.build(input_shape)

    def call(self, rows: Tensor, states: list[Tensor] | None = None) -> Tensor:
        from keras_seq.tasks.irregular.grid import solve  # JAX's Keras loads this file too

        return solve(
            lambda steps: self.recurrent(steps, initial_state=states), rows, self.design.solver_step
        )

    def split(self, outputs: Tensor) -> list[Tensor]:
        """The mean and the log-variance before the jump, and the two states after it."""
        units, targets = self.recurrent.cell.state_size
        return keras.ops.split(outputs, [targets, 2 * targets, 2 * targets + units], axis=-1)
