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
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.recurrence import Operands, Recurrence, floating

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
        self._functions: dict[object, tuple[Any, Any]] = {}  # the stock one and the fast one

    def forward(self, operands: Operands, keep: bool) -> Nest:
        if keep not in self._functions:
            fast = self._trace(lambda x: self._fast.forward(x, keep), self._specs)

            def stock(operands: Operands) -> Nest:
                nothing = each(_empty_like, fast.structured_outputs[1])
                return self._plain(operands), nothing

            self._functions[keep] = self._trace(stock, self._specs, like=fast), fast
        return self._functions[keep][0](operands)

    def backward(self, operands: Operands, kept: Nest, d_results: list[Tensor]) -> Nest:
        if "backward" not in self._functions:
            given = self._functions[True][1].structured_outputs
            d_specs, kept_specs = each(tf.TensorSpec.from_tensor, given)
            signature = self._specs, kept_specs, d_specs
            fast = self._trace(self._fast.backward, *signature)
            self._functions["backward"] = self._trace(self._plain_back, *signature, like=fast), fast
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

    def _plain(self, operands: Operands) -> list[Tensor]:
        outputs, carry = plain.run(self._recurrence, operands)
        return [outputs, *carry] if self._recurrence.form.emits else list(carry)

    def _plain_back(self, operands: Operands, _: Nest, d_results: list[Tensor]) -> Nest:
        """It runs the loop again, and so works after either forward function."""
        weights = [operands.weights[index] for index in self._learned]
        with tf.GradientTape() as tape:
            tape.watch(sources := [weights, floating(operands.series), operands.carry])
            results = self._plain(operands)
        return each(tf.convert_to_tensor, tape.gradient(results, sources, d_results, "zero"))


def _empty_like(values: Tensor) -> Tensor:
    sizes = [] if values.shape.rank is None else [size or 0 for size in values.shape]
    return tf.zeros(sizes, values.dtype)
