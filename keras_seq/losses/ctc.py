"""Connectionist temporal classification (Graves et al. 2006), compiled with XLA.

A label of length L has 2 L + 1 states: its tokens, with a blank before, between and after them.
A path stays, moves on one state, or skips a blank between two tokens that differ.
"""

from collections.abc import Sequence
from itertools import pairwise

import tensorflow as tf

from keras_seq._compat import custom_gradient
from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.layers.engine import on_gpu

BLANK = 0
_LOG_ZERO = -1e30  # a finite logarithm of zero, so that no difference is NaN
# XLA compiles once for each shape, so frames and labels are padded to one of these sizes.
_FRAME_BUCKETS = [32 << power for power in range(20)]
_LABEL_BUCKETS = [size << power for power in range(20) for size in (8, 10, 12)]


def ctc_loss(labels: Tensor, logits: Tensor, frames: Tensor = None) -> Tensor:
    """The negative log-probability of each label, [batch].

    A label that needs more frames than its row has gets an infinite loss and a zero gradient.

    Args:
        labels: [batch, length], tokens from 1, padded at the end with 0.
        logits: [batch, time, classes]. Class 0 is the blank.
        frames: [batch], how many of each row's frames count. By default all.
    """
    labels, logits = tf.cast(labels, tf.int32), tf.convert_to_tensor(logits)
    if logits.dtype != tf.float64:
        logits = tf.cast(logits, tf.float32)
    rows, time = tf.unstack(tf.shape(logits)[:2])
    frames = tf.fill([rows], time) if frames is None else tf.cast(frames, tf.int32)

    @custom_gradient
    def losses(logits: Tensor) -> tuple[Tensor, object]:
        padded_labels = _pad_to_bucket(labels, _LABEL_BUCKETS)
        padded_logits = _pad_to_bucket(tf.stop_gradient(logits), _FRAME_BUCKETS)
        lengths = tf.minimum(frames, time)
        values, gradients = _compute_with_xla(padded_labels, padded_logits, lengths, on_gpu())
        return values, lambda upstream: upstream[:, None, None] * gradients[:, :time]

    return losses(logits)


def count_required_frames(label: Sequence[object]) -> int:
    """The fewest frames that can emit `label`: one per token, and a blank between repeats."""
    return len(label) + sum(first == second for first, second in pairwise(label))


def _pad_to_bucket(values: Tensor, sizes: list[int]) -> Tensor:
    length = tf.shape(values)[1]
    size = tf.reduce_min(tf.where(sizes >= length, sizes, sizes[-1]))
    return tf.pad(values, [[0, 0], [0, size - length], *[[0, 0]] * (len(values.shape) - 2)])


def _compute_losses_and_gradients(
    labels: Tensor, logits: Tensor, frames: Tensor, gpu: bool
) -> tuple[Tensor, Tensor]:
    rows, time, classes = tf.unstack(tf.shape(logits))
    is_frame = tf.range(time) < frames[:, None]
    log_probs = tf.nn.log_softmax(tf.where(is_frame[..., None], logits, 0))
    blanks = tf.fill(tf.shape(labels), BLANK)
    states = tf.pad(tf.reshape(tf.stack([blanks, labels], 2), [rows, -1]), [[0, 0], [0, 1]])
    last = 2 * tf.reduce_sum(tf.cast(labels != BLANK, tf.int32), axis=1, keepdims=True)
    emissions = tf.maximum(tf.gather(log_probs, states, axis=2, batch_dims=1), _LOG_ZERO)

    # A trip count that depends on the data would make a GPU wait for the host at every frame.
    steps = time if gpu else tf.reduce_max(frames)
    emissions = tf.transpose(emissions, [1, 0, 2])
    alphas, betas, total = _forward_backward(emissions, states, last, frames, steps)

    possible = total > _LOG_ZERO / 2
    # Normalising each frame cancels the rounding of long sums.
    posteriors = tf.transpose(tf.nn.softmax(alphas + betas), [1, 2, 0])  # [rows, states, time]
    segment_ids = states + classes * tf.range(rows)[:, None]
    by_class = tf.math.unsorted_segment_sum(posteriors, segment_ids, rows * classes)
    by_class = tf.transpose(tf.reshape(by_class, [rows, classes, time]), [0, 2, 1])
    gradients = tf.exp(log_probs) - by_class
    gradients = tf.where((is_frame & possible[:, None])[..., None], gradients, 0)
    # Not `~possible`, because NaN in the logits must show in the loss.
    losses = tf.where(total <= _LOG_ZERO / 2, tf.constant(float("inf"), total.dtype), -total)
    return losses, gradients


def _forward_backward(
    emissions: Tensor, states: Tensor, last: Tensor, frames: Tensor, steps: Tensor
) -> list[Tensor]:
    """The logarithms of alpha and beta, [time, rows, states], and of each row's probability."""
    state_index = tf.range(tf.shape(states)[1])
    zero = tf.zeros_like(emissions[0])
    skips = tf.where(states != _shift(states, 2, BLANK), zero, _LOG_ZERO)
    start = tf.where(state_index == 0, zero, _LOG_ZERO)
    end = tf.where((state_index == last) | (state_index == last - 1), zero, _LOG_ZERO)

    def step(frame: Tensor, alpha: Tensor, beta: Tensor, *stacks: tf.TensorArray) -> tuple:
        paths = alpha, _shift(alpha, 1, _LOG_ZERO), _shift(alpha, 2, _LOG_ZERO) + skips
        # `gather`, because a slice would compile again for each length.
        next_alpha = _log_sum_exp(*paths) + tf.gather(emissions, frame)
        alpha = tf.where(frame < frames[:, None], next_alpha, alpha)
        reverse_frame = steps - 1 - frame
        stacks = stacks[0].write(frame, alpha), stacks[1].write(reverse_frame, beta)
        suffix = beta + tf.gather(emissions, reverse_frame)
        paths = suffix, _shift(suffix, -1, _LOG_ZERO), _shift(suffix + skips, -2, _LOG_ZERO)
        beta = tf.where(reverse_frame < frames[:, None], _log_sum_exp(*paths), beta)
        return frame + 1, alpha, beta, *stacks

    stacks = [tf.TensorArray(emissions.dtype, tf.shape(emissions)[0]) for _ in range(2)]
    _, alpha, _, alphas, betas = tf.while_loop(
        lambda frame, *_: frame < steps, step, (0, start, end, *stacks)
    )
    return [alphas.stack(), betas.stack(), tf.reduce_logsumexp(alpha + end, axis=1)]


def _shift(values: Tensor, by: int, fill: float) -> Tensor:
    kept = values[:, :-by] if by > 0 else values[:, -by:]
    shifted = tf.pad(kept, [[0, 0], [max(by, 0), max(-by, 0)]], constant_values=fill)
    return tf.ensure_shape(shifted, values.shape)


def _log_sum_exp(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    top = tf.maximum(tf.maximum(first, second), third)
    return top + tf.math.log(tf.exp(first - top) + tf.exp(second - top) + tf.exp(third - top))


_compute_with_xla = tf_function(
    _compute_losses_and_gradients, jit_compile=True, reduce_retracing=True
)
