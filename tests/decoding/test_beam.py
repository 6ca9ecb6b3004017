"""The search runs on a random recurrent model, whose every sequence can be scored by hand."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from keras_seq.decoding.beam import END, PAD, beam_search, penalise_loops, scheduled_inputs

SIZE, WIDTH = 5, 4
RANDOM = np.random.default_rng(0)
TABLE, LOOP, OUT = (
    RANDOM.normal(size=shape).astype("float32")
    for shape in ((SIZE, WIDTH), (WIDTH, WIDTH), (WIDTH, SIZE))
)
OUT[:, PAD] = OUT[:, 2:].mean(axis=1)  # never the likeliest
STATES = RANDOM.normal(size=(12, WIDTH)).astype("float32")


def step(tokens, states):
    after = tf.tanh(tf.gather(TABLE, tf.reshape(tokens, [-1])) + states[0] @ LOOP)
    return tf.reshape(after @ OUT, (*tf.unstack(tf.shape(tokens)), SIZE)), [after]


@tf.function(autograph=False, reduce_retracing=True)
def traced_search(states, limits, beam, penalty):
    return beam_search(step, [states], limits, beam, penalty)


def search(states, limits, beam, penalty):
    given = states, np.int32(limits), beam, float(penalty)
    tokens, scores = traced_search(*map(tf.constant, given))
    return [tuple(row[row != PAD]) for row in tokens.numpy()], scores.numpy()


def next_logs(state, tokens):
    for token in (END, *tokens):
        state = np.tanh(TABLE[token] + state @ LOOP)
    return log_softmax(state @ OUT)


def score(state, tokens, penalty):
    total = sum(next_logs(state, tokens[:time])[x] for time, x in enumerate(tokens))
    return total / ((5 + len(tokens)) / 6) ** penalty


@pytest.mark.parametrize("penalty", [0, 1, 4])
def test_a_beam_that_holds_everything_finds_the_best_sequence(penalty):
    limits = [5, 4, 2] * 4
    found, scores = search(STATES, limits, 200, penalty)
    for state, limit, tokens, value in zip(STATES, limits, found, scores, strict=True):
        every = [(*x, END) for n in range(1, limit) for x in itertools.product((2, 3, 4), repeat=n)]
        assert tokens == max(every, key=lambda x, state=state: score(state, x, penalty))
        assert value == pytest.approx(score(state, tokens, penalty), abs=1e-4)


def test_a_beam_of_one_is_greedy():
    for state, found in zip(STATES, search(STATES, [9] * 12, 1, 3)[0], strict=True):
        tokens = [2 + next_logs(state, [])[2:].argmax()]
        while tokens[-1] != END:
            tokens.append(next_logs(state, tokens).argmax() if len(tokens) < 8 else END)
        assert found == tuple(tokens)


def test_a_row_does_not_depend_on_the_others():
    limits = np.arange(12)
    found, scores = search(STATES, limits, 3, 2)
    assert found[:2] == [(), (END,)]
    for row in range(1, 12):
        assert search(STATES[row : row + 1], limits[row : row + 1], 3, 2)[0] == [found[row]]
        assert scores[row] == pytest.approx(score(STATES[row], found[row], 2), abs=1e-4)


def test_only_the_token_that_ends_a_third_turn_of_a_loop_is_discouraged():
    texts = np.random.default_rng(2).choice(np.int32([2, 3, 4]), (12, 30), p=[0.6, 0.3, 0.1])
    texts[0], texts[1] = np.resize([2, 3, 4, 4, 3, 3], 30), np.resize([2, 3, 3, 3, 3, 3, 4], 30)
    wary, states = penalise_loops(step, [STATES], 4.0)
    for time in range(30):
        tokens = tf.constant(texts[:, time, None])
        plain = step(tokens, states[0])[0]
        logits, states = wary(tokens, states)
        for row, token in itertools.product(range(12), (END, 2, 3, 4)):
            text = [*texts[row, : time + 1], token]
            loops = any(text[-3 * n :] == 3 * text[-n:] for n in range(1, 7))
            assert (plain - logits).numpy()[row, 0, token] == pytest.approx(4 * loops, abs=1e-5)


def test_scheduled_inputs_follow_the_earlier_choices():
    random = np.random.default_rng(1)
    previous, own = random.integers(2, SIZE, (12, 7), np.int32), random.random((12, 7)) < 0.5
    previous[:, 0] = END
    given = [tf.constant(STATES)], tf.constant(previous), tf.constant(own)
    found = scheduled_inputs(step, *given).numpy()
    for row, time in np.argwhere(own[:, 1:]):
        previous[row, time + 1] = next_logs(STATES[row], previous[row, 1 : time + 1]).argmax()
    np.testing.assert_array_equal(found, previous)
