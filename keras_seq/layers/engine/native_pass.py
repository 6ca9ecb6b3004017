"""A layer's forward and backward pass as native code."""

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine.native.kernel import Settings
from keras_seq.layers.engine.native.scan import Inputs, Scan
from keras_seq.layers.engine.recurrence import BLOCK, Operands, Recurrence


class NativePass:
    """The step is traced without its mask, because the native loops skip masked timesteps."""

    def __init__(self, recurrence: Recurrence, specs: Operands, trainable: tuple[int, ...]) -> None:
        self._recurrence, config = recurrence, recurrence.config
        self._names = sorted(specs.series.keys() - {"mask"})
        settings = Settings(
            threads=tf.config.threading.get_intra_op_parallelism_threads(),
            repeats_output=config.carries_output and not config.zero_output_for_mask,
            block=BLOCK if config.recompute else None,
            tokens=specs.weights[-1].shape[0] if config.token_inputs else None,
        )
        bfloat16 = config.bfloat16 or recurrence.cell.compute_dtype == "bfloat16"
        self._scan = Scan(self._step, self._scan_inputs(specs), settings, trainable, bfloat16)

    def _scan_inputs(self, operands: Operands) -> Inputs:
        series = [operands.series[name] for name in self._names]
        return Inputs(operands.weights, operands.dropout, series, operands.carry)

    def _step(self, inputs: Inputs) -> tuple[Tensor | None, list[Tensor]]:
        recurrence, (weights, dropout, series, carry) = self._recurrence, inputs

        def matmul(values: Tensor, weight: int) -> Tensor:
            return tf.matmul(tf.cast(values, tf.float32), weights[weight])

        by_name = dict(zip(self._names, series, strict=True))
        step_inputs = recurrence.project(weights, dropout, by_name, matmul)
        with recurrence.bind(weights, dropout, matmul):
            output, next_carry = recurrence.step(step_inputs, carry, "float32")
        return output if recurrence.config.return_sequences else None, next_carry

    def forward(self, operands: Operands, save: bool) -> tuple[list[Tensor], Tensor]:
        results, tape = self._scan.forward(
            self._scan_inputs(operands), operands.series.get("mask"), save
        )
        if self._recurrence.config.return_sequences:
            results[0] = tf.cast(results[0], self._recurrence.cell.compute_dtype)
        return self._zero_if_last_is_masked(results, operands), tape

    def backward(self, operands: Operands, saved: Tensor, d_results: list[Tensor]) -> Nest:
        d_results = self._zero_if_last_is_masked(d_results, operands)
        d_weights, by_index, d_carry = self._scan.backward(
            self._scan_inputs(operands), operands.series.get("mask"), saved, d_results
        )
        d_series = {self._names[index]: gradient for index, gradient in by_index.items()}
        d_series = {name: tf.cast(x, operands.series[name].dtype) for name, x in d_series.items()}
        return [d_weights, d_series, d_carry]

    def _zero_if_last_is_masked(self, results: list[Tensor], operands: Operands) -> list[Tensor]:
        """Zero the carried output (or its gradient) in rows whose last timestep is masked."""
        config, mask = self._recurrence.config, operands.series.get("mask")
        if mask is None or not (config.carries_output and config.zero_output_for_mask):
            return results
        last_is_unmasked = tf.reduce_all(mask[:, -1:], axis=1, keepdims=True)
        return [*results[:-1], tf.where(last_is_unmasked, results[-1], 0.0)]
