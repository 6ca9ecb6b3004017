"""Per-sequence dropout masks that do not depend on how a batch is split among replicas."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import keras
from keras import ops

from keras_seq._types import Tensor

_replica: ContextVar[tuple[Tensor, int]] = ContextVar("replica", default=(0, 1))


@contextmanager
def replica_scope(index: Tensor, count: int) -> Iterator[None]:
    """Draw the masks inside as replica `index` of `count`."""
    token = _replica.set((index, count))
    try:
        yield
    finally:
        _replica.reset(token)


def draw_mask(
    shape: tuple[Tensor, ...], rate: float, dtype: str, seed: keras.random.SeedGenerator
) -> Tensor:
    """Draw zeros and 1 / (1 - rate). A replica draws for the whole batch and takes its rows."""
    (index, count), (rows, *rest) = _replica.get(), shape
    mask = keras.random.dropout(ops.ones((rows * count, *rest), dtype), rate, seed=seed)
    if count == 1:
        return mask
    return ops.take(ops.reshape(mask, (count, rows, *rest)), index, axis=0)
