"""The private names of TensorFlow and Keras still do what we take them for."""

import gc
import random
import weakref

import keras
import pytest
import tensorflow as tf

from keras_seq import _compat


def test_a_trace_knows_whether_xla_will_compile_it():
    seen = []
    inner = tf.function(lambda: seen.append(_compat.tracing_for_xla()))
    tf.function(lambda: inner(), jit_compile=True).get_concrete_function()
    tf.function(lambda: seen.append(_compat.tracing_for_xla())).get_concrete_function()
    assert [*seen, _compat.tracing_for_xla()] == [True, False, False]


def test_a_tape_tells_what_it_watches():
    watched, other = tf.ones(1), tf.zeros(1)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        assert _compat.should_record_backprop([other, watched])
        assert not _compat.should_record_backprop([other])


def test_a_callback_replaces_an_ops_result_in_a_trace():
    def replacing(kind, inputs, attributes, outputs, **_):
        return [inputs[0]] if kind == "Tanh" else None

    @tf.function
    def squashed(x):
        _compat.op_callbacks.add_op_callback(replacing)
        result = tf.tanh(x)
        _compat.op_callbacks.remove_op_callback(replacing)
        return result

    assert squashed(tf.constant(5.0)) == 5


def test_a_slice_is_updated_under_xla():
    update = tf.function(lambda *x: _compat.xla_dynamic_update_slice(*x), jit_compile=True)
    assert update(tf.zeros(3), tf.ones(1), tf.constant([1])).numpy().tolist() == [0, 1, 0]


@_compat.custom_gradient
def tripled_gradient(x):
    return tf.identity(x), lambda d: 3 * d


def in_a_branch_of_a_loop(x):
    def body(count, y):
        return count + 1, tf.cond(y > 0, lambda: tripled_gradient(y), lambda: y)

    return tf.while_loop(lambda count, _: count < 2, body, (0, x))[1]


@pytest.mark.parametrize(("body", "slope"), [(tripled_gradient, 3), (in_a_branch_of_a_loop, 9)])
def test_a_traced_gradient_lives_exactly_as_long_as_its_graph(body, slope):
    registry = _compat._gradient_registry._registry
    before, x = set(registry), tf.constant(1.0)
    function = tf.function(body, autograph=False).get_concrete_function(x)
    added, graph = registry.keys() - before, weakref.ref(function.graph)
    gc.collect()
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    assert tape.gradient(y, x) == slope
    del function, tape, y
    gc.collect()
    assert added and added.isdisjoint(registry) and graph() is None


def test_tensorflow_is_seeded_as_by_its_own_function():
    def draws():
        return [tf.compat.v1.get_seed(None) for _ in range(2)]

    tf.random.set_seed(5)
    expected = draws()
    tf.random.set_seed(6)
    with _compat.forked_tensorflow_generator():
        _compat.seed_tensorflow(5)
        assert draws() == expected


def test_keras_seeds_a_new_generator_from_pythons():
    keras.utils.set_random_seed(5)
    expected = keras.random.uniform(())
    with _compat.forked_keras_generator():
        keras.random.uniform(())
        random.seed(5)
        _compat.reset_keras_generator()
        assert keras.random.uniform(()) == expected


def test_keras_numbers_names_afresh_and_then_goes_on():
    keras.layers.Identity()
    number = int(keras.layers.Identity().name.rpartition("_")[2])
    with _compat.fresh_keras_names():
        assert keras.layers.Identity().name == "identity"
    assert keras.layers.Identity().name == f"identity_{number + 1}"
