"""Connectionist temporal classification (Graves et al. 2006), compiled with XLA.

A label of length L has 2 L + 1 states: its tokens, with a blank before, between and after them.
A path stays, moves on one state, or skips a blank between two tokens that differ.
"""

from collections.abc import Sequence
from itertools import pairwise

import tensorflow as tf

from keras_seq._compat import custom_gradient
from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.layers.placement import on_gpu

BLANK = 0
_NEVER = -1e30  # a finite logarithm of zero, so that no difference is NaN
# XLA compiles once for each shape, so frames and labels are padded to one of these sizes.
_FRAMES = [32 << power for power in range(20)]
_TOKENS = [size << power for power in range(20) for size in (8, 10, 12)]


def ctc_loss(labels: Tensor, logits: Tensor, frames: Tensor = None) -> Tensor:
    """Minus the logarithm of each label's probability, [batch].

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
        padded = _padded(labels, _TOKENS), _padded(tf.stop_gradient(logits), _FRAMES)
        found, slopes = _compiled(*padded, tf.minimum(frames, time), on_gpu())
        return found, lambda d_found: d_found[:, None, None] * slopes[:, :time]

    return losses(logits)


def frames_needed(label: Sequence[object]) -> int:
    """One for each token, and one for a blank between two that are alike."""
    return len(label) + sum(first == second for first, second in pairwise(label))


def _padded(values: Tensor, sizes: list[int]) -> Tensor:
    length = tf.shape(values)[1]
    size = tf.reduce_min(tf.where(sizes >= length, sizes, sizes[-1]))
    return tf.pad(values, [[0, 0], [0, size - length], *[[0, 0]] * (len(values.shape) - 2)])


def _losses_and_slopes(
    labels: Tensor, logits: Tensor, frames: Tensor, gpu: bool
) -> tuple[Tensor, Tensor]:
    rows, time, classes = tf.unstack(tf.shape(logits))
    counted = tf.range(time) < frames[:, None]
    logs = tf.nn.log_softmax(tf.where(counted[..., None], logits, 0))
    blanks = tf.fill(tf.shape(labels), BLANK)
    states = tf.pad(tf.reshape(tf.stack([blanks, labels], 2), [rows, -1]), [[0, 0], [0, 1]])
    last = 2 * tf.reduce_sum(tf.cast(labels != BLANK, tf.int32), axis=1, keepdims=True)
    emitted = tf.maximum(tf.gather(logs, states, axis=2, batch_dims=1), _NEVER)

    # A trip count that depends on the data would make a GPU wait for the host at every frame.
    steps = time if gpu else tf.reduce_max(frames)
    before, after, total = _both_ways(tf.transpose(emitted, [1, 0, 2]), states, last, frames, steps)

    possible = total > _NEVER / 2
    # Normalised frame by frame, which cancels the rounding of long sums.
    visits = tf.transpose(tf.nn.softmax(before + after), [1, 2, 0])  # [rows, states, time]
    owners = states + classes * tf.range(rows)[:, None]
    by_class = tf.math.unsorted_segment_sum(visits, owners, rows * classes)
    slopes = tf.exp(logs) - tf.transpose(tf.reshape(by_class, [rows, classes, time]), [0, 2, 1])
    slopes = tf.where((counted & possible[:, None])[..., None], slopes, 0)
    # NaN in the logits must show in the loss.
    return tf.where(total <= _NEVER / 2, tf.constant(float("inf"), total.dtype), -total), slopes


def _both_ways(
    emitted: Tensor, states: Tensor, last: Tensor, frames: Tensor, steps: Tensor
) -> list[Tensor]:
    """The logarithms of alpha and beta, [time, rows, states], and of each row's probability."""
    number = tf.range(tf.shape(states)[1])
    zero = tf.zeros_like(emitted[0])
    skips = tf.where(states != _shifted(states, 2, BLANK), zero, _NEVER)
    start = tf.where(number == 0, zero, _NEVER)
    end = tf.where((number == last) | (number == last - 1), zero, _NEVER)

    def step(done: Tensor, alpha: Tensor, beta: Tensor, *kept: tf.TensorArray) -> tuple:
        ways = alpha, _shifted(alpha, 1, _NEVER), _shifted(alpha, 2, _NEVER) + skips
        alpha = tf.where(done < frames[:, None], _log_sum(*ways) + tf.gather(emitted, done), alpha)
        back = steps - 1 - done
        kept = kept[0].write(done, alpha), kept[1].write(back, beta)
        seen = beta + tf.gather(emitted, back)  # a slice would compile anew for each length
        ways = seen, _shifted(seen, -1, _NEVER), _shifted(seen + skips, -2, _NEVER)
        return done + 1, alpha, tf.where(back < frames[:, None], _log_sum(*ways), beta), *kept

    kept = [tf.TensorArray(emitted.dtype, tf.shape(emitted)[0]) for _ in range(2)]
    _, alpha, _, alphas, betas = tf.while_loop(
        lambda done, *_: done < steps, step, (0, start, end, *kept)
    )
    return [alphas.stack(), betas.stack(), tf.reduce_logsumexp(alpha + end, axis=1)]


def _shifted(values: Tensor, by: int, fill: float) -> Tensor:
    kept = values[:, :-by] if by > 0 else values[:, -by:]
    moved = tf.pad(kept, [[0, 0], [max(by, 0), max(-by, 0)]], constant_values=fill)
    return tf.ensure_shape(moved, values.shape)


def _log_sum(first: Tensor, second: Tensor, third: Tensor) -> Tensor:
    top = tf.maximum(tf.maximum(first, second), third)
    return top + tf.math.log(tf.exp(first - top) + tf.exp(second - top) + tf.exp(third - top))


_compiled = traced(_losses_and_slopes, jit_compile=True, reduce_retracing=True)
