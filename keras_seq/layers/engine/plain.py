"""The plain time loop, in standard ops that the backend differentiates by itself."""

from functools import partial

import keras
from keras import ops

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence, to_time_major


def run(
    recurrence: Recurrence, operands: Operands, litert: bool = False
) -> tuple[Tensor, list[Tensor]]:
    """With `litert`, the same results come from loops that are faster in LiteRT."""
    weights, dropout, series, carry = operands
    project, steps = partial(recurrence.project, weights, dropout), to_time_major(series)
    return_sequences, cell = recurrence.config.return_sequences, recurrence.cell

    def step(carry: list[Tensor], step_inputs: dict[str, Tensor]) -> tuple[list[Tensor], Nest]:
        with recurrence.bind(weights, dropout):
            output, carry = recurrence.step(step_inputs, carry)
        return carry, output if return_sequences else ()

    if keras.backend.backend() != "tensorflow":
        # Mapped over time, because jax2onnx cannot merge two axes of unknown sizes.
        carry, outputs = ops.scan(step, carry, ops.vectorized_map(project, steps))
        return ops.swapaxes(outputs, 0, 1) if return_sequences else None, carry

    # Keras's `scan` on TensorFlow can stack only values that are shaped like the carry.
    import tensorflow as tf

    from keras_seq.layers.engine.litert_scan import litert_scan
    from keras_seq.layers.engine.tf_utils import scan, zero_masked

    if (mask := steps.pop("mask", None)) is None:
        steps = project(steps)
    else:
        steps = project({name: zero_masked(x, mask) for name, x in steps.items()}) | {"mask": mask}
    length = tf.shape(steps["inputs"])[0]
    if not return_sequences:
        return None, scan(step, carry, steps, (), length)[0]
    spec = tf.TensorSpec((carry[0].shape[0], cell.output_size), cell.compute_dtype)
    carry, outputs = (litert_scan if litert else scan)(step, carry, steps, spec, length)
    outputs = ops.swapaxes(outputs, 0, 1)
    outputs.set_shape((*series["inputs"].shape[:2], cell.output_size))
    return outputs, carry
