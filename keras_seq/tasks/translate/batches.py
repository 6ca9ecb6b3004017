"""Batches of pairs of similar length, and their loss."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.decoding.beam import END
from keras_seq.tasks.translate.model import TranslationModel
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler, bucket_by_length

_RAMP_EPOCHS, _MAX_RAMP_STEPS = 2, 2000  # until scheduled sampling reaches its full share
_PIECES_AT_ONCE = 2048


class EncodedPairs(NamedTuple):
    """Each pair's pieces, without END."""

    sources: Sequence[np.ndarray]
    targets: Sequence[np.ndarray]

    @property
    def lengths(self) -> np.ndarray:
        return np.max([[len(row) for row in side] for side in self], axis=0)

    def take(self, rows: Sequence[int] | np.ndarray) -> "EncodedPairs":
        return EncodedPairs(*([side[row] for row in rows] for side in self))

    def batch(self) -> Batch:
        source, target = map(pad, self)
        previous = np.pad(target[:, :-1], [(0, 0), (1, 0)], constant_values=END)
        inputs = {"source": source, "previous": previous}
        return Batch(inputs, target, (target > 0).astype(np.float32), np.ones(len(source), bool))

    def one_pass(self) -> Iterator[Batch]:
        return (self.take(rows).batch() for rows in bucket_by_length(self.lengths, _PIECES_AT_ONCE))


def pad(rows: Sequence[np.ndarray]) -> np.ndarray:
    """[rows, longest + 1]. Each row gets END, and then zeros."""
    tokens = np.zeros((len(rows), max(map(len, rows)) + 1), np.int32)
    for line, row in zip(tokens, rows, strict=True):
        line[: len(row)], line[len(row)] = row, END
    return tokens


class PairBatches:
    fixed_length = overlapping = False

    def __init__(self, pairs: EncodedPairs, size: int, seed: int, sampling: float) -> None:
        self._pairs, self._seed, self._sampling = pairs, seed, sampling
        self._order = BucketSampler(pairs.lengths, size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        batch = self._pairs.take(self._order.rows(step)).batch()
        if self._sampling:
            ramp = min(1, step / min(_RAMP_EPOCHS * self.steps_per_epoch, _MAX_RAMP_STEPS))
            draws = np.random.default_rng([self._seed, step, 1]).random(batch.targets.shape)
            batch.inputs["own"] = draws < ramp * self._sampling
        return batch, batch.targets.shape[1]


def compute_piece_losses(
    model: TranslationModel, smoothing: float, targets: Tensor, features: Tensor
) -> Tensor:
    """Each piece's smoothed cross-entropy. Padding never reaches the output layer."""
    indices = tf.where(targets > 0)
    labels, features = tf.gather_nd(targets, indices), tf.gather_nd(features, indices)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model.logits(features))
    # Smoothing adds the target's logit less the mean logit, so it needs no second pass over them.
    table, bias = (
        tf.gather(x, labels) - tf.reduce_mean(x, 0) for x in (model.target_table, model.bias)
    )
    losses += smoothing * (tf.reduce_sum(features * table, 1) + bias)
    return tf.scatter_nd(indices, losses, tf.shape(targets, tf.int64))
