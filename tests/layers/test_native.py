"""The code generator: each op against TensorFlow's, and each vector width."""

import keras
import llvmlite.binding as llvm
import numpy as np
import pytest
import tensorflow as tf
from keras import ops

from keras_seq import cells, layers
from keras_seq.layers import engine
from keras_seq.layers.engine.native import matmul, target, time_loops
from keras_seq.layers.engine.native.conversion import UnsupportedError
from keras_seq.layers.engine.native.elementwise import ELEMENTWISE
from keras_seq.layers.engine.native.kernel import Settings
from keras_seq.layers.engine.native.scan import Inputs, Scan
from tests import zoo
from tests.backends import results_and_gradients
from tests.support import usually

WIDTH = 21  # a whole vector and a rest, at every vector width
X86 = {  # name -> the feature that it needs, the lanes and the registers
    "x86-64": ("sse2", 4, 16),
    "x86-64-v3": ("avx2", 8, 16),
    "x86-64-v4": ("avx512f", 16, 32),
}


def make_scan(function, x, weight):
    """A scan whose output is `function(x, weight)` at each step."""
    inputs = Inputs([weight], [], [x], [tf.zeros((len(x), 1))])

    def step(now):
        return function(now.series[0], now.weights[0]), now.states

    return Scan(step, inputs, Settings(), trainable=[0]), inputs


def assert_like_tensorflow(function, seed=0):
    random = np.random.default_rng(seed)
    x, weight = (
        tf.constant(random.normal(0, 2, x), "float32") for x in [(3, 2, WIDTH), (WIDTH, WIDTH)]
    )
    with tf.GradientTape() as tape:
        tape.watch([x, weight])
        expected = tf.reshape(function(tf.reshape(x, (6, WIDTH)), weight), (3, 2, -1))
    d_output = tf.constant(random.normal(size=expected.shape), "float32")
    scan, inputs = make_scan(function, x, weight)
    (output, state), saved = scan.forward(inputs, save=True)
    (d_weight,), d_series, _ = scan.backward(inputs, None, saved, [d_output, state])
    gradients = tape.gradient(expected, [x, weight], d_output, "zero")
    zoo.assert_close(
        [output, d_series[0], d_weight], [expected, *map(tf.convert_to_tensor, gradients)]
    )


ACTIVATIONS = [x for x in dir(keras.activations) if x[0] != "_"]
NOT_ELEMENTWISE = {"deserialize", "get", "serialize", "glu", "sparsemax", "threshold"}


@pytest.mark.parametrize("name", sorted(set(ACTIVATIONS) - NOT_ELEMENTWISE))
def test_each_keras_activation(name):
    assert_like_tensorflow(lambda x, w: keras.activations.get(name)(x * w[0]))


FUNCTIONS = {
    "arithmetic": lambda x, w: (x - w[0]) / (2 + x**2) - 3 / (1 + ops.abs(-x)) ** 1.5,
    "roots_and_logs": lambda x, w: ops.log(x * x + 1) * ops.rsqrt(ops.sqrt(x * x + 2)),
    "more_curves": lambda x, w: ops.sin(x) * ops.cos(x * w[1]) + ops.sinh(x) / ops.cosh(x),
    "near_zero": lambda x, w: ops.log1p(ops.abs(x) / 9) + ops.expm1(x / 9) + ops.erf(x),
    "learned_power": lambda x, w: ops.power(1 + x * x, w[0] / 4),
    "steps": lambda x, w: x * (ops.floor(x) + ops.ceil(x) + ops.sign(x)),
    "logic": lambda x, w: ops.where((x > w[0]) & ~(x >= 1) | (x <= -2), x, ops.ones_like(x)),
    "casts": lambda x, w: (
        x * ops.cast(ops.cast(x, "int32"), "float32") * ops.cast(x < 1, "float32")
    ),
    "clip": lambda x, w: ops.clip(x, -1, 1) + ops.maximum(x, w[2]) * ops.stop_gradient(x),
    "no_nan": lambda x, w: ops.divide_no_nan(x, ops.relu(x + w[0])) / 100,
    "reductions": lambda x, w: x * ops.max(x, 1)[:, None] - ops.min(x * w[0], 1, keepdims=True),
    "layer_norm": lambda x, w: ops.layer_normalization(x, w[0], w[1]),
    "cumsum": lambda x, w: ops.cumsum(ops.softmax(x), 1) * tf.cumsum(x, 1, True, True),
    "slices": lambda x, w: ops.concatenate(
        [x[:, 3:9] * x[:, -6:], x[:, ::5], ops.tanh(x)[:, 2:]], 1
    ),
    "roll_and_tile": lambda x, w: ops.tile(ops.roll(x, 2, 1) * ops.flip(x, 1), (1, 2)),
    "heads": lambda x, w: ops.sum(ops.softmax(ops.reshape(x, (-1, 3, 7))) * x[:, None, :7], 1),
    "stacks": lambda x, w: ops.mean(ops.stack([x, x * x], 1) * w[:2], axis=1),
    "outer_product": lambda x, w: ops.reshape(x[:, :3, None] * x[:, None, 4:9], (-1, 15)),
    "computed_matrix": lambda x, w: ops.matmul(x, ops.tanh(w - ops.transpose(w))[:, :5]),
    "transposed_matrix": lambda x, w: tf.matmul(ops.tanh(x @ w / 9), w, transpose_b=True),
    "matrix_on_heads": lambda x, w: tf.matmul(ops.reshape(x, (-1, 3, 7)), w[:7, :2]),
    "scalar_weight": lambda x, w: x * ops.sigmoid(ops.mean(w)) + np.arange(WIDTH, dtype="f"),
    "top_k": lambda x, w: ops.top_k(x * w[0], 4)[0],
    "lookup": lambda x, w: ops.take(w, ops.cast(ops.abs(x[:, 0]), "int32"), axis=0) @ w * x,
    "large_lookup": lambda x, w: (
        tf.gather(ops.tile(w, (30, 1)), ops.cast(x[:, 0] ** 2 * 5, "int32")) @ w / 20
    ),
    "unused_input": lambda x, w: ops.zeros_like(x) + w[0],
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_other_ops(name):
    assert_like_tensorflow(FUNCTIONS[name])


@pytest.mark.parametrize("seed", usually(range(4), range(60)))
def test_random_expressions(seed):
    def expression(x, w):
        random, values = np.random.default_rng(seed), [x]
        for _ in range(12):
            a, b = (values[i] for i in random.integers(len(values), size=2))
            cut = int(random.integers(1, WIDTH))
            choices = [
                ops.tanh(a + b),
                ops.sigmoid(a) * b,
                ops.concatenate([a[:, cut:], b[:, :cut]], 1),
                ops.matmul(ops.tanh(a), w) / 8 + b,
                a - ops.mean(b[:, :cut], 1, keepdims=True),
                a * ops.tanh(b[:, cut : cut + 1] * w[cut]),
            ]
            values.append(choices[random.integers(len(choices))])
        return sum(values[-4:])

    assert_like_tensorflow(expression, seed)


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("Tanh", np.tanh),
        ("Exp", np.exp),
        ("Expm1", np.expm1),
        ("Log", np.log),
        ("Log1p", np.log1p),
        ("Sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("Softplus", lambda x: np.logaddexp(0, x)),
        ("Relu", lambda x: np.maximum(x, 0)),
        ("Relu6", lambda x: np.clip(x, 0, 6)),
    ],
)
def test_precision_over_the_whole_range(name, exact):
    assert name in ELEMENTWISE
    sizes = np.concatenate([np.geomspace(1e-30, 80, 4000), [0, 200, 1e30, np.inf, np.nan]])
    x = np.concatenate([sizes, -sizes]).astype("float32").reshape(1, 1, -1)
    op = getattr(tf.raw_ops, name)
    argument = "features" if name.startswith(("Relu", "Soft")) else "x"
    scan, inputs = make_scan(lambda x, w: op(**{argument: x}), tf.constant(x), tf.zeros(1))
    with np.errstate(all="ignore"):
        expected = exact(x.astype("float64")).astype("float32")
    np.testing.assert_allclose(scan.forward(inputs)[0][0], expected, rtol=6e-7, atol=1e-37)


@tf.custom_gradient
def straight_through(x):
    return tf.floor(x), lambda gradient: gradient


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, w: ops.arctan(x), "the op Atan"),
        (lambda x, w: x - ops.mean(x, axis=0), "across the rows"),
        (lambda x, w: x[:, :1] * x[:, 0], "across the rows"),
        (lambda x, w: ops.flip(x, 0), "across the rows"),
        (lambda x, w: ops.cumsum(x, 0), "across the rows"),
        (lambda x, w: straight_through(x), "a custom gradient"),
        (lambda x, w: x * straight_through(w[0]), "a custom gradient"),
        (lambda x, w: x + tf.random.normal([WIDTH]), "the op Random"),
        (lambda x, w: ops.cast(ops.cast(x, "float64") ** 2, "float32"), "float64"),
        (lambda x, w: ops.cast(ops.cast(x, "float16"), "float32"), "float16"),
        (lambda x, w: ops.cast(ops.cast(x, "uint8"), "float32"), "uint8"),
        (lambda x, w: ops.cast(ops.cast(x, "int32") + 2**25, "float32"), "whole numbers"),
        (lambda x, w: ops.cast(ops.square(ops.cast(x, "int32")), "float32"), "whole numbers"),
        (lambda x, w: x / ops.cast(ops.shape(x)[0], "float32"), "the batch size"),
    ],
)
def test_what_it_would_get_wrong_is_refused(function, reason):
    with pytest.raises(UnsupportedError, match=reason):
        make_scan(function, tf.zeros((1, 1, WIDTH)), tf.zeros((WIDTH, WIDTH)))


def assert_like_the_plain_loop(units, batch, tolerance=1e-4, **mode):
    layer = layers.Recurrent(cells.GRUCell(units), return_sequences=True)
    x = np.random.default_rng(units).normal(size=(batch, 30, 17)).astype("float32")
    layer.build(x.shape)
    with engine.override_mode(**mode):
        found = results_and_gradients(layer, layer, x)
    with layers.plain_loop():
        zoo.assert_close(found, results_and_gradients(layer, layer, x), tolerance)


@pytest.mark.parametrize("cpu", X86)
def test_each_x86_vector_width(cpu, monkeypatch):
    feature, lanes, registers = X86[cpu]
    if not (target.detect_host().x86 and llvm.get_host_cpu_features().get(feature)):
        pytest.skip(f"this processor lacks {feature}")
    chosen = target.Target(target.detect_host().triple, cpu, "", lanes, registers)
    monkeypatch.setattr(target, "detect_host", lambda: chosen)
    for units, batch in (70, 19), (1, 1):
        assert_like_the_plain_loop(units, batch)
    assert_like_tensorflow(
        lambda x, w: sum(FUNCTIONS[f](x, w) for f in ("layer_norm", "steps", "near_zero"))
    )


@pytest.mark.parametrize("units", usually([67], [1, 16, 33, 67, 128]))
def test_bfloat16_products_at_odd_sizes(units):
    assert_like_the_plain_loop(units, 15, tolerance=3e-2, bfloat16=True)


def test_the_neon_code_compiles():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    neon = target.Target("aarch64-unknown-linux-gnu", "", "", lanes=4, registers=32)

    def step(x, w):
        return ops.log_softmax(ops.tanh(x @ w) + w[0]) + ops.top_k(x, WIDTH)[0]

    program = make_scan(step, tf.zeros((1, 1, WIDTH)), tf.zeros((WIDTH, WIDTH)))[0].program
    modules = [
        write(program, neon).module
        for write in (time_loops.write_forward, time_loops.write_backward)
    ]
    for module in (*modules, matmul.write_routines(neon, bfloat16=False)):
        parsed, machine = target.optimize_module(module, neon)
        assert "fmla" in (assembly := machine.emit_assembly(parsed)) and ".4s" in assembly
