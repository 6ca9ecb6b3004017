"""Runs a `Recurrence` over time: natively, through cuDNN, under XLA or as a plain loop."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import keras

from keras_seq._compat import get_export_format
from keras_seq._types import Tensor
from keras_seq.cells.base import Cell
from keras_seq.layers.engine.recurrence import Operands, Recurrence


class Mode(NamedTuple):
    """Settings for how all recurrent layers run, whatever model they are in."""

    plain: bool = False  # use the plain loop
    onnx: bool = False  # with `plain`: use cuDNN's op where it fits, which becomes an ONNX node
    litert: bool = False  # the trace is for LiteRT, in which nested plain loops are faster
    gpu: bool | None = None  # whether to trace for a GPU. None: if there is one
    xla: bool = False  # use the XLA loops, even where native code or cuDNN could run
    recompute: bool = False  # as if every layer had `recompute=True`
    bfloat16: bool = False  # a float32 cell multiplies in bfloat16
    # The trace will not be exported or compiled by XLA, so it needs no fallback in standard ops.
    internal: bool = False


mode: ContextVar[Mode] = ContextVar("mode", default=Mode())  # noqa: B039, it is immutable


@contextmanager
def override_mode(**changes: bool) -> Iterator[None]:
    """Change the `Mode` of the layers that are called or traced inside."""
    token = mode.set(mode.get()._replace(**changes))
    try:
        yield
    finally:
        mode.reset(token)


def plain_loop() -> AbstractContextManager[None]:
    """Run the layers that are called or traced inside as ordinary loops of standard ops.

    This is slower, but nothing is compiled. An export does not need it.
    """
    return override_mode(plain=True)


def on_gpu() -> bool:
    """Whether the code being traced will run on a GPU. For TensorFlow only."""
    import tensorflow as tf

    gpu = mode.get().gpu
    return bool(tf.config.get_visible_devices("GPU")) if gpu is None else gpu


def suits_cudnn(cell: Cell) -> bool:
    """Whether a layer of this cell will call cuDNN, judging by the cell alone."""
    if keras.backend.backend() != "tensorflow":
        return False
    from keras_seq.layers.engine.cudnn_pass import rnn_mode

    return on_gpu() and bool(rnn_mode(cell)) and not cell.recurrent_dropout


def run(recurrence: Recurrence, operands: Operands) -> tuple[Tensor, list[Tensor]]:
    """Return the outputs [batch, time, width] (None unless wanted), and the last carry."""
    if mode.get().onnx:
        from keras_seq.layers.engine import onnx_pass

        return onnx_pass.run(recurrence, operands)
    # Only speed depends on this, so a converter that goes unnoticed still gets a right graph.
    litert = mode.get().litert or get_export_format() == "LiteRT"
    if mode.get().plain or keras.backend.backend() != "tensorflow":
        from keras_seq.layers.engine import plain

        return plain.run(recurrence, operands, litert)
    from keras_seq.layers.engine import dispatch

    return dispatch.run(recurrence, operands, mode.get()._replace(gpu=on_gpu(), litert=litert))
