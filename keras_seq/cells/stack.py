"""Several cells, one above the other, that act as one."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import keras
from keras import ops

from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.cells.binding import DropoutSite
from keras_seq.errors import InputError


@keras.saving.register_keras_serializable("keras_seq")
class StackedCell(Cell):
    """`StackedCell([ElmanCell(64), GRUCell(32)], feedback=True)`: each cell feeds the next.

    With `feedback`, cell i also receives the previous outputs of all cells above it:

        projected_i += [y_{i+1}, ..., y_top]_{t-1} F_i

    The output is the top cell's. The states are the cells' states from the bottom up and then,
    with feedback, the last outputs of all cells but the lowest, side by side. Without feedback,
    one layer for each cell computes the same and is faster.

    Args:
        cells: The cells from the bottom up. Each has its own dropout.
        feedback: Whether upper cells feed lower ones.
        **kwargs: The arguments of `keras.layers.Layer`.
    """

    def __init__(self, cells: Sequence[Cell], *, feedback: bool = False, **kwargs: Any) -> None:
        if not cells or not all(isinstance(cell, Cell) for cell in cells):
            raise InputError("A stack needs a list of one or more keras_seq cells.")
        for name in kwargs:
            if name.endswith(("dropout", "_initializer", "_regularizer", "_constraint")):
                raise InputError(f"A stack has no {name} of its own. Set it on the cells.")
        kwargs.setdefault("dtype", cells[0].dtype_policy)
        super().__init__(cells[-1].output_size, **kwargs)
        self.cells = list(cells)
        self.feedback = feedback and len(cells) > 1

    @property
    def state_size(self) -> list[int]:
        sizes = [size for cell in self.cells for size in cell.state_size]
        return [*sizes, self._width_above(0)] if self.feedback else sizes

    def _width_above(self, level: int) -> int:
        return sum(cell.output_size for cell in self.cells[level + 1 :])

    def get_initial_state(self, batch_size: Tensor = None) -> States:
        states = [state for cell in self.cells for state in cell.get_initial_state(batch_size)]
        return states + super().get_initial_state(batch_size)[len(states) :]

    def build(self, input_shape: Shape) -> None:
        width = input_shape[-1]
        kernels = []
        for level, cell in enumerate(self.cells):
            if not cell.built:
                cell.build((None, width))
            if self.feedback and self._width_above(level):
                shape = (self._width_above(level), cell.kernel.shape[-1])
                # Small, so that the stack starts out as stable as its cells are.
                small = keras.initializers.VarianceScaling(0.1)
                kernels.append(
                    self.add_weight(name=f"feedback_{level}", shape=shape, initializer=small)
                )
            width = cell.output_size
        self.feedback_kernels = kernels

    def project(self, inputs: Tensor) -> Tensor:
        return self.cells[0].project(inputs)

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        remaining = iter(states)
        outputs: list[Tensor] = []
        next_states: States = []
        for level, cell in enumerate(self.cells):
            if level:
                projected = cell.project(cell.drop_inputs(outputs[-1]))
            if level < len(self.feedback_kernels):
                from_above = states[-1][:, -self._width_above(level) :]
                projected += self.dot(from_above, self.feedback_kernels[level])
            output, cell_states = cell.step(
                projected, list(islice(remaining, len(cell.state_size)))
            )
            outputs.append(output)
            next_states += cell_states
        if self.feedback:
            next_states.append(ops.concatenate(outputs[1:], axis=-1))
        return outputs[-1], next_states

    def read_weights(self) -> dict[int, Tensor]:
        values = {id(kernel): ops.convert_to_tensor(kernel) for kernel in self.feedback_kernels}
        for cell in self.cells:
            values |= cell.read_weights()
        return values

    def dropout_sites(self) -> list[DropoutSite]:
        return [site for cell in self.cells for site in cell.dropout_sites()]

    def draw_dropout_masks(self, batch_size: Tensor) -> list[Tensor]:
        return [mask for cell in self.cells for mask in cell.draw_dropout_masks(batch_size)]

    @property
    def input_dropout(self) -> float:
        return self.cells[0].input_dropout

    def drop_inputs(self, inputs: Tensor) -> Tensor:
        return self.cells[0].drop_inputs(inputs)
