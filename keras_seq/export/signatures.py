"""Parts from which tasks write the signatures of their exports."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.export.checking import TOLERANCE, Comparison, Pair, SignatureCaller
from keras_seq.layers.carry import carry_states

# A function that returns a dict of tensors, and its inputs.
Signature: TypeAlias = tuple[Callable[..., Nest], list[Nest]]


class LiteRTSpec(NamedTuple):
    """What to convert to LiteRT: signatures for one sequence, whose state starts as zeros."""

    endpoints: Mapping[str, Signature]
    compare: Comparison
    metadata: Mapping[str, Any]  # what a caller needs to know; written to model.json
    tolerance: float = TOLERANCE


class OnnxSpec(NamedTuple):
    """What to convert to ONNX: one signature, whose `state`, if it has one, starts as zeros."""

    signature: Signature
    compare: Callable[[SignatureCaller, Path], Iterable[Pair]]  # also takes the written folder
    metadata: Mapping[str, Any]  # what a caller needs to know; written to model.json
    files: Mapping[str, bytes] = {}  # to write beside the model, by name


def with_assertions(inputs: Nest, message: str, *conditions: Tensor) -> Nest:
    """Return `inputs`, after asserting all `conditions` with `message`."""
    valid = tf.reduce_all([tf.reduce_all(x) for x in conditions])
    with tf.control_dependencies([tf.debugging.Assert(valid, [message])]):
        return tf.nest.map_structure(tf.identity, inputs)


def with_litert_assertions(values: Tensor, *conditions: Tensor) -> Tensor:
    """Assert in LiteRT, which has no Assert op: index a batch of one out of bounds to fail."""
    valid = tf.reduce_all([tf.reduce_all(x) for x in conditions])
    return tf.gather(values, tf.where(valid, [0], [1]))


def is_finite_or_nan(values: Tensor) -> Tensor:
    """True unless infinite. LiteRT has no `is_inf`."""
    return tf.math.is_finite(values) | tf.math.is_nan(values)


def make_zero_state_signature(size: int, dtype: tf.DType = tf.float64) -> Signature:
    def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
        return {"state": tf.zeros((batch_size, size), dtype)}

    return initial_state, [tf.TensorSpec((), tf.int32, "batch_size")]


def pack_states(states: Sequence[Tensor]) -> Tensor:
    """All states as one float32 [batch, size] tensor, which a client can treat as opaque."""
    return tf.concat([tf.cast(state, tf.float32) for state in states], axis=1)


def unpack_states(state: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    parts = tf.split(state, [example.shape[-1] for example in like], axis=1)
    return [tf.cast(part, example.dtype) for part, example in zip(parts, like, strict=True)]


def make_uneven_chunks(length: int) -> list[slice]:
    """Uneven chunks of a sequence. The last has length 1, so that a wrong state shows in it."""
    cuts = sorted({0, 1, length // 3, length - 1, length})
    return list(map(slice, cuts, cuts[1:]))


def make_litert_step_signature(
    run: Callable[[Nest], dict[str, Tensor]], inputs: Nest, like: Sequence[Tensor]
) -> Signature:
    """LiteRT's `step` signature, in which a state of zeros means the start of a sequence.

    `like` gives the shapes and dtypes of the cells' states. The packed state has one more column in
    front, which is 1 once the sequence has started.
    """

    def step(chunk: Nest, state: Tensor) -> dict[str, Tensor]:
        with carry_states(unpack_states(state[:, 1:], like), fresh=state[:, 0] == 0) as carry:
            outputs = run(chunk)
        return outputs | {"state": pack_states([tf.ones((1, 1)), *carry.after])}

    return step, [inputs, tf.TensorSpec((1, 1 + sum(x.shape[-1] for x in like)), name="state")]
