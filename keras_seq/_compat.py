"""The private names of TensorFlow and Keras that we need. tests/test_compat.py checks each."""

import copy
import random
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

import tensorflow as tf

# Holds the generator of `keras.random` and the counters of names. The public names only reset them.
from keras.src.backend.common import global_state

# Writes in place inside an XLA loop, where a `TensorArray` is stacked on one axis only.
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice

# Holds the seed of `tf.random`, which the public names cannot read.
from tensorflow.python.eager import context

# Lets a tape record while a `ForwardAccumulator` is working out a tangent.
from tensorflow.python.eager.forwardprop_util import push_forwardprop_state

# Tells whether a tape is watching, so that inference keeps no activations.
from tensorflow.python.eager.record import should_record_backprop

# Lets the XLA loops replace an activation with its saved value while a step is traced.
from tensorflow.python.framework import op_callbacks

# Keeps each traced custom gradient for good, with its graph and all that the graph refers to.
from tensorflow.python.framework.ops import _gradient_registry

from keras_seq._process import shared
from keras_seq._types import Nest, Tensor

__all__ = [
    "custom_gradient",
    "forked_keras_generator",
    "forked_tensorflow_generator",
    "fresh_keras_names",
    "op_callbacks",
    "push_forwardprop_state",
    "reset_keras_generator",
    "seed_tensorflow",
    "should_record_backprop",
    "tracing_for_xla",
    "xla_dynamic_update_slice",
]

_KERAS_GENERATOR = "global_seed_generator"


def tracing_for_xla() -> bool:
    """Whether this is inside a function with `jit_compile=True`."""
    return tf.inside_function() and tf.__internal__.get_enclosing_xla_context() is not None


def custom_gradient(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """`tf.custom_gradient`, but a traced gradient is freed with the graphs that it is in."""

    def call(*arguments: Tensor) -> Nest:
        results = tf.custom_gradient(function)(*arguments)
        if not tf.executing_eagerly():
            _hand_gradient_to_graphs(tf.nest.flatten(results)[0].op)
        return results

    return call


def _hand_gradient_to_graphs(op: tf.Operation) -> None:
    name, registry = op.get_attr("_gradient_op_type").decode(), _gradient_registry._registry
    gradient, graph = registry[name]["type"], op.graph
    registry[name]["type"] = weakref.proxy(gradient)
    weakref.finalize(gradient, registry.pop, name, None).atexit = False
    # The outer graphs too: they may rebuild a loop's or a branch's graph to differentiate it.
    while True:
        graph._keras_seq_gradients = [*getattr(graph, "_keras_seq_gradients", ()), gradient]
        if not graph.building_function or not graph.outer_graph.building_function:
            return
        graph = graph.outer_graph


def seed_tensorflow(seed: int) -> None:
    """`tf.random.set_seed`, which would also restart the random ops of the caller's functions."""
    vars(context.context()).update(_seed=seed, _rng=random.Random(seed))


@shared
@contextmanager
def forked_tensorflow_generator() -> Iterator[None]:
    state = vars(context.context())
    original = {name: state.get(name) for name in ("_seed", "_rng")}
    state.update(copy.deepcopy(original))
    try:
        yield
    finally:
        state.update(original)


def reset_keras_generator() -> None:
    """Keras seeds the next one from Python's generator."""
    global_state.set_global_attribute(_KERAS_GENERATOR, None)


def forked_keras_generator() -> AbstractContextManager[None]:
    return _keras_state_unset(_KERAS_GENERATOR)


def fresh_keras_names() -> AbstractContextManager[None]:
    """Number unnamed layers and variables from zero inside, and go on as before afterwards.

    TensorFlow keeps a kernel for good for each variable name that it has not met before.
    """
    return _keras_state_unset("object_name_uids")


@contextmanager
def _keras_state_unset(name: str) -> Iterator[None]:
    """In this thread, since each has its own."""
    original = global_state.get_global_attribute(name)
    global_state.set_global_attribute(name, None)
    try:
        yield
    finally:
        global_state.set_global_attribute(name, original)
