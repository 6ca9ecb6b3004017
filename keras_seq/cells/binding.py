"""The tensors that a cell computes with while something runs it.

A cell refers to its weights and calls `dot`. Whatever runs the cell decides which tensors stand for
those weights, which dropout masks apply, and how a product is computed. So the engine can
differentiate any cell, with no support from the cell.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import keras

from keras_seq._types import Tensor

# Takes the left operand and the position of the weight among the bound variables.
Matmul = Callable[[Tensor, int], Tensor]


@dataclass(frozen=True)
class Binding:
    positions: dict[int, int]  # by the id of a variable
    masks: dict[int, Tensor]  # by the id of a dropout site
    matmul: Matmul | None


active: ContextVar[Binding | None] = ContextVar("binding", default=None)


@dataclass(frozen=True, eq=False)
class DropoutSite:
    """A place in a cell where a dropout mask is applied, the same one at every timestep."""

    rate: float
    width: int

    def apply(self, values: Tensor) -> Tensor:
        binding = active.get()
        mask = binding.masks.get(id(self)) if binding else None
        return values if mask is None else values * keras.ops.cast(mask, values.dtype)


@contextmanager
def bind(
    variables: Sequence[keras.Variable],
    values: Sequence[Tensor],
    sites: Sequence[DropoutSite],
    masks: Sequence[Tensor],
    matmul: Matmul | None = None,
) -> Iterator[None]:
    """Let `values` stand for `variables`. `masks` is empty, or has one mask for each site."""
    token = active.set(
        Binding(
            positions={id(variable): index for index, variable in enumerate(variables)},
            masks={id(site): mask for site, mask in zip(sites, masks, strict=False)},
            matmul=matmul,
        )
    )
    try:
        with keras.StatelessScope(zip(variables, values, strict=True), initialize_variables=False):
            yield
    finally:
        active.reset(token)
