"""A layer's forward and backward pass as native code."""

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.native.kernel import Settings
from keras_seq.layers.engine.native.scan import Inputs, Scan
from keras_seq.layers.engine.recurrence import BLOCK, Operands, Recurrence


class NativePass:
    """The step is traced without its mask, since the loops skip the masked steps."""

    def __init__(self, recurrence: Recurrence, specs: Operands, learned: tuple[int, ...]) -> None:
        self._recurrence, form = recurrence, recurrence.form
        self._names = sorted(specs.series.keys() - {"mask"})
        settings = Settings(
            threads=tf.config.threading.get_intra_op_parallelism_threads(),
            repeats_output=form.holds and not form.zero_masked,
            block=BLOCK if form.recomputes else None,
            tokens=specs.weights[-1].shape[0] if form.tokens else None,
        )
        bfloat16 = form.bfloat16 or recurrence.cell.compute_dtype == "bfloat16"
        self._scan = Scan(self._step, self._inputs(specs), settings, learned, bfloat16)

    def _inputs(self, operands: Operands) -> Inputs:
        series = [operands.series[name] for name in self._names]
        return Inputs(operands.weights, operands.dropout, series, operands.carry)

    def _step(self, given: Inputs) -> tuple[Tensor | None, list[Tensor]]:
        recurrence, (weights, dropout, series, carry) = self._recurrence, given

        def product(values: Tensor, weight: int) -> Tensor:
            return tf.matmul(tf.cast(values, tf.float32), weights[weight])

        now = recurrence.project(
            weights, dropout, dict(zip(self._names, series, strict=True)), product
        )
        with recurrence.bound(weights, dropout, product):
            output, after = recurrence.step(now, carry, "float32")
        return output if recurrence.form.emits else None, after

    def forward(self, operands: Operands, keep: bool) -> tuple[list[Tensor], Tensor]:
        results, tape = self._scan.forward(
            self._inputs(operands), operands.series.get("mask"), keep
        )
        if self._recurrence.form.emits:
            results[0] = tf.cast(results[0], self._recurrence.cell.compute_dtype)
        return self._zero_if_last_is_masked(results, operands), tape

    def backward(self, operands: Operands, kept: Tensor, d_results: list[Tensor]) -> Nest:
        d_results = self._zero_if_last_is_masked(d_results, operands)
        d_weights, found, d_carry = self._scan.backward(
            self._inputs(operands), operands.series.get("mask"), kept, d_results
        )
        d_series = {self._names[index]: gradient for index, gradient in found.items()}
        d_series = {name: tf.cast(x, operands.series[name].dtype) for name, x in d_series.items()}
        return [d_weights, d_series, d_carry]

    def _zero_if_last_is_masked(self, results: list[Tensor], operands: Operands) -> list[Tensor]:
        """Of the held output, or of its gradient."""
        form, mask = self._recurrence.form, operands.series.get("mask")
        if mask is None or not (form.holds and form.zero_masked):
            return results
        live = tf.reduce_all(mask[:, -1:], axis=1, keepdims=True)
        return [*results[:-1], tf.where(live, results[-1], 0.0)]
