"""What a task says about its exports: their signatures, and how each is compared with its model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.layers.carry import carrying
from keras_seq.runs.checking import TOLERANCE, Call, Comparison, Pair
from keras_seq.runs.examples import OF_A_RUN, Example
from keras_seq.runs.folder import RunFolder

Predictor = TypeVar("Predictor")
# A function that returns a dict of tensors, and its inputs.
Endpoint: TypeAlias = tuple[Callable[..., Nest], list[Nest]]


class Lite(NamedTuple):
    """A model as LiteRT runs it: on one sequence of numbers, with a state that starts as zeros."""

    endpoints: Mapping[str, Endpoint]
    compared: Comparison
    facts: Mapping[str, Any]  # what a caller needs besides the file
    tolerance: float = TOLERANCE


class Exporter(ABC, Generic[Predictor]):
    """Each task's `exporting` module has a subclass, which is also named `Exporter`."""

    def __init__(self, predictor: Predictor, data: Any = None) -> None:
        """`data` is a run's validation or training data, as `read` gives it."""
        self.predictor = predictor
        self.model = predictor.keras_model  # type: ignore[attr-defined]
        self.examples = [] if data is None else self.taken(data, OF_A_RUN)
        self.real = True  # the examples are not made up
        self.resources = tf.Module()  # holds what the endpoints use besides the model

    @abstractmethod
    def endpoints(self) -> Mapping[str, Endpoint]:
        """The SavedModel's, with the default first. Without any, none is written."""

    @abstractmethod
    def compared(self, call: Call) -> Iterable[Pair]:
        """Runs every endpoint on the examples."""

    @abstractmethod
    def read(self, data: Any, encoding: str) -> Any:
        """`data` is as for the predictor's `evaluate`."""

    @abstractmethod
    def taken(self, data: Any, count: int) -> list[Example]:
        """Up to `count` examples, cut short enough to be quick."""

    @abstractmethod
    def made_up(self, folder: RunFolder) -> list[Example]:
        """For an export without data."""

    def make_up_if_need_be(self, folder: RunFolder) -> None:
        if not self.examples:
            self.examples, self.real = self.made_up(folder), False

    def lite(self) -> Lite:
        """The command asks only the tasks that LiteRT can run."""
        raise NotImplementedError


def guarded(inputs: Nest, rule: str, *holds: Tensor) -> Nest:
    """`inputs`, once all of `holds` are true. Otherwise the call fails with `rule`."""
    sound = tf.reduce_all([tf.reduce_all(x) for x in holds])
    with tf.control_dependencies([tf.debugging.Assert(sound, [rule])]):
        return tf.nest.map_structure(tf.identity, inputs)


def lite_guarded(values: Tensor, *holds: Tensor) -> Tensor:
    """`guarded` for a batch of one in LiteRT, which has no assertion but checks an index."""
    sound = tf.reduce_all([tf.reduce_all(x) for x in holds])
    return tf.gather(values, tf.where(sound, [0], [1]))


def finite_or_missing(values: Tensor) -> Tensor:
    """LiteRT has no `is_inf`."""
    return tf.math.is_finite(values) | tf.math.is_nan(values)


def zero_state(size: int) -> Endpoint:
    def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
        return {"state": tf.zeros((batch_size, size), tf.float64)}

    return initial_state, [tf.TensorSpec((), tf.int32, "batch_size")]


def packed(states: Sequence[Tensor]) -> Tensor:
    """All states as one float32 [batch, size] tensor, which a client can treat as opaque."""
    return tf.concat([tf.cast(state, tf.float32) for state in states], axis=1)


def unpacked(state: Tensor, like: Sequence[Tensor]) -> list[Tensor]:
    parts = tf.split(state, [example.shape[-1] for example in like], axis=1)
    return [tf.cast(part, example.dtype) for part, example in zip(parts, like, strict=True)]


def pieces(length: int) -> list[slice]:
    """Uneven parts of a sequence. The last is one step, too few to forget a wrong state in."""
    cuts = sorted({0, 1, length // 3, length - 1, length})
    return list(map(slice, cuts, cuts[1:]))


def step_from_zeros(
    run: Callable[[Nest], dict[str, Tensor]], inputs: Nest, like: Sequence[Tensor]
) -> Endpoint:
    """LiteRT's step. `like` are the cells' states, and a column before them says it has begun."""

    def step(given: Nest, state: Tensor) -> dict[str, Tensor]:
        with carrying(unpacked(state[:, 1:], like), fresh=state[:, 0] == 0) as carry:
            outputs = run(given)
        return outputs | {"state": packed([tf.ones((1, 1)), *carry.after])}

    return step, [inputs, tf.TensorSpec((1, 1 + sum(x.shape[-1] for x in like)), name="state")]
