"""Each way that the engine can run a layer, against the plain loop's results and gradients."""

import numpy as np
import pytest
import tensorflow as tf

from keras_seq import layers
from keras_seq.layers import engine
from tests import zoo
from tests.backends import results_and_gradients
from tests.layers.test_conformance import WHOLE, make
from tests.support import usually

ZEROS = {"zero_output_for_mask": True}


def assert_like_the_plain_loop(layer, mask, tolerance=1e-4, open_length=False, **mode):
    x, states = zoo.inputs(*mask.shape), zoo.states_for(layer.cell, len(mask))

    def call(x, mask, states):
        return layer(x, initial_state=states, mask=mask)

    steps = None if open_length else mask.shape[1]
    specs = [tf.TensorSpec((None, steps, zoo.FEATURES)), tf.TensorSpec((None, steps), tf.bool)]
    graph = tf.function(call, [*specs, [tf.TensorSpec((None, s.shape[1])) for s in states]])
    with engine.switched(**mode):
        found = results_and_gradients(lambda x, states: graph(x, mask, states), layer, x, states)
    with layers.plain_loop():
        expected = results_and_gradients(lambda x, states: call(x, mask, states), layer, x, states)
    zoo.assert_close(found, expected, tolerance)
    return found, expected


def with_idle_ends(steps):
    """Every row masks the first 3 steps and the last third."""
    mask = zoo.awkward_mask(steps=steps)
    mask[:, :3] = mask[:, -steps // 3 :] = False
    return mask


@pytest.mark.parametrize(
    "flags",
    usually([WHOLE | ZEROS, {}], [WHOLE, WHOLE | ZEROS, {}, ZEROS]),
    ids=str,
)
@pytest.mark.parametrize("open_length", [pytest.param(False, marks=pytest.mark.slow), True])
def test_steps_that_every_row_masks_are_skipped_unnoticed(flags, open_length):
    layer = make("odd", **flags)
    assert_like_the_plain_loop(layer, with_idle_ends(110), open_length=open_length)


def test_a_batch_that_is_all_padding_keeps_its_state():
    assert_like_the_plain_loop(make("lstm", **WHOLE), np.zeros((5, 9), bool))


@pytest.mark.parametrize("name", usually(["odd"], ["lstm", "jordan", "odd"]))
@pytest.mark.parametrize("steps", [9, 70])
def test_the_path_for_a_gpu(name, steps):
    layer, mask = make(name, **WHOLE), with_idle_ends(steps)
    assert_like_the_plain_loop(layer, mask, open_length=steps > 9, gpu=True)


@pytest.mark.parametrize("name", usually(["odd"], ["gru", "odd", "feedback_stack"]))
def test_recomputing_changes_nothing(name):
    assert_like_the_plain_loop(make(name, recompute=True, **WHOLE), zoo.awkward_mask(33, 70))


@pytest.mark.parametrize("name", ["lstm", "odd"])
def test_bfloat16_products_leave_results_in_float32(name):
    found, exact = assert_like_the_plain_loop(
        make(name, **WHOLE), zoo.awkward_mask(), 8e-2, bfloat16=True
    )
    assert {x.dtype for x in tf.nest.flatten(found)} == {tf.float32}
    assert not np.allclose(found[0][0], exact[0][0], atol=1e-5)
