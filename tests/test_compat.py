"""The private TensorFlow names still do what the engine takes them for."""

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
