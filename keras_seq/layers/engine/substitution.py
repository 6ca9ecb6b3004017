"""Keeps host callbacks and cuDNN out of a caller's graph, which may be exported or given to XLA.

The graph calls a function of stock ops. A second function with the same `api_implements` holds the
fast pass, and only this process knows it. TensorFlow's implementation selector swaps that one in
when it runs the graph here, while a SavedModel, a converter and XLA see only the first.
"""

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.layers.engine import plain, plain_backward
from keras_seq.layers.engine.recurrence import Operands, Recurrence

if TYPE_CHECKING:
    from keras_seq.layers.engine.dispatch import Pass

each = tf.nest.map_structure


class SubstitutedPass:
    def __init__(
        self,
        recurrence: Recurrence,
        specs: Operands,
        learned: tuple[int, ...],
        fast: "Pass",
        device: str,
    ) -> None:
        self._recurrence, self._specs, self._learned = recurrence, specs, learned
        self._fast, self._device = fast, device
        # The stock one and the fast one. A pair is never replaced: another thread may be using it.
        self._functions: dict[object, tuple[Any, Any]] = {}

    def forward(self, operands: Operands, keep: bool) -> Nest:
        if keep not in self._functions:
            fast = self._trace(lambda x: self._fast.forward(x, keep), self._specs)

            def stock(operands: Operands) -> Nest:
                outputs, carry = plain.run(self._recurrence, operands)
                nothing = each(_empty_like, fast.structured_outputs[1])
                return [outputs] * self._recurrence.form.emits + list(carry), nothing

            self._functions.setdefault(keep, (self._trace(stock, self._specs, like=fast), fast))
        return self._functions[keep][0](operands)

    def backward(self, operands: Operands, kept: Nest, d_results: list[Tensor]) -> Nest:
        if "backward" not in self._functions:
            given = self._functions[True][1].structured_outputs
            d_specs, kept_specs = each(tf.TensorSpec.from_tensor, given)
            signature = self._specs, kept_specs, d_specs
            fast = self._trace(self._fast.backward, *signature)

            def stock(operands: Operands, _: Nest, d_results: list[Tensor]) -> Nest:
                return plain_backward.backward(self._recurrence, operands, self._learned, d_results)

            self._functions.setdefault(
                "backward", (self._trace(stock, *signature, like=fast), fast)
            )
        return self._functions["backward"][0](operands, kept, d_results)

    def _trace(self, function: Callable[..., Nest], *signature: Nest, like: Any = None) -> Any:
        attributes = {"api_implements": f"keras_seq_{uuid.uuid4().hex}"}
        if like is None:
            attributes["api_preferred_device"] = self._device
        else:
            attributes["api_implements"] = like.function_def.attr["api_implements"].s.decode()
        with tf.device(None):  # one trace serves every replica
            graph = traced(function, signature, experimental_attributes=attributes)
            return graph.get_concrete_function()


def _empty_like(values: Tensor) -> Tensor:
    """With the same open shape, because a caller's loop or branch checks what it carries."""
    sizes = [] if values.shape.rank is None else [size or 0 for size in values.shape]
    return tf.compat.v1.placeholder_with_default(tf.zeros(sizes, values.dtype), values.shape)
