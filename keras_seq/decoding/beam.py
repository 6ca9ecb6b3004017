"""Beam search for a whole batch in one graph, and the inputs of scheduled sampling."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_seq._compat import stop_recording
from keras_seq._types import Nest, Tensor

PAD, END = 0, 1  # END also starts a sequence
_IMPOSSIBLE = float("-inf")
_MAX_LOOP_LENGTH = 6  # tokens

# (tokens [rows, beams], states [rows * beams, size] each) -> (logits [rows, beams, tokens], states)
Step = Callable[[Tensor, Nest], tuple[Tensor, Nest]]

_map = tf.nest.map_structure


class _Alive(NamedTuple):
    tokens: Tensor  # [rows, beams, time + 1]
    log_probs: Tensor  # [rows, beams], the best first
    states: Nest


class _Finished(NamedTuple):
    tokens: Tensor  # [rows, time], of the best
    scores: Tensor
    count: Tensor
    done: Tensor  # this row's search is over, though the loop goes on for other rows


def beam_search(
    step: Step, states: Nest, limits: Tensor, beam: Tensor, length_penalty: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's best tokens [rows, time], ending in END and then PAD, and their score.

    The score of n tokens, END included, is log p / ((5 + n) / 6) ^ length_penalty (Wu et al. 2016).
    `states` are [rows, size] each, and `limits` bounds each row's n. END comes first only if
    nothing else fits, and a limit of 0 gives padding alone. A beam of 1 is greedy.
    """
    rows = tf.size(limits)

    def length_divisor(length: Tensor) -> Tensor:
        return ((5 + tf.cast(length, tf.float32)) / 6) ** length_penalty

    def advance(length: Tensor, alive: _Alive, finished: _Finished) -> Nest:
        logits, after = step(alive.tokens[:, :, -1], alive.states)
        size = logits.shape[-1]
        last, vocabulary = (length >= limits)[:, None], tf.range(size)
        allowed = tf.where(vocabulary == END, last | (length > 1), (vocabulary != PAD) & ~last)
        log_probs = tf.where(
            allowed[:, None], alive.log_probs[..., None] + tf.nn.log_softmax(logits), _IMPOSSIBLE
        )
        # Twice the beam, since as many as half of these may end.
        log_probs, indices = tf.math.top_k(tf.reshape(log_probs, (rows, -1)), 2 * beam)
        parents, tokens = indices // size, indices % size
        grown = tf.concat([_gather(alive.tokens, parents), tokens[..., None]], axis=2)

        ends = ((tokens == END) & (log_probs > _IMPOSSIBLE) & ~finished.done[:, None])[:, :beam]
        scores = tf.where(ends, log_probs[:, :beam] / length_divisor(length), _IMPOSSIBLE)
        better = tf.reduce_max(scores, axis=1) > finished.scores
        newest = _gather(grown, tf.argmax(scores, axis=1))[:, 1:]
        best = tf.where(better[:, None], newest, tf.pad(finished.tokens, [[0, 0], [0, 1]]))
        scores = tf.maximum(finished.scores, tf.reduce_max(scores, axis=1))
        count = finished.count + tf.reduce_sum(tf.cast(ends, tf.int32), axis=1)

        log_probs, kept = tf.math.top_k(tf.where(tokens == END, _IMPOSSIBLE, log_probs), beam)
        sources = tf.reshape(_gather(parents, kept) + beam * tf.range(rows)[:, None], [-1])
        alive = _Alive(
            _gather(grown, kept), log_probs, _map(lambda x: tf.gather(x, sources), after)
        )
        # Stop when no alive beam can win, or when `beam` have finished and the best of them leads.
        decided = scores >= log_probs[:, 0] / length_divisor(tf.where(count < beam, limits, length))
        done = finished.done | decided | (length >= limits)
        return length + 1, alive, _Finished(best, scores, count, done)

    first = tf.tile(tf.one_hot([0], beam, 0.0, _IMPOSSIBLE), (rows, 1))
    start = (
        tf.constant(1),
        _Alive(tf.fill((rows, beam, 1), END), first, _map(lambda x: tf.repeat(x, beam, 0), states)),
        _Finished(
            tf.zeros((rows, 0), tf.int32), tf.fill([rows], _IMPOSSIBLE), 0 * limits, limits < 1
        ),
    )
    shapes = _map(lambda x: tf.TensorShape([None] * len(x.shape)), start)
    widths = _map(lambda x: tf.TensorShape([None, x.shape[-1]]), states)
    finished = tf.while_loop(
        lambda _, alive, finished: ~tf.reduce_all(finished.done),
        advance,
        start,
        (shapes[0], shapes[1]._replace(states=widths), shapes[2]),
    )[2]
    return finished.tokens, finished.scores


def _gather(values: Tensor, indices: Tensor) -> Tensor:
    return tf.gather(values, indices, batch_dims=1)


def penalise_loops(step: Step, states: Nest, penalty: float) -> tuple[Step, Nest]:
    """`step` and its states, with `penalty` off the logit of a token that would continue a loop.

    A loop is the same few tokens three times in a row. An unsure model tends to repeat itself, and
    a length penalty rewards that. A confident model can still repeat, as in the number 1000.
    """

    def penalised_step(tokens: Tensor, states: Nest) -> tuple[Tensor, Nest]:
        logits, after = step(tokens, states[0])
        past = tf.concat([tf.reshape(tokens, (-1, 1)), states[1][:, :-1]], 1)  # the latest first
        repeats = [
            tf.reduce_all(past[:, : 2 * size - 1] == past[:, size : 3 * size - 1], axis=1)
            for size in range(1, _MAX_LOOP_LENGTH + 1)
        ]
        looping = tf.where(tf.stack(repeats, 1), past[:, :_MAX_LOOP_LENGTH], PAD)
        flat = tf.reshape(logits, (-1, logits.shape[-1]))
        rows = tf.broadcast_to(tf.range(tf.shape(flat)[0])[:, None], tf.shape(looping))
        indices = tf.stack([rows, looping], axis=-1)
        flat = tf.tensor_scatter_nd_min(flat, indices, tf.gather_nd(flat, indices) - penalty)
        return tf.ensure_shape(tf.reshape(flat, tf.shape(logits)), logits.shape), [after, past]

    rows = tf.shape(tf.nest.flatten(states)[0])[0]
    return penalised_step, [states, tf.fill((rows, 3 * _MAX_LOOP_LENGTH - 1), PAD)]


def scheduled_inputs(step: Step, states: Nest, previous: Tensor, own: Tensor) -> Tensor:
    """`previous` [rows, time], with the model's own choice wherever `own` (Bengio et al. 2015).

    Each choice is the likeliest token after the inputs so far, earlier choices included. No
    gradient passes through a choice, so the fast teacher-forced pass can then learn from them.
    """

    def advance(time: Tensor, last: Tensor, states: Nest, done: tf.TensorArray) -> Nest:
        logits, after = step(last[:, None], states)
        choice = tf.argmax(logits[:, 0], axis=-1, output_type=previous.dtype)
        token = tf.ensure_shape(tf.where(own[:, time], choice, previous[:, time]), last.shape)
        after = _map(lambda new, old: tf.ensure_shape(new, old.shape), after, states)
        return time + 1, token, after, done.write(time, token)

    with stop_recording():
        length, first = tf.shape(previous)[1], previous[:, 0]
        start = 1, first, states, tf.TensorArray(previous.dtype, length).write(0, first)
        done = tf.while_loop(lambda time, *_: time < length, advance, start)[-1]
        return tf.ensure_shape(tf.transpose(done.stack()), previous.shape)
