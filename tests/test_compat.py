"""The private names of TensorFlow and Keras still do what we take them for."""

import copy
import gc
import inspect
import random
import re
import weakref
from pathlib import Path

import keras
import pytest
import tensorflow as tf
from tensorflow.python.framework.ops import _gradient_registry

from keras_seq import _compat
from keras_seq._tracing import tf_function

PRIVATE_NAME = re.compile(
    r"\b(keras\.src|tensorflow\.(python|compiler|lite\.(python|tools))|tf\.__internal__"
    r"|_keras_mask|_flatten_layers|_get_variable_index|_gradient_op_type|_omit_frequent\w+"
    r"|_experimental_\w+)\b|(?<!self)\._(value|get_function)\b"
)


def test_no_other_module_uses_a_private_name():
    package = Path(_compat.__file__).parent
    uses = [
        f"{path.relative_to(package)}: {match[0]}"
        for path in package.rglob("*.py")
        if path.name != "_compat.py"
        for match in PRIVATE_NAME.finditer(path.read_text())
    ]
    assert not uses


def test_a_mask_passes_to_and_from_keras_layers():
    x = tf.constant([[[1.0], [0.0]]])
    assert _compat.get_mask(x) is None
    assert _compat.get_mask(keras.layers.Masking()(x)).numpy().tolist() == [[True, False]]
    _compat.set_mask(x, tf.constant([[True, False]]))
    assert keras.layers.GlobalAveragePooling1D()(x) == 1


def test_all_layers_are_found_at_any_depth():
    dense = keras.layers.Dense(1)
    wrapper = keras.layers.TimeDistributed(dense)
    model = keras.Sequential([wrapper])
    assert _compat.all_layers(model) == [model, wrapper, dense]


def test_a_layer_is_made_from_attributes_without_its_constructor():
    """tests/layers/test_from_keras.py checks that such copies train, save and export."""
    old, new = keras.layers.Dense(2), _compat.new_instance(keras.layers.Dense)
    _compat.set_attributes(new, copy.deepcopy(_compat.get_attributes(old)), old)
    assert new(tf.ones((1, 3))).shape == (1, 2) and len(new.weights) == 2 and not old.weights
    _compat.set_own_trainable(new, False)
    assert not new.trainable and new.kernel.trainable


def test_a_variable_takes_another_tensorflow_variable():
    variable, replacement = keras.Variable(1.0), tf.Variable(2.0)
    _compat.replace_value(variable, replacement)
    variable.assign_add(1.0)
    assert replacement.numpy() == 3


def test_an_optimizer_finds_the_position_of_a_variable():
    optimizer, variables = keras.optimizers.SGD(), [keras.Variable(0.0), keras.Variable(0.0)]
    optimizer.build(variables)
    assert _compat.get_variable_index(optimizer, variables[1].value) == 1


def test_retracing_is_not_warned_of(caplog):
    def warns(function):
        caplog.clear()
        for number in range(10):
            function(number)
        return "retracing" in caplog.text

    assert warns(tf.function(lambda x: x, autograph=False))
    assert not warns(tf_function(lambda x: -x))


def test_keras_resets_the_dropout_masks_of_its_own_kind_of_cell():
    assert issubclass(keras.layers.LSTMCell, _compat.DropoutRNNCell)
    assert "DropoutRNNCell" in inspect.getsource(keras.layers.RNN)


def test_the_traced_body_of_a_loop_knows_the_shapes_of_variables():
    variable = tf.Variable([1.0, 2.0])
    loop = tf_function(
        lambda: tf.while_loop(lambda x: x[0] < 9, lambda x: [x + variable], [tf.zeros(2)])
    )
    (op,) = (x for x in loop.get_concrete_function().graph.get_operations() if "While" in x.type)
    inner = _compat.get_traced_graph(op, "body").get_operations()
    assert [x.outputs[0].shape for x in inner if x.type == "ReadVariableOp"] == [(2,)]


def test_the_modules_that_convert_a_model_exist():
    """tests/export/test_keras_routes.py checks that each is noticed."""
    assert _compat.get_export_format() is None
    assert all(pytest.importorskip(name) for name in _compat._EXPORT_FORMATS)


def litert_converter(function):
    concrete = tf.function(function, autograph=False).get_concrete_function(tf.ones((1, 2)))
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete], tf.Module())


def test_a_litert_file_can_be_read_and_keeps_a_factor_apart_from_a_kernel():
    converter = litert_converter(lambda x: (x * [2.0, 3.0]) @ tf.ones((2, 2)) + [1.0, 2.0])
    assert converter._experimental_disable_fuse_mul_and_fc is False
    _compat.disable_multiply_fusion(converter)
    model = _compat.flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    codes = [operator.builtinCode for operator in model.operatorCodes]
    assert _compat.litert_schema.BuiltinOperator.MUL in codes


def test_the_converter_raises_its_error_for_an_op_that_litert_lacks():
    with pytest.raises(_compat.ConverterError):
        litert_converter(tf.math.digamma).convert()


def test_the_graph_of_a_branch_is_found_by_name():
    def branches(x):
        return tf.cond(x > 0, lambda: tf.tanh(x), lambda: x)

    graph = tf_function(branches).get_concrete_function(tf.constant(1.0)).graph
    (op,) = (op for op in graph.get_operations() if op.type == "StatelessIf")
    branch = _compat.get_traced_graph(op, "then_branch")
    assert "Tanh" in [op.type for op in branch.get_operations()]


def test_a_barrier_passes_its_operands_through():
    barrier = tf_function(lambda *x: _compat.optimization_barrier(*x), jit_compile=True)
    assert [int(x) for x in barrier(tf.constant(1), tf.constant(2))] == [1, 2]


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
        with _compat.stop_recording():
            assert not _compat.should_record_backprop([watched])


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


def test_a_custom_gradient_shows_on_its_op():
    graph = tf_function(tripled_gradient).get_concrete_function(tf.constant(1.0)).graph
    assert [op.type for op in graph.get_operations() if _compat.has_custom_gradient(op)] == [
        "IdentityN"
    ]


def in_a_branch_of_a_loop(x):
    def body(count, y):
        return count + 1, tf.cond(y > 0, lambda: tripled_gradient(y), lambda: y)

    return tf.while_loop(lambda count, _: count < 2, body, (0, x))[1]


@pytest.mark.parametrize(("body", "slope"), [(tripled_gradient, 3), (in_a_branch_of_a_loop, 9)])
def test_a_traced_gradient_lives_exactly_as_long_as_its_graph(body, slope):
    registry = _gradient_registry._registry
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


def test_a_compiled_models_metrics_and_their_directions_are_found():
    model, auc = keras.Sequential([keras.layers.Dense(1)]), keras.metrics.AUC()
    assert _compat.get_compiled_metrics(model) == (None, None)
    model.compile(metrics=["mae"], weighted_metrics=[auc])
    assert _compat.get_compiled_metrics(model) == (["mae"], [auc])
    assert _compat.get_metric_direction(auc) == "up"
    assert _compat.get_metric_direction(keras.metrics.MeanAbsoluteError()) == "down"
