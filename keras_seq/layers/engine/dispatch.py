"""Chooses how a call runs on TensorFlow, and gives it the chosen pass's gradient."""

import warnings
from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from keras_seq._compat import custom_gradient, should_record_backprop, tracing_for_xla
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.layers.engine import Mode, cudnn
from keras_seq.layers.engine.cudnn_pass import CudnnPass
from keras_seq.layers.engine.native.conversion import UnsupportedError
from keras_seq.layers.engine.native_pass import NativePass
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating
from keras_seq.layers.engine.second_order import differentiable
from keras_seq.layers.engine.substitution import SubstitutedPass
from keras_seq.layers.engine.xla import XlaPass

each = tf.nest.map_structure


class Pass(Protocol):
    def forward(self, operands: Operands, keep: bool) -> tuple[list[Tensor], Nest]:
        """Return [outputs, *carry], and with `keep` what `backward` needs."""

    def backward(self, operands: Operands, kept: Nest, d_results: list[Tensor]) -> Nest:
        """Return the gradients of the learned weights, the floating series and the first carry."""


def run(recurrence: Recurrence, operands: Operands, mode: Mode) -> tuple[Tensor, list[Tensor]]:
    operands = each(tf.convert_to_tensor, operands)
    # Or else a tape would also record the ops inside, and try to differentiate them.
    constants = each(tf.stop_gradient, operands)
    batch, length = operands.series["inputs"].shape[:2]
    trainable = [variable.trainable for variable in recurrence.variables]
    trainable += [True] * recurrence.form.tokens
    learned = tuple(index for index, flag in enumerate(trainable) if flag)
    if _placed_on_cpu(constants.series["inputs"]):
        mode = mode._replace(gpu=False)
    chosen = _choose(recurrence, open_specs(operands), learned, mode)

    weights = [operands.weights[index] for index in learned]
    sources = tf.nest.flatten([weights, floating(operands.series), operands.carry])
    keep = should_record_backprop(sources)

    @custom_gradient
    def apply(*sources: Tensor) -> Nest:
        results, kept = chosen.forward(constants, keep)

        def backward(d_results: Sequence[Tensor]) -> list[Tensor]:
            # No tape was watching when `keep` is off: `tf.gradients`, or a tape outside a function.
            needed = kept if keep else chosen.forward(constants, True)[1]
            d_results = each(tf.stop_gradient, d_results)
            found = chosen.backward(constants, needed, list(d_results))
            return [
                tf.ensure_shape(gradient, source.shape)
                for gradient, source in zip(tf.nest.flatten(found), sources, strict=True)
            ]

        def gradients(*d_results: Tensor) -> list[Tensor]:
            # Only forward mode asks before the pass has returned. In a graph it would get zeros.
            if not returned and not tf.executing_eagerly():
                raise InputError(
                    "Forward mode does not work on a recurrent layer inside tf.function. Run the "
                    "ForwardAccumulator eagerly, or use a GradientTape."
                )
            d_results = each(tf.convert_to_tensor, d_results)
            if mode.internal:
                return backward(d_results)
            return differentiable(backward, recurrence, constants, learned, sources, d_results)

        return results, gradients

    returned = False
    results = apply(*sources)
    returned = True
    for result in results:
        result.set_shape((batch, length, None) if len(result.shape) == 3 else (batch, None))
    return (results[0], results[1:]) if recurrence.form.emits else (None, results)


def _placed_on_cpu(values: Tensor) -> bool:
    """As inside `tf.device("CPU")`."""
    return "CPU" in values.device


def open_specs(operands: Operands) -> Operands:
    """The operands' signature with batch and time left open, so that one trace serves all."""

    def opened(nest: Nest, axes: int) -> Nest:
        return each(lambda x: tf.TensorSpec([None] * axes + list(x.shape[axes:]), x.dtype), nest)

    weights, dropout, series, carry = operands
    return Operands(opened(weights, 0), opened(dropout, 1), opened(series, 2), opened(carry, 1))


def _choose(recurrence: Recurrence, specs: Operands, learned: tuple[int, ...], mode: Mode) -> Pass:
    def cached(name: str, make: Nest, *more: object) -> Nest:
        key = name, repr(specs), learned
        if key not in recurrence.compiled:
            recurrence.compiled[key] = make(recurrence, specs, learned, *more)
        return recurrence.compiled[key]

    device = "GPU" if mode.gpu else "CPU"
    xla = mode.xla or tracing_for_xla()
    fast = None if xla else cached(device, _cudnn if mode.gpu else _native)
    if fast is None:
        return cached("XLA", XlaPass)
    if mode.internal or tf.executing_eagerly():
        return fast
    return cached(f"substituted on {device}", SubstitutedPass, fast, device)


def _cudnn(recurrence: Recurrence, specs: Operands, learned: tuple[int, ...]) -> Pass | None:
    blocked = cudnn.obstacle(recurrence, specs)
    return None if blocked else CudnnPass(recurrence, specs, learned)


def _native(recurrence: Recurrence, specs: Operands, learned: tuple[int, ...]) -> Pass | None:
    if recurrence.cell.variable_dtype != "float32":
        return None
    try:
        return NativePass(recurrence, specs, learned)
    except UnsupportedError as error:
        warnings.warn(
            f"{type(recurrence.cell).__name__} runs on the XLA loops, which are slower than native "
            f"code, because its step uses {error}. docs/own-cell.md lists the native ops.",
            stacklevel=1,
        )
        return None
