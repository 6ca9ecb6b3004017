import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq.export.inference import InferenceFunction
from keras_seq.layers import Elman, plain_loop

SIGNATURE = [tf.TensorSpec([None, None, 2])]


def ops_of(function):
    """With "XLA" among them if it compiles anything."""
    called = (
        tf_function(lambda x: function(x), SIGNATURE).get_concrete_function().graph.as_graph_def()
    )
    found = {node.op for x in called.library.function for node in x.node_def}
    return found | {"XLA" for x in called.library.function if x.attr["_XlaMustCompile"].b}


def inference(**options):
    layer = Elman(4, **options)
    layer.build((None, None, 2))
    return InferenceFunction(layer, SIGNATURE)


@pytest.mark.skipif(tf.config.get_visible_devices("GPU"), reason="native code is for a CPU")
def test_an_export_gets_the_plain_loop_even_after_a_native_call():
    function, inputs = inference(), np.random.default_rng(0).normal(size=(2, 5, 2)).astype("f")
    native = function(inputs)
    assert not {"While", "StatelessWhile", "XLA"} & ops_of(function)
    with plain_loop():
        assert {"While", "StatelessWhile"} & ops_of(function)
        np.testing.assert_allclose(function(inputs), native, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.* runs on the XLA loops")
def test_a_step_that_is_not_native_is_not_compiled_for_each_batch_size():
    assert "XLA" not in ops_of(inference(activation=lambda x: keras.ops.sort(x, axis=-1)))
