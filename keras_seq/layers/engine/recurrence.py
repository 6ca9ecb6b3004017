"""A cell with its masks, as pure functions of tensors, which is all that the loops need to know."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from keras import ops

from keras_seq._types import Tensor
from keras_seq.cells import binding
from keras_seq.cells.base import Cell
from keras_seq.errors import InputError

BLOCK = 32  # steps that `recompute` runs again at a time
MAX_CUDNN_TOKENS = 512  # rows of a table. cuDNN reads tokens as one-hot vectors


class Operands(NamedTuple):
    """Everything that goes into one pass over a batch."""

    weights: list[Tensor]  # the cell's, and then the projected table if the inputs are tokens
    dropout: list[Tensor]  # [batch, width] each
    series: dict[str, Tensor]  # [batch, time, ...]: "inputs", and perhaps "mask" and "teacher"
    carry: list[Tensor]  # the cell's states, and then zeros for the last output if that is held


class Form(NamedTuple):
    """What the graph of a pass depends on, besides the cell."""

    tokens: bool  # the inputs are rows of a table
    emits: bool  # every step's output is wanted
    holds: bool  # the last output is carried
    zero_masked: bool  # a masked step outputs zeros
    recomputes: bool  # the backward pass runs each block forward again, and so keeps less
    bfloat16: bool  # the fast passes multiply in bfloat16, whatever the cell's dtype


def time_major(series: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: ops.swapaxes(values, 0, 1) for name, values in series.items()}


def floating(series: dict[str, Tensor]) -> dict[str, Tensor]:
    """The series that can have a gradient."""
    return {name: values for name, values in series.items() if values.dtype.is_floating}


class Recurrence:
    def __init__(self, cell: Cell, form: Form) -> None:
        self.cell = cell
        self.form = form
        self.variables = cell.weights
        self.compiled: dict[Any, Any] = {}  # its passes

    def bound(
        self, weights: list[Tensor], dropout: list[Tensor], product: binding.Product | None = None
    ) -> AbstractContextManager[None]:
        own = weights[: len(self.variables)]
        return binding.bound(self.variables, own, self.cell._dropout_sites(), dropout, product)

    def project(
        self,
        weights: list[Tensor],
        dropout: list[Tensor],
        steps: dict[str, Tensor],
        product: binding.Product | None = None,
    ) -> dict[str, Tensor]:
        """Project the inputs of one step, [batch, ...], or of many, [time, batch, ...]."""
        steps = dict(steps)
        if "mask" in steps:
            # Padding may hold anything, NaN too, and a gradient of zero times NaN is NaN.
            for name in sorted(steps.keys() - {"mask"}):
                scalar = ops.ndim(steps[name]) == ops.ndim(steps["mask"])
                kept = steps["mask"] if scalar else steps["mask"][..., None]
                steps[name] = ops.where(kept, steps[name], ops.zeros_like(steps[name]))
        inputs = steps["inputs"]
        if self.form.tokens:
            return steps | {"inputs": ops.take(weights[-1], inputs, axis=0)}
        with self.bound(weights, dropout, product):
            inputs = self.cell._drop_inputs(ops.cast(inputs, self.cell.variable_dtype))
            projected = self.cell.project(ops.reshape(inputs, (-1, inputs.shape[-1])))
        shape = (*ops.shape(inputs)[:-1], projected.shape[-1])
        return steps | {"inputs": ops.reshape(projected, shape)}

    def step(
        self, now: dict[str, Tensor], carry: list[Tensor], dtype: str | None = None
    ) -> tuple[Tensor, list[Tensor]]:
        """One step, to be called inside `bound`. The output is in `dtype` or the compute dtype."""
        sizes = self.cell.state_size
        forced = {"teacher": now["teacher"]} if "teacher" in now else {}
        output, states = self.cell.step(now["inputs"], list(carry[: len(sizes)]), **forced)
        self._check(output, states)
        after = [*states, output] if self.form.holds else list(states)
        if "mask" in now:
            kept = now["mask"][:, None]
            after = [ops.where(kept, new, old) for new, old in zip(after, carry, strict=True)]
            if self.form.zero_masked:
                output = ops.where(kept, output, ops.zeros_like(output))
                after[len(sizes) :] = [output] * self.form.holds
            else:
                output = after[-1]
        return ops.cast(output, dtype or self.cell.compute_dtype), after

    def _check(self, output: Tensor, states: list[Tensor]) -> None:
        declared = self.cell.output_size, list(self.cell.state_size)
        listed = isinstance(states, list | tuple)
        found = output.shape[-1], [state.shape[-1] for state in states] if listed else "no list"
        if found != declared:
            raise InputError(
                f"{type(self.cell).__name__}.step returned an output and states of widths {found}, "
                f"but the cell declares {declared}. Return (output, [states]), and set "
                "state_count, or override state_size and output_size, to match."
            )
