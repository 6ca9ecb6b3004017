"""The time loop that the backend differentiates by itself."""

import keras
from keras import ops

from keras_seq._types import Tensor
from keras_seq.layers.engine.recurrence import Operands, Recurrence, time_major


def run(recurrence: Recurrence, operands: Operands) -> tuple[Tensor, list[Tensor]]:
    weights, dropout, series, carry = operands
    steps = recurrence.project(weights, dropout, time_major(series))

    def step(carry: list[Tensor], now: dict[str, Tensor]) -> tuple[list[Tensor], Tensor]:
        with recurrence.bound(weights, dropout):
            output, carry = recurrence.step(now, carry)
        return carry, output

    if keras.backend.backend() == "tensorflow":
        # Keras's `scan` on TensorFlow can stack only values that are shaped like the carry.
        from keras_seq.layers.engine.looping import scan

        length = ops.shape(steps["inputs"])[0]
        like = ops.zeros_like(carry[0][:, :1], recurrence.cell.compute_dtype)
        like = ops.repeat(like, recurrence.cell.output_size, axis=1)
        carry, outputs = scan(step, carry, steps, like, length)
    else:
        carry, outputs = ops.scan(step, carry, steps)
    return ops.swapaxes(outputs, 0, 1) if recurrence.form.emits else None, carry
