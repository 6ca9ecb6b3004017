"""Decides whether cuDNN runs a call: it must be able to express it, and pass a check of itself."""

import functools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest
from keras_seq.cells.elman import ElmanCell
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.cudnn_pass import MODES, CudnnPass, rnn_mode
from keras_seq.layers.engine.recurrence import Form, Operands, Recurrence

_TOLERANCE = 1e-2  # of the largest value. TF32 rounds each operand by up to 5e-4
_MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 0, 0]], bool)


def obstacle(recurrence: Recurrence, specs: Operands) -> str | None:
    """Why cuDNN cannot run this call, or None if it can."""
    cell, form = recurrence.cell, recurrence.form
    if type(cell) not in (kind for kind, _ in MODES.values()):  # a subclass may change the step
        return f"cuDNN has no {type(cell).__name__}"
    if (mode := rnn_mode(cell)) is None:
        return f"cuDNN has no {type(cell).__name__} with this activation"
    if isinstance(cell, ElmanCell) and cell.feedback == "direct":
        return "cuDNN has no direct feedback"
    if specs.dropout and cell.recurrent_dropout:
        return "cuDNN has no recurrent dropout"
    if form.recomputes:
        return "cuDNN cannot recompute"
    if cell.variable_dtype not in ("float32", "float64"):
        return f"the weights are {cell.variable_dtype}"
    return _fault(mode, cell.variable_dtype)


@functools.cache
def _fault(mode: str, dtype: str) -> str | None:
    # A new thread is outside the caller's trace, tape, strategy and Keras scopes.
    with ThreadPoolExecutor(1) as thread:
        try:
            if thread.submit(_agrees, mode, dtype).result():
                return None
            fault = f"cuDNN's {mode} differs from the plain loop"
        except tf.errors.OpError as error:
            cause = error.message.strip().partition("\n")[0]
            fault = f"cuDNN's {mode} fails ({cause:.200})"
    warnings.warn(f"{fault}, so these layers run as XLA loops, which is slower.", stacklevel=2)
    return fault


def _agrees(mode: str, dtype: str) -> bool:
    """Whether a small cell's outputs and gradients are the plain loop's."""
    kind, activation = MODES[mode]
    # A random initialiser would use up seeds, and so change the layers that are made later.
    blank = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
    cell = kind(8, activation, dtype=dtype, name="cudnn_check", **blank)
    cell.build((None, 3))
    off = dict.fromkeys(Form._fields, False)
    recurrence = Recurrence(cell, Form(**(off | {"emits": True, "zero_masked": True})))
    random = np.random.default_rng(0)

    def drawn(shapes: list[tuple[int, ...]]) -> Nest:
        return [tf.constant(random.normal(0, 0.5, shape), dtype) for shape in shapes]

    weights = drawn([weight.shape for weight in cell.weights])
    inputs, *carry = drawn([(*_MASK.shape, 3), *((len(_MASK), x) for x in cell.state_size)])
    operands = Operands(weights, [], {"inputs": inputs, "mask": tf.constant(_MASK)}, carry)
    with tf.GradientTape() as tape:
        tape.watch(sources := [weights, inputs, carry])
        results = tf.nest.flatten(plain.run(recurrence, operands))
    d_results = drawn([result.shape for result in results])
    expected = results, results, tape.gradient(results, sources, d_results)

    cudnn = CudnnPass(recurrence, operands, tuple(range(len(weights))))
    trained, kept = cudnn.forward(operands, keep=True)
    inferred = cudnn.forward(operands, keep=False)[0]
    found = trained, inferred, cudnn.backward(operands, kept, d_results)
    return all(
        np.abs(ours - theirs).max() <= _TOLERANCE * np.abs(theirs).max()
        for ours, theirs in zip(tf.nest.flatten(found), tf.nest.flatten(expected), strict=True)
    )
