"""Ops and layers in ONNX Runtime, against TensorFlow and against the cells' equations."""

import random

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import keras_seq
from keras_seq.export.onnx.graph import walk
from keras_seq.export.onnx.translation import translate
from keras_seq.export.onnx.writer import make_caller
from keras_seq.export.signatures import with_assertions
from keras_seq.layers import Recurrent
from tests import zoo
from tests.support import usually

RNG = np.random.default_rng(0)


def convert(function, *arrays, variables=(), known=0):
    """A function of such arrays, and its model. Only their last `known` axes have a fixed size."""
    specs = [
        tf.TensorSpec([None] * (x.ndim - known) + list(x.shape[x.ndim - known :]), x.dtype, f"x{i}")
        if x.ndim > known
        else tf.TensorSpec([None] * x.ndim, x.dtype, f"x{i}")
        for i, x in enumerate(arrays)
    ]

    def named(*tensors):
        return {f"y{i:03}": y for i, y in enumerate(tf.nest.flatten(function(*tensors)))}

    model = translate((named, specs), variables)
    onnx.checker.check_model(model, full_check=True)
    call = make_caller(model)
    return lambda *x: list(call("", **{f"x{i}": y for i, y in enumerate(x)}).values()), model


def assert_same(function, *arrays, known=0):
    found = convert(function, *arrays, known=known)[0](*arrays)
    expected = tf.nest.flatten(function(*map(tf.constant, arrays)))
    assert expected
    for index, (x, y) in enumerate(zip(found, map(np.asarray, expected), strict=True)):
        assert x.shape == y.shape, index
        if y.dtype.kind == "f":
            np.testing.assert_allclose(x, y, 2e-5, 2e-6, err_msg=str(index))
        else:
            assert x.tolist() == (y.astype(str) if y.dtype.kind in "OS" else y).tolist(), index


UNARY = (
    "abs acos acosh asin asinh atan atanh ceil cos cosh exp expm1 floor is_finite is_inf "
    "is_nan log log1p negative reciprocal round rsqrt sigmoid sin sinh softplus softsign sqrt "
    "square tan tanh"
)
BINARY = (
    "add equal floordiv floormod greater greater_equal less less_equal maximum minimum multiply "
    "not_equal subtract"
)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_elementwise_ops_keep_nan_and_infinity(dtype):
    def function(x, y):
        names = [*BINARY.split(), "divide", "divide_no_nan", "squared_difference"]
        finite = tf.where(tf.math.is_finite(x), x, 2.5)
        return (
            [getattr(tf.math, name)(x) for name in UNARY.split()],
            [getattr(tf.math, name)(finite if "floor" in name else x, y) for name in names],
            [tf.where(x > y, x, y), tf.where(x > y, y > 0, y < 2), tf.sign(finite), finite**y],
            [tf.math.erf(finite), tf.math.erfc(finite)],
        )

    x = np.array([-30, -1.5, -0.3, 0, 0.5, 0.9, 2.5, 7, np.nan, np.inf, -np.inf], dtype)
    assert_same(function, x, np.array([[-2], [0.75], [3]], dtype))
    assert_same(lambda x, y: tf.math.divide_no_nan(x, y), x, np.zeros(1, dtype))


def test_whole_numbers_keep_all_63_bits():
    def function(x, y):
        results = [getattr(tf.math, name)(x, y) for name in BINARY.split() if name != "multiply"]
        return results, tf.bitwise.bitwise_xor(x, y), tf.bitwise.invert(x), tf.abs(x)

    small = np.array([-7, -6, -1, 1, 3, 2**31, -(2**31), 2**32 + 1])
    x = np.concatenate([small, RNG.integers(-(2**61), 2**61, 30)])
    assert_same(function, x[:, None], x)


@pytest.mark.parametrize("count", [1_000_000, 0])
def test_no_term_of_a_sparse_sum_is_lost(count):
    def function(indices, dense):
        matrix = tf.SparseTensor(indices, tf.ones(tf.shape(indices)[0]), [3, 2])
        sums = tf.math.unsorted_segment_sum(matrix.values, indices[:, 0], 3)
        return tf.sparse.sparse_dense_matmul(matrix, dense), sums

    assert_same(function, RNG.integers(0, 2, (count, 2)), np.float32([[1, 2], [3, -1]]), known=1)


def test_the_activations():
    names = [x for x in dir(keras.activations) if x.islower() and not x.startswith("_")]
    names = sorted({*names} - {"get", "serialize", "deserialize", "sparsemax", "threshold"})
    assert {"gelu", "selu", "softmax"} < {*names}
    x = np.float32(RNG.normal(0, 3, (4, 6)))
    assert_same(lambda x: [getattr(keras.activations, name)(x) for name in names], x, known=1)


def draw_index(draw, rank, one):
    """A NumPy index. Some numbers in it are multiples of `one`, which may be a tensor."""

    def number(low, high):
        return draw.randint(low, high) * draw.choice([1, one])

    def bound():
        return number(-3, 5) if draw.random() < 0.6 else None

    index = [
        number(-3, 2)
        if draw.random() < 0.3
        else slice(bound(), bound(), draw.choice([1, 1, 2, -1]))
        for _ in range(draw.randint(1, rank))
    ]
    for extra in draw.sample([..., None, None], draw.randint(0, 3)):
        index.insert(draw.randint(0, len(index)), extra)
    return tuple(index)


def test_random_slices():
    def function(x, one):
        draw = random.Random(0)
        return [x[draw_index(draw, 3, one)] for _ in range(80)]

    assert_same(function, RNG.normal(size=(3, 5, 4)), np.array(1, "int32"))


@pytest.mark.parametrize("length", [5, 0])
def test_reductions_and_rearrangements(length):
    def function(x):
        reductions = [tf.reduce_sum, tf.reduce_prod]
        reductions += [tf.reduce_max, tf.reduce_min, tf.reduce_mean] if length else []
        return (
            [f(x, axis, keep) for f in reductions for axis, keep in [(-2, True), ([0, 1], False)]],
            [f(x > 0, axis) for f in (tf.reduce_any, tf.reduce_all) for axis in (1, None)],
            [tf.argmax(x, -1), tf.argmin(x, 0), tf.nn.softmax(x), tf.math.top_k(x, 2)],
            [tf.cumsum(x, 1, True, True), tf.cumsum(x, -1), tf.roll(x, -2, 1), tf.reverse(x, [1])],
            [tf.split(x, [1, -1, 2], 2), tf.split(x, 2, -1), tf.unstack(x, axis=2)],
            [tf.stack([x, -x], -1), tf.concat([x, x[:, :1]], 1), tf.tile(x, [1, 2, 3])],
            [tf.pad(x, [[0, 1], [2, tf.shape(x)[0]], [0, 0]], constant_values=np.nan)],
            [tf.slice(x, [1, 0, 1], [1, -1, 2]), tf.squeeze(x[..., :1], 2), tf.zeros_like(x)],
            [tf.where(x > 0), tf.boolean_mask(x, x[:, 0:1, 0][:, 0] > 0) if length else []],
            [tf.matmul(x, x, True), tf.matmul(x, x, False, True), tf.repeat(x, 2, axis=0)],
        )

    assert_same(function, RNG.normal(size=(3, length, 4)), known=1)


def test_lookups():
    def function(x, indices, ordered):
        rows, indices = indices[:, :, 0], tf.ensure_shape(indices, [None, None, 2])
        return (
            [tf.gather(x, rows, axis=axis, batch_dims=1) for axis in (1, 2, -1)],
            [tf.gather(x, indices, batch_dims=2), tf.gather(x, rows, batch_dims=2)],
            [tf.gather(x, indices, axis=1), tf.gather_nd(x, indices), tf.unique(rows[0])],
            [tf.one_hot(rows - 1, 3), tf.one_hot(rows, 4, 2.0, -1.0, axis=1)],
            [tf.searchsorted(ordered, rows, side) for side in ("left", "right")],
            [tf.ensure_shape(tf.math.unsorted_segment_sum(x, rows, 4), [4, None, None])],
        )

    ordered = np.sort(RNG.integers(3, size=(3, 11)))
    assert_same(function, RNG.normal(size=(3, 4, 5, 6)), RNG.integers(3, size=(3, 4, 2)), ordered)


@pytest.mark.parametrize("length", [0, 1, 2, 13])
def test_strings_are_joined(length):
    def function(indices):
        return tf.strings.reduce_join(tf.gather(["", "a", "bc"], indices), axis=1)

    assert_same(function, RNG.integers(3, size=(4, length)))


def test_loops_and_branches():
    def function(x):
        def step(total, row):
            return tf.cond(row[0] > 0, lambda: total + row, lambda: total * row)

        return [tf.scan(step, x, x[0], reverse=reverse) for reverse in (False, True)]

    assert_same(function, RNG.normal(size=(9, 3)), known=1)


def test_an_assertion_fails_with_its_message():
    call, _ = convert(lambda x: with_assertions(x, "Give no zero.", x != 0) + 1, np.ones(2))
    assert call(np.array([1, 2]))[0].tolist() == [2, 3]
    with pytest.raises(InvalidArgument, match=r"Give no zero\."):
        call(np.array([1, 0]))


def test_what_onnx_lacks_is_named_if_it_is_needed():
    assert_same(lambda x: [tf.math.lgamma(x), x + 1][1], np.ones(2))
    with pytest.raises(keras_seq.InputError, match="cannot be written in ONNX: Lgamma"):
        convert(tf.math.lgamma, np.ones(2))
    with pytest.raises(keras_seq.InputError, match="cannot be written in ONNX"):
        convert(lambda x: tf.scan(tf.add, x), np.ones(2))  # it writes an item before its loop


NODES = {"elman": "RNN", "elman_lateral": "RNN", "gru": "GRU", "lstm": "LSTM"}


@pytest.mark.parametrize("name", usually(["elman", "gru", "lstm", "odd"], list(zoo.EVERY)))
def test_a_layer_follows_its_equations_in_a_node_of_its_kind(name):
    cell = zoo.EVERY[name][0]()
    flags = {"return_sequences": True, "return_state": True}
    forward = zoo.built(Recurrent(cell, **flags))
    backward = Recurrent(cell, go_backwards=True, zero_output_for_mask=True, **flags)
    backward.build((None, None, zoo.FEATURES))

    def function(x, mask, *states):
        mask = tf.ensure_shape(mask[..., 0], [None, None])
        return [layer(x, initial_state=states, mask=mask) for layer in (forward, backward)]

    mask, states, weights = zoo.awkward_mask(), zoo.states_for(cell), forward.get_weights()
    inputs = np.where(mask[..., None], zoo.inputs(), np.float32(np.nan)), mask[..., None], *states
    call, model = convert(function, *inputs, variables=[x.value for x in cell.weights], known=1)
    expected = [zoo.oracle(name, weights, zoo.inputs(), states, mask, x, x) for x in (False, True)]
    zoo.assert_close(call(*inputs), expected)
    empty = inputs[0][:, :0], inputs[1][:, :0], *states
    zoo.assert_close(call(*empty), [np.zeros((zoo.BATCH, 0, cell.output_size)), states] * 2)
    kinds = [x.op_type for x in walk(model.graph.node) if x.op_type in ("Loop", *NODES.values())]
    assert kinds == [NODES.get(name, "Loop")] * 2
