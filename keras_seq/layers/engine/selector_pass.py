"""Keeps the fast passes out of a caller's graph, which may be exported or compiled.

The graph calls a fallback function of standard ops. A second function, with the same
`api_implements` attribute, holds the fast pass and exists only in this process. Grappler's
implementation selector swaps it in when the graph runs here. A SavedModel, a converter and XLA see
only the fallback.
"""

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine import plain, plain_backward
from keras_seq.layers.engine.recurrence import Operands, Recurrence
from keras_seq.layers.engine.tf_utils import map_structure

if TYPE_CHECKING:
    from keras_seq.layers.engine.dispatch import Pass


class SelectorPass:
    def __init__(
        self,
        recurrence: Recurrence,
        specs: Operands,
        trainable: tuple[int, ...],
        fast: "Pass",
        device: str,
        litert: bool,
    ) -> None:
        self._recurrence, self._specs, self._trainable = recurrence, specs, trainable
        self._fast, self._device, self._litert = fast, device, litert
        # Pairs of (fallback, fast). A pair is never replaced, as another thread may be using it.
        self._functions: dict[object, tuple[Any, Any]] = {}

    def forward(self, operands: Operands, save: bool) -> Nest:
        if save not in self._functions:
            fast = self._trace(lambda x: self._fast.forward(x, save), self._specs)

            def fallback(operands: Operands) -> Nest:
                outputs, carry = plain.run(self._recurrence, operands, self._litert)
                saved = fast.structured_outputs[1]
                no_activations = map_structure(_empty_like, saved, expand_composites=True)
                return list(carry) if outputs is None else [outputs, *carry], no_activations

            self._functions.setdefault(
                save, (self._trace(fallback, self._specs, implements=fast), fast)
            )
        return self._functions[save][0](operands)

    def backward(self, operands: Operands, saved: Nest, d_results: list[Tensor]) -> Nest:
        if "backward" not in self._functions:
            forward_outputs = self._functions[True][1].structured_outputs
            d_specs, saved_specs = map_structure(tf.type_spec_from_value, forward_outputs)
            signature = self._specs, saved_specs, d_specs
            fast = self._trace(self._fast.backward, *signature)

            # TensorFlow names a node after each argument, and warns if the name starts with "_".
            def fallback(operands: Operands, saved: Nest, d_results: list[Tensor]) -> Nest:
                return plain_backward.backward(
                    self._recurrence, operands, self._trainable, d_results
                )

            self._functions.setdefault(
                "backward", (self._trace(fallback, *signature, implements=fast), fast)
            )
        return self._functions["backward"][0](operands, saved, d_results)

    def _trace(
        self, function: Callable[..., Nest], *signature: Nest, implements: Any = None
    ) -> Any:
        attributes = {"api_implements": f"keras_seq_{uuid.uuid4().hex}"}
        if implements is None:
            attributes["api_preferred_device"] = self._device
        else:
            attributes["api_implements"] = implements.function_def.attr["api_implements"].s.decode()
        with tf.device(None):  # one trace serves every replica
            graph = tf_function(function, signature, experimental_attributes=attributes)
            return graph.get_concrete_function()


def _empty_like(values: Tensor) -> Tensor:
    """An empty tensor of the same static shape, which a caller's loop or branch may check."""
    if values.dtype == tf.variant:  # the XLA loops' list of blocks
        return tf.raw_ops.TensorListReserve(
            element_shape=-1, num_elements=0, element_dtype=tf.float32
        )
    sizes = [] if values.shape.rank is None else [size or 0 for size in values.shape]
    return tf.compat.v1.placeholder_with_default(tf.zeros(sizes, values.dtype), values.shape)
