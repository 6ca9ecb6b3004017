"""The path through cuDNN, against Keras's own call of the op and against a stand-in for it."""

import random
from itertools import product
from unittest import mock

import keras
import numpy as np
import pytest

if keras.backend.backend() != "tensorflow":
    pytest.skip("needs Keras's TensorFlow backend", allow_module_level=True)

import tensorflow as tf

from keras_seq import cells, layers
from keras_seq.layers import engine
from keras_seq.layers.engine import cudnn_support, plain
from keras_seq.layers.engine.cudnn_pass import CudnnPass
from keras_seq.layers.engine.dispatch import make_dynamic_specs
from tests import fake_cudnn as fake
from tests import zoo
from tests.fake_cudnn import fake_cudnn
from tests.support import usually

each = tf.nest.map_structure
SEQUENCES, ZEROS = {"return_sequences": True}, {"zero_output_for_mask": True}
CELLS = {
    "lstm": lambda **kw: cells.LSTMCell(4, **kw),
    "gru": lambda **kw: cells.GRUCell(4, **kw),
    "rnn_tanh": lambda **kw: cells.ElmanCell(4, **kw),
    "rnn_relu": lambda **kw: cells.ElmanCell(4, "relu", feedback="lateral", **kw),
}


class CalledError(Exception):
    pass


def engine_call(cell, flags=(), x=None, **arguments):
    """The recurrence, the specs and the operands that a layer hands to the engine."""
    layer = zoo.built(layers.Recurrent(cell, **dict(flags)))
    x = zoo.inputs() if x is None else x
    with (
        mock.patch.object(engine, "run", side_effect=CalledError) as run,
        pytest.raises(CalledError),
    ):
        layer.call(tf.constant(x), zoo.states_for(cell, len(x)), **arguments)
    recurrence, operands = run.call_args.args[0], each(tf.convert_to_tensor, run.call_args.args[1])
    if recurrence.config.carries_output:  # a layer starts it at zeros, which would hide a fault
        operands.carry[-1] = operands.carry[0] + 1

    return recurrence, make_dynamic_specs(operands), operands


def assert_like_the_plain_loop(recurrence, specs, operands, trainable=None, tolerance=2e-5, **how):
    trainable = tuple(range(len(operands.weights))) if trainable is None else trainable
    sources = operands.get_sources(trainable)
    with tf.GradientTape() as tape:
        tape.watch(sources)
        outputs, last = plain.run(recurrence, operands)
        results = each(tf.identity, last if outputs is None else [outputs, *last])
    draw = np.random.default_rng(4).normal
    seeds = [tf.cast(draw(size=x.shape), x.dtype) for x in results]
    expected = results, results, tape.gradient(results, sources, seeds, "zero")
    found = both_passes(recurrence, specs, operands, trainable, seeds, **how)
    assert each(lambda x: x.dtype, found) == each(lambda x: x.dtype, expected)
    zoo.assert_close(found, each(tf.convert_to_tensor, expected), tolerance)


def both_passes(recurrence, specs, operands, trainable, seeds, traced=False):
    passes = CudnnPass(recurrence, specs, trainable)

    def both(operands):
        results, saved = passes.forward(operands, True)
        return results, passes.forward(operands, False)[0], passes.backward(operands, saved, seeds)

    with fake_cudnn():
        return (tf.function(both, [specs], autograph=False) if traced else both)(operands)


LAYER_FLAGS = [SEQUENCES, SEQUENCES | ZEROS, {}, ZEROS]


@pytest.mark.parametrize(
    "case",
    usually(list(zip(CELLS, LAYER_FLAGS, strict=True)), list(product(CELLS, LAYER_FLAGS))),
    ids=str,
)
def test_any_mask_gives_the_plain_loops_results_and_gradients(case):
    (mode, flags), mask = case, zoo.awkward_mask()
    x = np.where(mask[..., None], zoo.inputs(), np.nan)
    call = engine_call(CELLS[mode](), flags | {"go_backwards": mode == "gru"}, x, mask=mask)
    assert_like_the_plain_loop(*call, traced=mode == "lstm" and flags == SEQUENCES)


@pytest.mark.parametrize("mode", usually(["gru"], ["lstm", "gru"]))
@pytest.mark.parametrize(
    "arguments", [{}, {"use_bias": False}, {"dropout": 0.5}, {"dtype": "float64"}], ids=str
)
def test_a_cells_arguments(mode, arguments):
    call = engine_call(CELLS[mode](**arguments), SEQUENCES, training=True)
    assert_like_the_plain_loop(*call, traced=mode == "gru" and "dropout" in arguments)


def test_mixed_precision_keeps_its_types_and_frozen_weights_get_no_gradient():
    x = tf.cast(zoo.inputs(), "bfloat16").numpy()
    call = engine_call(CELLS["lstm"](dtype="mixed_bfloat16"), SEQUENCES, x)
    assert_like_the_plain_loop(*call, trainable=(0, 2), tolerance=3e-2)


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_tokens(mode):
    mask, draws = zoo.awkward_mask(), np.random.default_rng(0)
    tokens = np.where(mask, draws.integers(7, size=mask.shape), 99)
    table = tf.constant(draws.normal(size=(7, zoo.FEATURES)), "float32")
    call = engine_call(CELLS[mode](), SEQUENCES, tokens, mask=mask, embeddings=table)
    assert_like_the_plain_loop(*call, traced=mode == "gru")


def test_one_tensor_as_both_states_gets_a_gradient_as_each():
    recurrence, specs, operands = engine_call(CELLS["lstm"](), SEQUENCES)
    h, seeds = operands.carry[0], each(tf.ones_like, [tf.zeros((5, 9, 4)), *operands.carry])
    carries = [h, h], [h, h + 0]
    zoo.assert_close(
        *(both_passes(recurrence, specs, operands._replace(carry=x), (), seeds) for x in carries)
    )


@pytest.mark.parametrize("shape", [(0, 9), (5, 0)])
@pytest.mark.parametrize("masked", [False, True])
def test_without_rows_or_steps_the_carry_and_its_gradient_pass_through(shape, masked):
    mask = np.ones(shape, bool) if masked else None
    call = engine_call(CELLS["lstm"](), SEQUENCES, zoo.inputs(*shape), mask=mask)
    weights, _, series, carry = call[2]
    seeds = [tf.zeros((*shape, 4)), *carry]
    gradients = [each(tf.zeros_like, weights), series["inputs"], carry]
    zoo.assert_close(both_passes(*call, (0, 1, 2), seeds), [seeds, seeds, gradients])


def keras_twin(mode, cell, monkeypatch):
    """Keras's own layer with the cell's weights, taking the path that it takes on a GPU."""
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: ["GPU:0"])
    kind = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}[mode]
    twin = kind(cell.units, return_sequences=True, use_cudnn=True)
    twin.build((None, None, zoo.FEATURES))
    twin.set_weights(cell.get_weights())
    return twin


def traced_ops(function):
    """The attributes of the two ops in a trace, and the values of the forward op's inputs."""
    found = {}

    def traced():
        function()
        found.update({x.type: x for x in tf.compat.v1.get_default_graph().get_operations()})

    graph = tf.compat.v1.wrap_function(traced, [])
    values = graph.prune([], list(found["CudnnRNNV3"].inputs))()  # the op itself needs a GPU
    ops = found["CudnnRNNV3"], found["CudnnRNNBackpropV3"]
    return [{x.name: op.get_attr(x.name) for x in op.op_def.attr} for op in ops], values


@pytest.mark.parametrize("mode", ["lstm", "gru"])
@pytest.mark.parametrize("masked", [False, True])
def test_the_op_is_called_as_keras_calls_it(mode, masked, monkeypatch):
    live = tf.sequence_mask([9, 1, 4, 9, 7])
    x, mask = zoo.inputs() * live.numpy()[..., None], live if masked else None
    recurrence, specs, operands = engine_call(CELLS[mode](), SEQUENCES | ZEROS, x, mask=mask)
    twin = keras_twin(mode, recurrence.cell, monkeypatch)

    def theirs():
        inputs = tf.constant(x)
        tf.gradients(twin(inputs, initial_state=operands.carry, mask=mask), inputs)

    def ours():
        passes = CudnnPass(recurrence, specs, (0, 1, 2))
        results, saved = passes.forward(operands, True)
        passes.backward(operands, saved, results)

    (attributes, inputs), expected = traced_ops(ours), traced_ops(theirs)
    assert attributes == expected[0]
    for found, wanted in zip(inputs, expected[1], strict=True):
        np.testing.assert_array_equal(found.numpy(), wanted.numpy(), strict=True)


@pytest.mark.parametrize("mode", ["lstm", "gru"])
def test_the_fake_serves_keras_too(mode, monkeypatch):
    cell = zoo.built(layers.Recurrent(CELLS[mode]())).cell
    x, states = zoo.inputs(), zoo.states_for(cell)
    with fake_cudnn() as calls:
        found = keras_twin(mode, cell, monkeypatch)(x, initial_state=each(tf.constant, states))
    assert calls == ["CudnnRNNV3"]
    zoo.assert_close(found, zoo.oracle(mode, cell.get_weights(), x, states)[0])


class OwnLSTM(cells.LSTMCell):
    pass


@pytest.mark.parametrize(
    ("cell", "flags", "reason"),
    [
        (lambda: cells.JordanCell(4), {}, "no JordanCell"),
        (lambda: OwnLSTM(4), {}, "no OwnLSTM"),
        (lambda: cells.ElmanCell(4, "relu6"), {}, "this activation"),
        (lambda: cells.GRUCell(4, "relu"), {}, "this activation"),
        (lambda: cells.GRUCell(4, reset_after=False), {}, "these gates"),
        (lambda: cells.LSTMCell(4, recurrent_activation="hard_sigmoid"), {}, "these gates"),
        (lambda: cells.LSTMCell(4), {"use_cudnn": False}, "use_cudnn=False"),
        (lambda: cells.ElmanCell(4, feedback="direct"), {}, "direct feedback"),
        (lambda: cells.GRUCell(4, recurrent_dropout=0.1), {}, "recurrent dropout"),
        (lambda: cells.GRUCell(4), {"recompute": True}, "recompute"),
        (lambda: cells.GRUCell(4, dtype="float16"), {}, "float16"),
    ],
)
def test_what_cudnn_cannot_express(cell, flags, reason):
    assert reason in cudnn_support.unsupported_reason(
        *engine_call(cell(), flags, training=True)[:2]
    )


def test_recurrent_dropout_rules_cudnn_out_only_in_training():
    with fake_cudnn():
        assert not cudnn_support.unsupported_reason(
            *engine_call(CELLS["gru"](recurrent_dropout=0.1))[:2]
        )


@pytest.mark.parametrize("mode", CELLS)
def test_the_check_allows_for_tf32_runs_once_and_leaves_no_trace(mode):
    call = engine_call(CELLS[mode]())[:2]
    seeds = random.getstate()

    def traced():
        assert cudnn_support.unsupported_reason(*call) is None and len(calls) == 3
        assert cudnn_support.unsupported_reason(*call) is None and len(calls) == 3

    with fake_cudnn(tf32=True) as calls:
        graph = tf.function(traced, autograph=False).get_concrete_function().graph
    assert not graph.get_operations() and random.getstate() == seeds


@pytest.mark.parametrize("fault", ["biases", "gradient", "no kernel"])
def test_a_cudnn_that_differs_or_fails_is_not_used(fault, monkeypatch):
    unpacked, backward = fake.unpacked, fake.backward
    call = engine_call(CELLS["gru"]())[:2]
    if fault == "biases":
        monkeypatch.setattr(fake, "unpacked", lambda *x: [unpacked(*x)[i] for i in (0, 1, 3, 2)])
    if fault == "gradient":
        monkeypatch.setattr(fake, "backward", lambda *x, **y: [0.9 * z for z in backward(*x, **y)])
    real, cause = tf.raw_ops.CudnnRNNV3, "fails" if fault == "no kernel" else "differs"
    with fake_cudnn(), pytest.warns(match=f"gru {cause}.*XLA loops") as warned:
        if fault == "no kernel":
            if tf.config.get_visible_devices("GPU"):
                pytest.skip("the op has a kernel here")
            tf.raw_ops.CudnnRNNV3 = real
        assert cause in cudnn_support.unsupported_reason(
            *call
        ) and cause in cudnn_support.unsupported_reason(*call)
    assert len(warned) == 1
