"""The CRF and its decoders, against a sum over every sequence of tags."""

from itertools import pairwise, product

import numpy as np
import pytest
import tensorflow as tf

from keras_seq.decoding.viterbi import decode_greedy, decode_viterbi
from keras_seq.losses.crf import FORBIDDEN, compute_marginals, crf_loss, mask_scores

TAGS, LENGTHS = 3, [4, 1, 3, 0]


def random_chain(seed, scale=1.0):
    draw = np.random.default_rng(seed)
    scores = scale * draw.normal(size=(len(LENGTHS), max(LENGTHS), 1 + TAGS))
    transitions = draw.normal(size=(1 + TAGS, 1 + TAGS))
    transitions[:2, 3] = FORBIDDEN  # as I- after the boundary or O
    mask = np.arange(max(LENGTHS)) < np.array(LENGTHS)[:, None]
    return tf.constant(scores), tf.constant(transitions), mask


def score_every_path(scores, transitions, length):
    paths = list(product(range(1, 1 + TAGS), repeat=length))
    visits = np.zeros((len(paths), *scores.shape))
    moves = np.zeros((len(paths), *transitions.shape))
    for index, path in enumerate(paths):
        visits[index, range(length), path] = 1
        for move in pairwise((0, *path, 0)):
            moves[index][move] += 1
    totals = tf.reduce_sum(visits * scores, [1, 2]) + tf.reduce_sum(moves * transitions, [1, 2])
    return paths, totals, visits


@pytest.mark.parametrize(("seed", "scale"), [(0, 1), (1, 3), (2, 100)])
def test_the_loss_and_its_gradients(seed, scale):
    scores, transitions, mask = random_chain(seed, scale)
    tags = np.int32(mask * np.array([2, 3, 3, 1]))
    upstream = tf.constant([1.0, -2.0, 0.5, 3.0], tf.float64)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([scores, transitions])
        found, expected = crf_loss(tags, scores, transitions), []
        for row, length in enumerate(LENGTHS):
            paths, totals, _ = score_every_path(scores[row], transitions, length)
            expected.append(-tf.nn.log_softmax(totals)[paths.index(tuple(tags[row, :length]))])
        expected = tf.stack(expected)
    np.testing.assert_allclose(found, expected, atol=1e-9)
    gradients = (tape.gradient(x, [scores, transitions], upstream) for x in (found, expected))
    for own, oracle in zip(*gradients, strict=True):
        np.testing.assert_allclose(own, oracle, atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_viterbi_finds_the_best_path_and_the_marginals_sum_over_all(seed):
    scores, transitions, mask = random_chain(seed)
    masked = mask_scores(scores, tf.constant(mask))
    best, marginals = decode_viterbi(masked, transitions), compute_marginals(masked, transitions)
    assert not best.numpy()[~mask].any()
    for row, length in enumerate(LENGTHS):
        paths, totals, visits = score_every_path(scores[row], transitions, length)
        assert tuple(best[row, :length].numpy()) == paths[np.argmax(totals)]
        expected = np.tensordot(tf.nn.softmax(totals), visits, 1)
        np.testing.assert_allclose(marginals[row, :length], expected[:length], atol=1e-9)


def test_greedy_decoding_takes_no_forbidden_step():
    transitions = random_chain(0)[1]
    scores = tf.constant([[[FORBIDDEN, 0, 50, 100]] * 2] * 2, tf.float64)
    found = decode_greedy(scores, transitions, tf.constant([1, 2]))
    assert found.numpy().tolist() == [[2, 3], [3, 3]]


def test_a_long_chain_stays_precise_in_float32():
    draw = np.random.default_rng(0)
    scores, transitions = draw.normal(0, 10, (1, 500, 5)), draw.normal(size=(5, 5))
    tags = np.int32(1 + scores[..., 1:].argmax(axis=2))
    exact = crf_loss(tags, scores, transitions)
    found = crf_loss(tags, np.float32(scores), np.float32(transitions))
    np.testing.assert_allclose(found, exact, 1e-3)
