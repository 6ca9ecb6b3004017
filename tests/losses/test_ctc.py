from itertools import groupby, product

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from keras_seq.layers import engine
from keras_seq.losses import ctc, ctc_loss
from tests.gpu import host_waits


def with_gradient(function, logits):
    logits = tf.constant(logits)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        losses = function(logits)
        total = tf.reduce_sum(losses * tf.range(1, len(losses) + 1, dtype=losses.dtype))
    return losses.numpy(), tape.gradient(total, logits).numpy()


def case(seed, time=24):
    """All of one padded shape, so that they share a compilation."""
    random = np.random.default_rng(seed)
    lengths, frames = random.integers(1, 8, 6), random.integers(15, time + 1, 6)
    labels = random.integers(1, 4, (6, 7)) * (np.arange(7) < lengths[:, None])
    return labels, 3 * random.standard_normal((6, time, 4), np.float32), lengths, frames


@pytest.mark.parametrize("seed", range(3))
def test_loss_and_gradient_are_tensorflows(seed):
    labels, logits, lengths, frames = case(seed)
    ours = with_gradient(lambda x: ctc_loss(labels, x, frames), logits)
    sparse = tf.cast(tf.sparse.from_dense(labels), tf.int32)
    theirs = with_gradient(
        lambda x: tf.nn.ctc_loss(sparse, x, lengths, frames.astype("i"), False, blank_index=0),
        logits,
    )
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-5)
    np.testing.assert_allclose(ours[1], theirs[1], atol=2e-4)


def test_the_loss_sums_every_path():
    logits = case(0)[1][:, :5]
    labels = [[], [1], [2, 2], [1, 2, 1], [3, 3, 3], [1, 1, 2, 2]]
    chances, wanted = scipy.special.softmax(logits.astype(float), axis=2), np.zeros(6)
    for path in product(range(4), repeat=5):
        if (read := [x for x, _ in groupby(path) if x]) in labels:
            wanted[labels.index(read)] += chances[labels.index(read), range(5), path].prod()
    padded = [label + [0] * (7 - len(label)) for label in labels]
    losses, gradient = with_gradient(lambda x: ctc_loss(padded, x), logits)
    np.testing.assert_allclose(np.exp(-losses), wanted, rtol=1e-4)
    assert [ctc.count_required_frames(label) for label in labels] == [0, 1, 3, 3, 5, 6]
    assert losses[5] == np.inf and not gradient[5].any() and gradient[4].any()


def test_padded_frames_do_not_count_whatever_they_hold():
    labels, logits, _, frames = case(1)
    padding = np.arange(24) >= frames[:, None]
    clean = with_gradient(lambda x: ctc_loss(labels, x, frames), logits)
    logits[padding] = np.nan
    dirty = with_gradient(lambda x: ctc_loss(labels, x, frames), logits)
    np.testing.assert_array_equal(clean[0], dirty[0])
    assert padding.any() and not dirty[1][padding].any()
    logits[0, 0] = np.nan
    assert not np.isfinite(ctc_loss(labels, logits, frames)[0])


def test_extreme_logits_stay_finite():
    labels, logits, _, frames = case(2)
    losses, gradient = with_gradient(lambda x: ctc_loss(labels, x, frames), 100 * np.sign(logits))
    assert np.isfinite(losses).all() and losses.max() > 500
    np.testing.assert_allclose(gradient.sum(axis=2), 0, atol=1e-4)


def test_lengths_are_padded_to_few_shapes_in_proportion():
    for sizes in (ctc._FRAME_BUCKETS, ctc._LABEL_BUCKETS):
        lengths = range(40, 1000, 13)
        padded = [ctc._pad_to_bucket(tf.zeros((1, length)), sizes).shape[1] for length in lengths]
        assert len(set(padded)) <= 15
        assert all(x <= y < 2 * x for x, y in zip(lengths, padded, strict=True))


def test_on_a_gpu_the_same_loss_comes_without_waiting_for_the_host():
    labels, logits, _, frames = case(0)
    wanted = with_gradient(lambda x: ctc_loss(labels, x, frames), logits)
    with engine.override_mode(gpu=True):
        found = with_gradient(lambda x: ctc_loss(labels, x, frames), logits)
        compiled = tf.function(lambda x, y: ctc_loss(labels, x, y), jit_compile=True)
        assert not host_waits(compiled, tf.constant(logits), tf.constant(frames))
    for ours, theirs in zip(found, wanted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
