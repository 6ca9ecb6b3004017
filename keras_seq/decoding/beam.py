"""Beam search for a whole batch in one graph, and the inputs of scheduled sampling."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf
from tensorflow.python.eager.record import stop_recording

from keras_seq._types import Nest, Tensor

PAD, END = 0, 1  # END also starts a sequence
_NEVER = float("-inf")
_LONGEST_LOOP = 6  # tokens

# (tokens [rows, beams], states [rows * beams, size] each) -> (logits [rows, beams, tokens], states)
Step = Callable[[Tensor, Nest], tuple[Tensor, Nest]]

each = tf.nest.map_structure


class _Alive(NamedTuple):
    tokens: Tensor  # [rows, beams, time + 1]
    logs: Tensor  # [rows, beams], the best first
    states: Nest


class _Ended(NamedTuple):
    tokens: Tensor  # [rows, time], of the best
    scores: Tensor
    count: Tensor
    settled: Tensor  # the row's search is over, however long the others go on


def beam_search(
    step: Step, states: Nest, limits: Tensor, beam: Tensor, length_penalty: Tensor
) -> tuple[Tensor, Tensor]:
    """Each row's best tokens [rows, time], ending in END and then PAD, and their score.

    The score of n tokens, END included, is log p / ((5 + n) / 6) ^ length_penalty (Wu et al. 2016).
    `states` are [rows, size] each, and `limits` bounds each row's n. END comes first only if
    nothing else fits, and a limit of 0 gives padding alone. A beam of 1 is greedy.
    """
    rows = tf.size(limits)

    def divisor(length: Tensor) -> Tensor:
        return ((5 + tf.cast(length, tf.float32)) / 6) ** length_penalty

    def advance(length: Tensor, alive: _Alive, ended: _Ended) -> Nest:
        logits, after = step(alive.tokens[:, :, -1], alive.states)
        size = logits.shape[-1]
        last, vocabulary = (length >= limits)[:, None], tf.range(size)
        allowed = tf.where(vocabulary == END, last | (length > 1), (vocabulary != PAD) & ~last)
        logs = tf.where(allowed[:, None], alive.logs[..., None] + tf.nn.log_softmax(logits), _NEVER)
        # Twice the beam, since as many as half of these may end.
        logs, places = tf.math.top_k(tf.reshape(logs, (rows, -1)), 2 * beam)
        parents, tokens = places // size, places % size
        grown = tf.concat([_taken(alive.tokens, parents), tokens[..., None]], axis=2)

        ends = ((tokens == END) & (logs > _NEVER) & ~ended.settled[:, None])[:, :beam]
        scores = tf.where(ends, logs[:, :beam] / divisor(length), _NEVER)
        better = tf.reduce_max(scores, axis=1) > ended.scores
        newest = _taken(grown, tf.argmax(scores, axis=1))[:, 1:]
        best = tf.where(better[:, None], newest, tf.pad(ended.tokens, [[0, 0], [0, 1]]))
        scores = tf.maximum(ended.scores, tf.reduce_max(scores, axis=1))
        count = ended.count + tf.reduce_sum(tf.cast(ends, tf.int32), axis=1)

        logs, kept = tf.math.top_k(tf.where(tokens == END, _NEVER, logs), beam)
        sources = tf.reshape(_taken(parents, kept) + beam * tf.range(rows)[:, None], [-1])
        alive = _Alive(_taken(grown, kept), logs, each(lambda x: tf.gather(x, sources), after))
        # Over when nothing alive can win, or when a beam's worth has ended and the best one leads.
        hopeless = scores >= logs[:, 0] / divisor(tf.where(count < beam, limits, length))
        settled = ended.settled | hopeless | (length >= limits)
        return length + 1, alive, _Ended(best, scores, count, settled)

    first = tf.tile(tf.one_hot([0], beam, 0.0, _NEVER), (rows, 1))
    start = (
        tf.constant(1),
        _Alive(tf.fill((rows, beam, 1), END), first, each(lambda x: tf.repeat(x, beam, 0), states)),
        _Ended(tf.zeros((rows, 0), tf.int32), tf.fill([rows], _NEVER), 0 * limits, limits < 1),
    )
    shapes = each(lambda x: tf.TensorShape([None] * len(x.shape)), start)
    widths = each(lambda x: tf.TensorShape([None, x.shape[-1]]), states)
    ended = tf.while_loop(
        lambda _, alive, ended: ~tf.reduce_all(ended.settled),
        advance,
        start,
        (shapes[0], shapes[1]._replace(states=widths), shapes[2]),
    )[2]
    return ended.tokens, ended.scores


def _taken(values: Tensor, places: Tensor) -> Tensor:
    return tf.gather(values, places, batch_dims=1)


def wary_of_loops(step: Step, states: Nest, penalty: float) -> tuple[Step, Nest]:
    """`step` and its states, with `penalty` off the logit of a token that would go on with a loop.

    A loop is the same few tokens three times in a row. A model that is unsure finds each further
    turn likely, and a length penalty then prefers it. One that is sure, as of 1000, still can.
    """

    def wary(tokens: Tensor, states: Nest) -> tuple[Tensor, Nest]:
        logits, after = step(tokens, states[0])
        past = tf.concat([tf.reshape(tokens, (-1, 1)), states[1][:, :-1]], 1)  # the latest first
        turns = [
            tf.reduce_all(past[:, : 2 * size - 1] == past[:, size : 3 * size - 1], axis=1)
            for size in range(1, _LONGEST_LOOP + 1)
        ]
        looping = tf.where(tf.stack(turns, 1), past[:, :_LONGEST_LOOP], PAD)
        flat = tf.reshape(logits, (-1, logits.shape[-1]))
        rows = tf.broadcast_to(tf.range(tf.shape(flat)[0])[:, None], tf.shape(looping))
        places = tf.stack([rows, looping], axis=-1)
        flat = tf.tensor_scatter_nd_min(flat, places, tf.gather_nd(flat, places) - penalty)
        return tf.ensure_shape(tf.reshape(flat, tf.shape(logits)), logits.shape), [after, past]

    rows = tf.shape(tf.nest.flatten(states)[0])[0]
    return wary, [states, tf.fill((rows, 3 * _LONGEST_LOOP - 1), PAD)]


def scheduled_inputs(step: Step, states: Nest, previous: Tensor, own: Tensor) -> Tensor:
    """`previous` [rows, time], with the model's own choice wherever `own` (Bengio et al. 2015).

    Each choice is the likeliest token after the inputs so far, earlier choices included. No
    gradient passes through a choice, so the fast teacher-forced pass can then learn from them.
    """

    def advance(time: Tensor, last: Tensor, states: Nest, done: tf.TensorArray) -> Nest:
        logits, after = step(last[:, None], states)
        choice = tf.argmax(logits[:, 0], axis=-1, output_type=previous.dtype)
        token = tf.ensure_shape(tf.where(own[:, time], choice, previous[:, time]), last.shape)
        after = each(lambda new, old: tf.ensure_shape(new, old.shape), after, states)
        return time + 1, token, after, done.write(time, token)

    with stop_recording():
        length, first = tf.shape(previous)[1], previous[:, 0]
        start = 1, first, states, tf.TensorArray(previous.dtype, length).write(0, first)
        done = tf.while_loop(lambda time, *_: time < length, advance, start)[-1]
        return tf.ensure_shape(tf.transpose(done.stack()), previous.shape)
