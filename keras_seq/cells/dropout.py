"""Per-sequence dropout masks that do not depend on how a batch is split among replicas."""

import keras
from keras import ops

from keras_seq._types import Tensor


def draw_mask(
    shape: tuple[Tensor, ...], rate: float, dtype: str, seed: keras.random.SeedGenerator
) -> Tensor:
    """Draw zeros and 1 / (1 - rate). A replica draws for the whole batch and takes its rows."""
    (index, count), (rows, *rest) = _get_replica(), shape
    mask = keras.random.dropout(ops.ones((rows * count, *rest), dtype), rate, seed=seed)
    if count == 1:
        return mask
    return ops.take(ops.reshape(mask, (count, rows, *rest)), index, axis=0)


def _get_replica() -> tuple[Tensor, int]:
    """The index of the `tf.distribute` replica that this code runs in, and how many there are."""
    if keras.backend.backend() == "tensorflow":
        import tensorflow as tf

        context = tf.distribute.get_replica_context()
        if context and context.num_replicas_in_sync > 1:
            return context.replica_id_in_sync_group, context.num_replicas_in_sync
    return 0, 1
