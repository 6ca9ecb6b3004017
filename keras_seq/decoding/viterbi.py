"""The best tags of a chain, whose `scores` and `transitions` are as in `losses.crf`."""

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.losses.crf import BOUNDARY, pad_end


def decode_viterbi(scores: Tensor, transitions: Tensor) -> Tensor:
    """The tags with the highest total score, [batch, time]. `scores` are from `mask_scores`."""

    def step(later: Tensor, own: Tensor) -> Tensor:
        best = own + tf.reduce_max(transitions + later[:, None], axis=2)
        return best - tf.reduce_max(best, axis=1, keepdims=True)  # keeps a long chain precise

    # Once each tag has the score of its best continuation, the greedy choice is the best.
    by_time = tf.transpose(pad_end(scores), [1, 0, 2])
    totals = tf.scan(step, by_time[:-1], by_time[-1], reverse=True)
    start = tf.fill(tf.shape(scores)[:1], BOUNDARY)
    return decode_greedy(tf.transpose(totals, [1, 0, 2]), transitions, start)


def decode_greedy(scores: Tensor, transitions: Tensor, previous: Tensor) -> Tensor:
    """At each timestep, the best tag to follow the last. `previous` is that before the first."""

    def step(previous: Tensor, own: Tensor) -> Tensor:
        return tf.argmax(own + tf.gather(transitions, previous), axis=1, output_type=tf.int32)

    return tf.transpose(tf.scan(step, tf.transpose(scores, [1, 0, 2]), previous))
