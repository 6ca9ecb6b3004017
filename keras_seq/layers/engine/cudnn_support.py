"""Decides whether cuDNN can run a call: it must support the cell, and pass a self-test."""

import functools
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from keras_seq._types import Nest
from keras_seq.cells.elman import ElmanCell, SimpleRNNCell
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.cudnn_pass import MODES, CudnnPass, rnn_mode
from keras_seq.layers.engine.recurrence import Operands, PassConfig, Recurrence

_TOLERANCE = 1e-2  # of the largest value. TF32 rounds each operand by up to 5e-4
_MASK = np.array([[1, 1, 1, 1, 1], [0, 1, 0, 1, 0], [0, 0, 0, 0, 0], [1, 1, 1, 0, 0]], bool)


def unsupported_reason(recurrence: Recurrence, specs: Operands) -> str | None:
    """Why cuDNN cannot run this call, or None if it can."""
    cell, config = recurrence.cell, recurrence.config
    if not config.use_cudnn:
        return "the layer has use_cudnn=False"
    # The exact class, because a subclass may change the step.
    if type(cell) not in (SimpleRNNCell, *(cell_class for cell_class, _ in MODES.values())):
        return f"cuDNN has no {type(cell).__name__}"
    if isinstance(cell, ElmanCell) and cell.feedback == "direct":
        return "cuDNN has no direct feedback"
    if (mode := rnn_mode(cell)) is None:
        return f"cuDNN has no {type(cell).__name__} with this activation or these gates"
    if specs.dropout and cell.recurrent_dropout:
        return "cuDNN has no recurrent dropout"
    if config.recompute:
        return "cuDNN cannot recompute"
    if cell.variable_dtype not in ("float32", "float64"):
        return f"the weights are {cell.variable_dtype}"
    return _self_test_failure(mode, cell.variable_dtype)


@functools.cache
def _self_test_failure(mode: str, dtype: str) -> str | None:
    """Test cuDNN once per mode and dtype. If it fails, warn and return the reason."""
    # A new thread is outside the caller's trace, tape, strategy and Keras scopes.
    with ThreadPoolExecutor(1) as thread:
        try:
            if thread.submit(_matches_plain_loop, mode, dtype).result():
                return None
            failure = f"cuDNN's {mode} differs from the plain loop"
        except tf.errors.OpError as error:
            cause = error.message.strip().partition("\n")[0]
            failure = f"cuDNN's {mode} fails ({cause:.200})"
    warnings.warn(f"{failure}, so these layers run as XLA loops, which is slower.", stacklevel=2)
    return failure


def _matches_plain_loop(mode: str, dtype: str) -> bool:
    """Whether cuDNN gives the plain loop's outputs and gradients for a small cell."""
    cell_class, activation = MODES[mode]
    # A random initializer would use up seeds, and so change the layers that are made later.
    initializers = {"kernel_initializer": "zeros", "recurrent_initializer": "zeros"}
    cell = cell_class(8, activation, dtype=dtype, name="cudnn_check", **initializers)
    cell.build((None, 3))
    config = PassConfig(
        token_inputs=False,
        return_sequences=True,
        carries_output=False,
        zero_output_for_mask=True,
        recompute=False,
        bfloat16=False,
    )
    recurrence = Recurrence(cell, config)
    random = np.random.default_rng(0)

    def draw(shapes: list[tuple[int, ...]]) -> Nest:
        return [tf.constant(random.normal(0, 0.5, shape), dtype) for shape in shapes]

    weights = draw([weight.shape for weight in cell.weights])
    inputs, *carry = draw([(*_MASK.shape, 3), *((len(_MASK), x) for x in cell.state_size)])
    operands = Operands(weights, [], {"inputs": inputs, "mask": tf.constant(_MASK)}, carry)
    with tf.GradientTape() as tape:
        tape.watch(sources := [weights, inputs, carry])
        results = tf.nest.flatten(plain.run(recurrence, operands))
    d_results = draw([result.shape for result in results])
    expected = results, results, tape.gradient(results, sources, d_results)

    cudnn = CudnnPass(recurrence, operands, tuple(range(len(weights))))
    trained, saved = cudnn.forward(operands, save=True)
    inferred = cudnn.forward(operands, save=False)[0]
    actual = trained, inferred, cudnn.backward(operands, saved, d_results)
    return all(
        np.abs(ours - theirs).max() <= _TOLERANCE * np.abs(theirs).max()
        for ours, theirs in zip(tf.nest.flatten(actual), tf.nest.flatten(expected), strict=True)
    )
