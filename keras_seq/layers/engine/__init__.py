"""Runs a `Recurrence` over time: natively, through cuDNN, under XLA or as a plain loop."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import keras

from keras_seq._types import Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.engine.recurrence import Operands, Recurrence


class Mode(NamedTuple):
    """How layers are run, whatever model they are in."""

    plain: bool = False
    gpu: bool | None = None  # trace as for a GPU; by default, if there is one
    xla: bool = False  # use the XLA loops, even where native code or cuDNN would serve
    recompute: bool = False  # as if every layer had `recompute=True`
    bfloat16: bool = False  # a float32 cell multiplies in bfloat16
    # The trace is never exported or compiled by XLA, so it needs no second version in stock ops.
    internal: bool = False


mode: ContextVar[Mode] = ContextVar("mode", default=Mode())  # noqa: B039, it is immutable


@contextmanager
def switched(**changes: bool) -> Iterator[None]:
    """Change the `Mode` of the layers that are called or traced inside."""
    token = mode.set(mode.get()._replace(**changes))
    try:
        yield
    finally:
        mode.reset(token)


def plain_loop() -> AbstractContextManager[None]:
    """Run layers that are called or traced inside as ordinary loops of stock ops.

    Slower, but any converter can read it.
    """
    return switched(plain=True)


def suits_cudnn(cell: Cell) -> bool:
    """Whether a layer of this cell will call cuDNN, as far as the cell alone can tell."""
    if keras.backend.backend() != "tensorflow":
        return False
    from keras_seq.layers.engine.cudnn_pass import rnn_mode
    from keras_seq.layers.placement import on_gpu

    direct = getattr(cell, "feedback", None) == "direct"
    return on_gpu() and bool(rnn_mode(cell)) and not (direct or cell.recurrent_dropout)


def run(recurrence: Recurrence, operands: Operands) -> tuple[Tensor, list[Tensor]]:
    """Return the outputs [batch, time, width] or None, and the last carry."""
    if mode.get().plain or keras.backend.backend() != "tensorflow":
        from keras_seq.layers.engine import plain

        return plain.run(recurrence, operands)
    from keras_seq.layers.engine import dispatch
    from keras_seq.layers.placement import on_gpu

    return dispatch.run(recurrence, operands, mode.get()._replace(gpu=on_gpu()))
