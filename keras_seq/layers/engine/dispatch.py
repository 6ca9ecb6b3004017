"""Chooses the pass that runs a call on TensorFlow, and registers that pass's gradient."""

import warnings
from collections.abc import Sequence
from typing import Protocol

import tensorflow as tf

from keras_seq._compat import custom_gradient, should_record_backprop, tracing_for_xla
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.layers.engine import Mode, cudnn_support
from keras_seq.layers.engine.cudnn_pass import CudnnPass
from keras_seq.layers.engine.native.conversion import UnsupportedError
from keras_seq.layers.engine.native_pass import NativePass
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.second_order import with_second_order
from keras_seq.layers.engine.selector_pass import SelectorPass
from keras_seq.layers.engine.tf_utils import map_structure
from keras_seq.layers.engine.xla_pass import XlaPass


class Pass(Protocol):
    def forward(self, operands: Operands, save: bool) -> tuple[list[Tensor], Nest]:
        """Return [outputs, *carry], and with `save` what `backward` needs."""

    def backward(self, operands: Operands, saved: Nest, d_results: list[Tensor]) -> Nest:
        """Return the gradients of `operands.get_sources(trainable)`."""


def run(recurrence: Recurrence, operands: Operands, mode: Mode) -> tuple[Tensor, list[Tensor]]:
    operands = map_structure(tf.convert_to_tensor, operands)
    # Otherwise a tape would also record the ops inside the pass, and try to differentiate them.
    constants = map_structure(tf.stop_gradient, operands)
    batch, length = operands.series["inputs"].shape[:2]
    trainable = tuple(i for i, variable in enumerate(recurrence.variables) if variable.trainable)
    if recurrence.config.token_inputs:
        trainable += (len(recurrence.variables),)  # the projected embeddings
    if _is_on_cpu(constants.series["inputs"]):
        mode = mode._replace(gpu=False)
    chosen_pass = _choose_pass(recurrence, operands, trainable, mode)

    sources = tf.nest.flatten(operands.get_sources(trainable))
    save = should_record_backprop(sources)

    @custom_gradient
    def apply(*sources: Tensor) -> Nest:
        results, saved = chosen_pass.forward(constants, save)

        def backward(d_results: Sequence[Tensor]) -> list[Tensor]:
            # `tf.gradients`, or a tape outside a function, asks for gradients with nothing saved.
            activations = saved if save else chosen_pass.forward(constants, True)[1]
            d_results = map_structure(tf.stop_gradient, d_results)
            d_sources = chosen_pass.backward(constants, activations, list(d_results))
            return [
                tf.ensure_shape(gradient, source.shape)
                for gradient, source in zip(tf.nest.flatten(d_sources), sources, strict=True)
            ]

        def gradients(*d_results: Tensor) -> list[Tensor]:
            # Only forward mode calls this before `apply` returns. In a graph it would get zeros.
            if not returned and not tf.executing_eagerly():
                raise InputError(
                    "Forward mode does not work on a recurrent layer inside tf.function. Run the "
                    "ForwardAccumulator eagerly, or use a GradientTape."
                )
            d_results = map_structure(tf.convert_to_tensor, d_results)
            if mode.internal:
                return backward(d_results)
            return with_second_order(backward, recurrence, constants, trainable, sources, d_results)

        return results, gradients

    returned = False
    results = apply(*sources)
    returned = True
    for result in results:
        result.set_shape((batch, length, None) if len(result.shape) == 3 else (batch, None))
    return (results[0], results[1:]) if recurrence.config.return_sequences else (None, results)


def _is_on_cpu(values: Tensor) -> bool:
    """Whether the tensor is placed on a CPU, as it is inside `tf.device("CPU")`."""
    return "CPU" in values.device


def make_dynamic_specs(operands: Operands, keep_length: bool = False) -> Operands:
    """The operands' signature with any batch size and length, so one trace serves all calls."""

    def make_specs(nest: Nest, axes: int) -> Nest:
        return map_structure(
            lambda x: tf.TensorSpec([None] * axes + list(x.shape[axes:]), x.dtype), nest
        )

    weights, dropout, series, carry = operands
    series = make_specs(series, 1 if keep_length else 2)
    return Operands(make_specs(weights, 0), make_specs(dropout, 1), series, make_specs(carry, 1))


def _choose_pass(
    recurrence: Recurrence, operands: Operands, trainable: tuple[int, ...], mode: Mode
) -> Pass:
    def get_or_make(make: Nest, specs: Operands, *extra_args: object) -> Nest:
        key = make, repr(specs), trainable, *extra_args
        if key not in recurrence.passes:
            recurrence.passes[key] = make(recurrence, specs, trainable, *extra_args)
        return recurrence.passes[key]

    specs = make_dynamic_specs(operands)
    if mode.xla or tracing_for_xla():
        return get_or_make(XlaPass, specs)
    fast = get_or_make(_make_cudnn_pass if mode.gpu else _make_native_pass, specs)
    if fast is None:
        fast = get_or_make(XlaPass, specs)
        specs = make_dynamic_specs(operands, keep_length=True)  # it chooses its blocks by that
    if mode.internal or tf.executing_eagerly():
        return fast
    return get_or_make(SelectorPass, specs, fast, "GPU" if mode.gpu else "CPU", mode.litert)


def _make_cudnn_pass(
    recurrence: Recurrence, specs: Operands, trainable: tuple[int, ...]
) -> Pass | None:
    if cudnn_support.unsupported_reason(recurrence, specs):
        return None
    return CudnnPass(recurrence, specs, trainable)


def _make_native_pass(
    recurrence: Recurrence, specs: Operands, trainable: tuple[int, ...]
) -> Pass | None:
    if recurrence.cell.variable_dtype != "float32":
        return None
    try:
        return NativePass(recurrence, specs, trainable)
    except UnsupportedError as error:
        warnings.warn(
            f"{type(recurrence.cell).__name__} runs on the XLA loops, which are slower than native "
            f"code, because its step uses {error}. docs/own-cell.md lists the native ops.",
            stacklevel=1,
        )
        return None
