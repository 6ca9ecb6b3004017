"""Each way that the engine can run a layer, against the plain loop's results and gradients."""

import gc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq import InputError, cells, layers
from keras_seq.layers import engine
from keras_seq.layers.engine import dispatch
from keras_seq.layers.engine.native import buffers, kernel, target, threads
from keras_seq.layers.engine.recurrence import BLOCK
from keras_seq.layers.engine.xla import time_blocks
from tests import zoo
from tests.backends import results_and_gradients
from tests.fake_cudnn import fake_cudnn
from tests.layers.test_conformance import WHOLE, make
from tests.support import usually

ZEROS = {"zero_output_for_mask": True}
FLAGS = [WHOLE, WHOLE | ZEROS, {}, ZEROS]


@pytest.fixture
def on_xla():
    with engine.override_mode(xla=True):
        yield


@pytest.fixture
def native_calls(monkeypatch):
    """The names of the native passes that have run."""
    calls = []
    for name in ("forward", "backward"):

        def counted(*args, name=name, run=getattr(kernel.Kernel, name), **kwargs):  # noqa: B008
            calls.append(name)
            return run(*args, **kwargs)

        monkeypatch.setattr(kernel.Kernel, name, counted)
    return calls


def assert_like_the_plain_loop(layer, mask, tolerance=1e-4, open_length=False, **mode):
    x, states = zoo.inputs(*mask.shape), zoo.states_for(layer.cell, len(mask))

    def call(x, mask, states):
        return layer(x, initial_state=states, mask=mask)

    steps = None if open_length else mask.shape[1]
    specs = [tf.TensorSpec((None, steps, zoo.FEATURES)), tf.TensorSpec((None, steps), tf.bool)]
    graph = tf.function(call, [*specs, [tf.TensorSpec((None, s.shape[1])) for s in states]])
    with engine.override_mode(**mode):
        found = results_and_gradients(lambda x, states: graph(x, mask, states), layer, x, states)
    with layers.plain_loop():
        expected = results_and_gradients(lambda x, states: call(x, mask, states), layer, x, states)
    zoo.assert_close(found, expected, tolerance)
    return found, expected


def mask_both_ends(steps, batch=zoo.BATCH):
    """Every row masks the first 3 steps and the last third."""
    mask = zoo.awkward_mask(batch, steps)
    mask[:, :3] = mask[:, -steps // 3 :] = False
    return mask


def gradients_of(layer):
    def gradients(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    return gradients


@pytest.mark.parametrize("flags", FLAGS, ids=str)
@pytest.mark.parametrize("recompute", [False, True])
def test_masked_steps_are_skipped_unnoticed_on_several_threads(flags, recompute, monkeypatch):
    monkeypatch.setattr(kernel, "_MIN_SHARD_WORK", 1)
    monkeypatch.setattr(threads, "CORES", 3)
    mask = mask_both_ends(110, batch=14)
    mask[5, -1] = True
    layer = make("odd", recompute=recompute, **flags)
    assert_like_the_plain_loop(layer, mask, open_length=True, internal=True)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_second_core_shares_a_small_batchs_products_and_changes_no_bit(bfloat16, monkeypatch):
    layer, x = layers.GRU(170, return_sequences=True, recompute=bfloat16), zoo.inputs(2, 200)
    layer.build(x.shape)
    found, helpers, helper_thread = [], [], threads.helper_thread
    monkeypatch.setattr(threads, "helper_thread", lambda x: helpers.append(x) or helper_thread(x))
    for cores in 1, 2:
        monkeypatch.setattr(threads, "CORES", cores)
        with engine.override_mode(bfloat16=bfloat16):
            found.append(results_and_gradients(layer, layer, x))
    assert list(map(bool, helpers)) == [False, False, True, True]
    zoo.assert_close(*found, tolerance=0)


def test_a_batch_that_is_all_padding_keeps_its_state():
    assert_like_the_plain_loop(make("lstm", **WHOLE), np.zeros((5, 9), bool), internal=True)


@pytest.mark.parametrize("recompute", [False, True])
@pytest.mark.parametrize("shape", [(0, 4), (3, 0)])
def test_no_rows_or_no_steps_give_zero_gradients(shape, recompute):
    layer = make("gru", recompute=recompute, return_sequences=True)
    assert not any(np.any(x) for x in gradients_of(layer)(zoo.inputs(*shape)))


@pytest.mark.parametrize(
    "name", usually(["odd"], ["lstm", "jordan", "odd", "min_gru", "gru_reset_before"])
)
@pytest.mark.parametrize("steps", [9, 70])
def test_the_xla_loops(name, steps, on_xla):
    layer, mask = make(name, **WHOLE), mask_both_ends(steps)
    assert_like_the_plain_loop(layer, mask, open_length=steps > 9)


@pytest.mark.parametrize("name", usually(["odd"], ["gru", "odd", "feedback_stack", "min_gru"]))
def test_recomputing_on_the_xla_loops(name, on_xla):
    assert_like_the_plain_loop(make(name, recompute=True, **WHOLE), zoo.awkward_mask(33, 70))


@pytest.mark.parametrize("path", usually(["native"], ["native", "XLA"]))
@pytest.mark.parametrize("name", ["lstm", "odd"])
def test_bfloat16_products_leave_results_in_float32(name, path):
    found, exact = assert_like_the_plain_loop(
        make(name, **WHOLE),
        zoo.awkward_mask(),
        8e-2,
        bfloat16=True,
        internal=True,
        xla=path == "XLA",
    )
    assert {x.dtype for x in tf.nest.flatten(found)} == {tf.float32}
    rounded = not np.allclose(found[0][0], exact[0][0], atol=1e-5)
    assert rounded == (path == "XLA" or target.detect_host().bfloat16)


@pytest.mark.filterwarnings("error:.*XLA loops")
@pytest.mark.parametrize("name", ["min_gru", "gru_reset_before"])
@pytest.mark.parametrize("policy", usually(["mixed_float16"], ["mixed_float16", "mixed_bfloat16"]))
def test_a_step_that_does_not_call_recur_runs_natively(name, policy, native_calls):
    arguments = {"dtype": policy, "dropout": 0.3, "recurrent_dropout": 0.3, "seed": 5}
    fast, plain = (make(name, arguments, recompute=True, **WHOLE) for _ in range(2))
    x = zoo.inputs(steps=40)
    found = results_and_gradients(lambda x: fast(x, training=True), fast, x)
    assert native_calls == ["forward", "backward"]
    with layers.plain_loop():
        expected = results_and_gradients(lambda x: plain(x, training=True), plain, x)
    zoo.assert_close(found, expected, 8e-2 if policy == "mixed_bfloat16" else 1e-2)


def test_no_batch_size_or_length_compiles_again(monkeypatch):
    layer = make("gru", return_sequences=True)
    gradients_of(layer)(zoo.inputs())
    monkeypatch.setattr(kernel, "CompiledModule", lambda *_: pytest.fail("compiled again"))
    same_shape = make("gru", return_sequences=True)
    for size in range(1, 30):
        gradients_of(same_shape)(zoo.inputs(size, 40 - size))


@pytest.mark.slow
def test_a_thousand_lengths_cause_a_bounded_number_of_xla_compilations(on_xla):
    layer, x = zoo.built(layers.Elman(2, return_sequences=True)), zoo.inputs(batch=1, steps=1000)
    whole = layer(x)
    for length in range(1, 1001):
        zoo.assert_close(layer(x[:, :length]), whole[:, :length])
    (recurrence,) = layer._recurrences._by_config.values()
    (block,) = (x._block for x in recurrence.passes.values())
    # With its time axis fixed, XLA compiles a trace once for each batch size.
    traces = block.forward._list_all_concrete_functions()
    lengths = {x.structured_input_signature[0][0].series["inputs"].shape[1] for x in traces}
    assert lengths == {*time_blocks.SINGLE_BLOCK_SIZES, BLOCK}
    assert block.forward.experimental_get_tracing_count() == len(lengths)


def test_one_trace_runs_natively_here_and_in_standard_ops_under_xla_and_in_an_export(native_calls):
    layer, x = make("lstm"), tf.constant(zoo.inputs())
    with layers.plain_loop():
        expected = gradients_of(layer)(x)
    graph = tf.function(gradients_of(layer)).get_concrete_function(x)
    zoo.assert_close(graph(x), expected)
    assert native_calls == ["forward", "backward"]

    zoo.assert_close(tf.function(lambda x: graph(x), jit_compile=True)(x), expected)
    assert len(native_calls) == 2
    module = tf.Module()
    module.weights, module.gradients = [x.value for x in layer.weights], graph
    tf.saved_model.save(module, "saved")
    assert b"PyFunc" not in Path("saved/saved_model.pb").read_bytes()


@pytest.mark.parametrize("name", usually(["odd"], zoo.EVERY))
def test_the_standard_ops_are_right_where_nothing_is_substituted(name, native_calls):
    tf.config.optimizer.set_experimental_options({"implementation_selector": False})
    try:
        assert_like_the_plain_loop(make(name, **WHOLE), zoo.awkward_mask())
    finally:
        tf.config.optimizer.set_experimental_options({"implementation_selector": True})
    assert not native_calls


def test_fit_and_predict_run_natively_and_export_does_not(native_calls):
    x = zoo.inputs()
    model = keras.Sequential([keras.Input((None, zoo.FEATURES)), layers.GRU(2)])
    model.compile("sgd", "mse")
    model.fit(x, x[:, 0, :2], verbose=0)
    assert native_calls[-2:] == ["forward", "backward"]
    native_calls.clear()
    expected = model.predict(x, verbose=0)
    assert native_calls
    model.export("saved", verbose=False)
    graph = Path("saved/saved_model.pb").read_bytes()
    assert b"PyFunc" not in graph and b"XlaDynamicUpdateSlice" not in graph
    loaded = tf.saved_model.load("saved")
    zoo.assert_close(loaded.serve(x), expected)


def test_a_layer_called_twice_under_one_tape_and_differentiated_twice():
    layer, x = zoo.built(layers.LSTM(40, return_sequences=True)), tf.constant(zoo.inputs(16, 30))

    def twice():
        with tf.GradientTape(persistent=True) as tape:
            loss = tf.reduce_sum(layer(x) * layer(-2 * x))
        return [tape.gradient(loss, layer.trainable_weights) for _ in range(2)]

    with layers.plain_loop():
        expected = twice()
    zoo.assert_close([twice(), tf.function(twice)()], [expected] * 2, 1e-4)


@pytest.mark.parametrize("control", ["while_loop", "cond"])
def test_gradients_of_a_layer_inside_control_flow(control, native_calls):
    layer, x = make("gru"), tf.constant(zoo.inputs())

    def gradients(go):
        def once(state):
            return layer(x, initial_state=state)

        with tf.GradientTape() as tape:
            state = tf.zeros((zoo.BATCH, 4))
            if control == "cond":
                state = tf.cond(go, lambda: once(state), lambda: state)
            else:
                state = tf.while_loop(
                    lambda _: go, lambda x: [once(x)], [state], maximum_iterations=3
                )
        return tape.gradient(state, layer.trainable_weights)

    with layers.plain_loop():
        expected = gradients(tf.constant(True))
    zoo.assert_close(tf.function(gradients, autograph=False)(tf.constant(True)), expected)
    assert "backward" in native_calls


def test_a_changed_attribute_of_the_cell_counts_from_the_next_call():
    layer, x = make("reservoir"), zoo.inputs()
    before = layer(x)
    layer.cell.leak_rate = 0.9
    with layers.plain_loop():
        expected = layer(x)
    zoo.assert_close(layer(x), expected)
    assert not np.allclose(before, expected, atol=1e-2)


def test_calls_from_several_threads_share_nothing():
    graph = tf.function(gradients_of(zoo.built(layers.GRU(48))))
    batches = [tf.constant(zoo.inputs(32, 50, seed)) for seed in range(8)]
    expected = [graph(x) for x in batches]
    with ThreadPoolExecutor(8) as pool:
        zoo.assert_close(list(pool.map(graph, batches * 5)), expected * 5, tolerance=0)


def test_a_loop_inside_one_graph_reuses_its_memory(monkeypatch):
    layer, x = zoo.built(layers.Elman(64, return_sequences=True)), tf.constant(zoo.inputs(32, 32))
    blocks, take = [], buffers._take_block
    monkeypatch.setattr(
        buffers, "_take_block", lambda size: blocks.append(take(size)) or blocks[-1]
    )

    def body(step, total):
        return step + 1, total + tf.reduce_sum(layer(x + total * 0))

    gc.collect()
    tf.function(lambda: tf.while_loop(lambda step, _: step < 100, body, (0, 0.0)))()
    assert len(blocks) >= 100 and len(set(map(id, blocks))) < 20


@pytest.mark.parametrize("wrong", ["mask", "state", "teacher"])
def test_a_shape_that_shows_only_when_the_graph_runs_is_an_error(wrong):
    layer = make("jordan")
    given = {"mask": np.ones((5, 9), bool), "state": np.ones((5, 4), "f")}
    given["teacher"] = np.ones((5, 9, 4), "f")
    specs = {
        name: tf.TensorSpec([None] * min(x.ndim, 2) + [4] * (x.ndim - 2), x.dtype)
        for name, x in given.items()
    }
    specs["state"] = tf.TensorSpec((None, 4))

    @tf.function(input_signature=[tf.TensorSpec((None, None, zoo.FEATURES)), specs])
    def call(x, given):
        return layer(x, [given["state"]], given["mask"], teacher=given["teacher"])

    call(zoo.inputs(), given)
    with pytest.raises(tf.errors.OpError, match="must have shapes"):
        call(zoo.inputs(), given | {wrong: given[wrong][:3]})


def test_a_token_outside_the_table_is_an_error_unless_it_is_masked():
    layer, table, tokens = make("gru"), tf.constant(zoo.inputs()[0]), tf.constant([[1, 9, 2]])
    with pytest.raises(InputError, match="Token 9 is outside"):
        layer(tokens, embeddings=table)
    masked = layer(tokens, embeddings=table, mask=tokens < 9)
    zoo.assert_close(masked, layer(tf.constant([[1, 2]]), embeddings=table))


@pytest.mark.parametrize("name", usually(["lstm", "elman_lateral", "jordan_classic"], zoo.EVERY))
def test_nan_reaches_its_own_rows_outputs_and_the_gradients(name):
    layer, x = make(name, return_sequences=True), zoo.inputs()
    x[2, -2, 1] = np.nan
    (outputs,), (d_x, *d_weights) = results_and_gradients(layer, layer, x)
    assert np.argwhere(np.isnan(outputs).all(axis=2)).tolist() == [[2, 7], [2, 8]]
    assert np.isfinite(np.delete(d_x, 2, axis=0)).all()
    assert not d_weights or any(np.isnan(gradient).any() for gradient in d_weights)


def test_a_step_without_native_code_says_why_and_runs_on_the_xla_loops():
    class Angular(cells.ElmanCell):
        def step(self, projected, states):
            h = keras.ops.arctan(projected + self.recur(states[0]))
            return h, [h]

    with pytest.warns(UserWarning, match="Angular runs on the XLA loops.*the op Atan"):
        assert_like_the_plain_loop(zoo.built(layers.Recurrent(Angular(4))), zoo.awkward_mask())


def test_on_a_gpu_cudnn_runs_what_it_can_and_stays_out_of_a_callers_graph(monkeypatch):
    with fake_cudnn(), engine.override_mode(gpu=True):
        monkeypatch.setattr(dispatch, "_is_on_cpu", lambda values: False)
        layer, other = make("lstm", **WHOLE), make("jordan")
        assert not layer.supports_jit and other.supports_jit
        assert_like_the_plain_loop(layer, zoo.awkward_mask(), internal=True)
        graph = tf.function(lambda x: layer(x)).get_concrete_function(zoo.inputs()).graph
        table, tokens = tf.random.normal((600, zoo.FEATURES)), tf.constant([[599, 3]])
        zoo.assert_close(layer(tokens, embeddings=table), layer(tf.gather(table, tokens)))
    passes = [x for y in layer._recurrences._by_config.values() for x in y.passes.values()]
    assert {type(x).__name__ for x in passes} == {"CudnnPass", "SelectorPass"}
    assert not any(word in str(graph.as_graph_def()) for word in ("PyFunc", "Cudnn"))
