"""The plain time loop, in standard ops that the backend differentiates by itself."""

import keras
from keras import ops

from keras_seq._types import Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence, to_time_major


def run(recurrence: Recurrence, operands: Operands) -> tuple[Tensor, list[Tensor]]:
    weights, dropout, series, carry = operands
    steps = recurrence.project(weights, dropout, to_time_major(series))

    def step(carry: list[Tensor], step_inputs: dict[str, Tensor]) -> tuple[list[Tensor], Tensor]:
        with recurrence.bind(weights, dropout):
            output, carry = recurrence.step(step_inputs, carry)
        return carry, output

    if keras.backend.backend() == "tensorflow":
        # Keras's `scan` on TensorFlow can stack only values that are shaped like the carry.
        from keras_seq.layers.engine.tf_utils import scan

        length = ops.shape(steps["inputs"])[0]
        output_spec = ops.zeros_like(carry[0][:, :1], recurrence.cell.compute_dtype)
        output_spec = ops.repeat(output_spec, recurrence.cell.output_size, axis=1)
        carry, outputs = scan(step, carry, steps, output_spec, length)
    else:
        carry, outputs = ops.scan(step, carry, steps)
    return ops.swapaxes(outputs, 0, 1) if recurrence.config.return_sequences else None, carry
