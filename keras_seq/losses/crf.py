"""A linear-chain conditional random field (Lafferty et al. 2001).

Tag 0 is the boundary: it comes before each sequence and after it, and is the tag of padding.
`transitions[i, j]` scores tag j after tag i, and a very negative score forbids that.
"""

import tensorflow as tf

from keras_seq._compat import custom_gradient
from keras_seq._types import Tensor

BOUNDARY = 0
FORBIDDEN = -1e9


def crf_loss(tags: Tensor, scores: Tensor, transitions: Tensor) -> Tensor:
    """The negative log-probability of each row's tags, [batch].

    Args:
        tags: [batch, time], from 1, and padded at the end with 0.
        scores: [batch, time, tags], of each tag at each timestep. That of tag 0 is ignored.
        transitions: [tags, tags].
    """
    scores, transitions = tf.convert_to_tensor(scores), tf.convert_to_tensor(transitions)
    scores = pad_end(mask_scores(scores, tf.not_equal(tags, BOUNDARY)))
    tags = tf.pad(tags, [[0, 0], [1, 1]], constant_values=BOUNDARY)
    previous, tags = tags[:, :-1], tags[:, 1:]
    path = tf.reduce_sum(scores * tf.one_hot(tags, scores.shape[-1], dtype=scores.dtype), axis=2)
    path += tf.gather_nd(transitions, tf.stack([previous, tags], axis=2))
    return _log_partition(scores, transitions) - tf.reduce_sum(path, axis=1)


def compute_marginals(scores: Tensor, transitions: Tensor) -> Tensor:
    """The probability of each tag at each timestep. `scores` are from `mask_scores`."""
    return tf.cast(_forward_backward(pad_end(scores), transitions)[1][:, :-1], scores.dtype)


def mask_scores(scores: Tensor, mask: Tensor) -> Tensor:
    """Allow the boundary, and nothing else, where `mask` is false."""
    is_boundary = tf.range(scores.shape[-1]) == BOUNDARY
    fixed = tf.cast(tf.where(is_boundary != mask[..., None], 0.0, FORBIDDEN), scores.dtype)
    return tf.where(mask[..., None] & ~is_boundary, scores, fixed)


def pad_end(scores: Tensor) -> Tensor:
    """Add a timestep of padding, so that the longest row ends at the boundary too."""
    rows = tf.shape(scores)[0]
    end = tf.zeros([rows, 1, scores.shape[-1]], scores.dtype)
    return tf.concat([scores, mask_scores(end, tf.zeros([rows, 1], tf.bool))], axis=1)


@custom_gradient
def _log_partition(scores: Tensor, transitions: Tensor) -> tuple[Tensor, object]:
    total, marginals, before, after = _forward_backward(
        tf.stop_gradient(scores), tf.stop_gradient(transitions)
    )

    def gradients(upstream: Tensor) -> list[Tensor]:
        upstream = tf.cast(upstream, tf.float64)[:, None, None]
        pairs = tf.tensordot(upstream * before, after, [[0, 1], [0, 1]])
        pairs *= tf.exp(tf.cast(transitions, tf.float64))
        return [tf.cast(x, scores.dtype) for x in (upstream * marginals, pairs)]

    return tf.cast(total, scores.dtype), gradients


def _forward_backward(scores: Tensor, transitions: Tensor) -> list[Tensor]:
    """log Z, the marginals, and the two factors that give the probability of a transition.

    On probabilities, unlike their logarithms, a step is one matrix product. Each step is
    normalised, and float64 then copes with scores that differ by several hundred.
    """
    scores, moves = tf.cast(scores, tf.float64), tf.exp(tf.cast(transitions, tf.float64))
    top = tf.reduce_max(scores, axis=2, keepdims=True)
    emissions = tf.exp(scores - top)
    both_moves = tf.stack([moves, tf.transpose(moves)])

    def step(messages: Tensor, emission: Tensor) -> Tensor:
        messages = tf.matmul(messages, both_moves) * emission
        return messages / tf.reduce_sum(messages, axis=2, keepdims=True)

    # One loop runs both directions, on [2, batch, tags].
    boundary = tf.one_hot(tf.fill(tf.shape(scores)[:1], BOUNDARY), moves.shape[0], dtype=tf.float64)
    both = tf.transpose(tf.stack([emissions, emissions[:, ::-1]]), [2, 0, 1, 3])
    messages = tf.scan(step, both, tf.stack([boundary, boundary]), parallel_iterations=1)
    forward, backward = tf.unstack(tf.transpose(messages, [1, 2, 0, 3]), 2)
    before, after = tf.concat([boundary[:, None], forward[:, :-1]], axis=1), backward[:, ::-1]
    predicted = tf.tensordot(before, moves, 1)
    total = tf.math.log(tf.reduce_sum(predicted * emissions, axis=2)) + top[..., 0]
    after /= tf.reduce_sum(predicted * after, axis=2, keepdims=True)
    return [tf.reduce_sum(total, axis=1), predicted * after, before, after]
