"""Gradients on TensorFlow or JAX, so that the layers' tests run on either backend."""

import keras
import numpy as np
from keras import ops

ON_TENSORFLOW = keras.backend.backend() == "tensorflow"


def differentiated(function, layer, *arguments):
    """The flat results of `function(*arguments)`, and a function from a tensor like each of them
    to the flat gradients of the arguments and of the layer's trainable weights."""
    arguments = keras.tree.map_structure(ops.convert_to_tensor, list(arguments))
    return (_by_tape if ON_TENSORFLOW else _by_jax)(function, layer, arguments)


def results_and_gradients(function, layer, *arguments):
    """The results, and the gradients of a random projection of them."""
    results, back = differentiated(function, layer, *arguments)
    random = np.random.default_rng(4)
    return results, back([ops.cast(random.normal(size=y.shape), y.dtype) for y in results])


def _by_tape(function, layer, arguments):
    import tensorflow as tf

    with tf.GradientTape() as tape:
        tape.watch(arguments)
        results = keras.tree.flatten(function(*arguments))
        targets = [tf.identity(y) for y in results]  # a tape takes one gradient for each tensor
    sources = [*keras.tree.flatten(arguments), *(x.value for x in layer.trainable_weights)]

    def back(seeds):
        return [tf.convert_to_tensor(x) for x in tape.gradient(targets, sources, seeds, "zero")]

    return results, back


def _by_jax(function, layer, arguments):
    import jax

    learned, others = layer.trainable_weights, layer.non_trainable_variables

    def pure(arguments, weights):
        values = [*weights, *(x.value for x in others)]
        with keras.StatelessScope(zip([*learned, *others], values, strict=True)) as scope:
            results = keras.tree.flatten(function(*arguments))
        return results, [scope.get_current_value(x) for x in others]

    results, back, after = jax.vjp(pure, arguments, [x.value for x in learned], has_aux=True)
    for variable, value in zip(others, after, strict=True):  # the seeds of dropout have moved on
        variable.assign(value)
    return results, lambda seeds: keras.tree.flatten(back(seeds))
