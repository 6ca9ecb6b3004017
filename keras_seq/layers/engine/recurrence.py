"""A cell as pure functions of tensors, which is all that the time loops need to know of it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from keras import ops

from keras_seq._types import Nest, Tensor
from keras_seq.cells import binding
from keras_seq.cells.base import Cell
from keras_seq.errors import InputError

BLOCK = 32  # timesteps that `recompute` runs again at a time
MAX_CUDNN_TOKENS = 512  # the largest vocabulary for cuDNN, which reads tokens as one-hot vectors


class Operands(NamedTuple):
    """The tensors that go into one pass over a batch."""

    weights: list[Tensor]  # the cell's, followed by the projected embeddings for token inputs
    dropout: list[Tensor]  # masks of [batch, width]
    series: dict[str, Tensor]  # [batch, time, ...]: "inputs", and optionally "mask" and "teacher"
    carry: list[Tensor]  # the cell's states, followed by the last output if that is carried

    def get_sources(self, trainable: Sequence[int]) -> list[Nest]:
        """What a pass differentiates: the trainable weights, the float series and the carry."""
        weights = [self.weights[index] for index in trainable]
        return [weights, filter_floating(self.series), self.carry]

    def with_sources(self, trainable: Sequence[int], sources: Sequence[Nest]) -> "Operands":
        """A copy in which `sources` replace the result of `get_sources`."""
        new_weights, series, carry = sources
        by_index = dict(zip(trainable, new_weights, strict=True))
        weights = [by_index.get(index, weight) for index, weight in enumerate(self.weights)]
        return Operands(weights, self.dropout, self.series | series, carry)


class PassConfig(NamedTuple):
    """What the graph of a pass depends on, besides the cell."""

    token_inputs: bool  # the inputs are indices into an embedding table
    return_sequences: bool
    carries_output: bool  # the last output is part of the carry
    zero_output_for_mask: bool
    recompute: bool  # save little, and run each block forward again in the backward pass
    bfloat16: bool  # the fast passes multiply in bfloat16, whatever the cell's dtype
    use_cudnn: bool = True  # where it can


def to_time_major(series: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: ops.swapaxes(values, 0, 1) for name, values in series.items()}


def filter_floating(series: dict[str, Tensor]) -> dict[str, Tensor]:
    """Keep the series that can have a gradient."""
    return {name: values for name, values in series.items() if values.dtype.is_floating}


class Recurrence:
    def __init__(self, cell: Cell, config: PassConfig) -> None:
        self.cell = cell
        self.config = config
        self.variables = cell.weights
        self.passes: dict[Any, Any] = {}  # cached by `dispatch`

    def bind(
        self, weights: list[Tensor], dropout: list[Tensor], matmul: binding.Matmul | None = None
    ) -> AbstractContextManager[None]:
        cell_weights = weights[: len(self.variables)]
        return binding.bind(
            self.variables, cell_weights, self.cell.dropout_sites(), dropout, matmul
        )

    def project(
        self,
        weights: list[Tensor],
        dropout: list[Tensor],
        steps: dict[str, Tensor],
        matmul: binding.Matmul | None = None,
    ) -> dict[str, Tensor]:
        """Project the inputs of one step, [batch, ...], or of many, [time, batch, ...]."""
        steps = dict(steps)
        if "mask" in steps:
            # Padding may hold anything, NaN too, and a gradient of zero times NaN is NaN.
            for name in sorted(steps.keys() - {"mask"}):
                scalar = ops.ndim(steps[name]) == ops.ndim(steps["mask"])
                mask = steps["mask"] if scalar else steps["mask"][..., None]
                steps[name] = ops.where(mask, steps[name], ops.zeros_like(steps[name]))
        inputs = steps["inputs"]
        if self.config.token_inputs:
            return steps | {"inputs": ops.take(weights[-1], inputs, axis=0)}
        with self.bind(weights, dropout, matmul):
            inputs = self.cell.drop_inputs(ops.cast(inputs, self.cell.variable_dtype))
            projected = self.cell.project(ops.reshape(inputs, (-1, inputs.shape[-1])))
        shape = (*ops.shape(inputs)[:-1], projected.shape[-1])
        return steps | {"inputs": ops.reshape(projected, shape)}

    def step(
        self, step_inputs: dict[str, Tensor], carry: list[Tensor], dtype: str | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """Run one step, inside `bind`. The output is in `dtype`, by default the compute dtype."""
        sizes = self.cell.state_size
        teacher = {"teacher": step_inputs["teacher"]} if "teacher" in step_inputs else {}
        output, states = self._run_cell(step_inputs["inputs"], list(carry[: len(sizes)]), teacher)
        next_carry = [*states, output] if self.config.carries_output else list(states)
        if "mask" in step_inputs:
            mask = step_inputs["mask"][:, None]
            next_carry = [
                ops.where(mask, new, old) for new, old in zip(next_carry, carry, strict=True)
            ]
            if self.config.zero_output_for_mask:
                output = ops.where(mask, output, ops.zeros_like(output))
                next_carry[len(sizes) :] = [output] * self.config.carries_output
            else:
                output = next_carry[-1]
        return ops.cast(output, dtype or self.cell.compute_dtype), next_carry

    def _run_cell(
        self, projected: Tensor, states: list[Tensor], teacher: dict[str, Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        name = type(self.cell).__name__
        try:
            result = self.cell.step(projected, states, **teacher)
        except ValueError as error:
            if not str(error).startswith("Dimension"):  # TensorFlow's word for a misfit
                raise
            raise InputError(
                f"The shapes in {name}.step do not fit. It got projected of width "
                f"{projected.shape[-1]} and states of widths {self.cell.state_size}. Set gates, "
                f"now {self.cell.gates}, to the number of blocks of units columns that the step "
                f"needs in projected and recur. The cause: {error}"
            ) from error
        if not isinstance(result, list | tuple) or len(result) != 2:
            raise InputError(f"{name}.step must return (output, [states]), such as h, [h].")
        self._check_widths(*result)
        return result[0], result[1]

    def _check_widths(self, output: Tensor, states: list[Tensor]) -> None:
        declared = self.cell.output_size, list(self.cell.state_size)
        is_list = isinstance(states, list | tuple)
        actual = output.shape[-1], [state.shape[-1] for state in states] if is_list else "no list"
        if actual != declared:
            raise InputError(
                f"{type(self.cell).__name__}.step returned an output and states of widths "
                f"{actual}, but the cell declares {declared}. Return (output, [states]), and "
                "set state_count, or override state_size and output_size, to match."
            )
