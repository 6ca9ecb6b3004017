"""Splits a batch among the replicas of the current strategy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.training.forward_pass import map_tensors

_SEED_STRIDE = 1_000_003  # so that layers with the seeds 1, 2, ... do not meet on two replicas


@contextmanager
def separate_seeds(model: keras.Model) -> Iterator[None]:
    """In a replica, give layers such as Keras's `Dropout` seeds that no other replica has.

    Outside, the replicas' seeds are equal again, so a checkpoint needs only one copy.
    """
    context = tf.distribute.get_replica_context()
    if context.num_replicas_in_sync == 1:
        yield
        return
    # Ours use `draw_mask`, which needs equal seeds.
    others = [layer for layer in all_layers(model) if not _is_ours(layer)]
    values = [value for layer in others for value in vars(layer).values()]
    seeds = [x.state for x in values if isinstance(x, keras.random.SeedGenerator)]
    offset = tf.stack([context.replica_id_in_sync_group * _SEED_STRIDE, 0])
    for seed in seeds:
        seed.assign_add(tf.cast(offset, seed.dtype))
    yield
    for seed in seeds:
        seed.assign_sub(tf.cast(offset, seed.dtype))


def _is_ours(layer: keras.Layer) -> bool:
    return any(base.__module__.startswith("keras_seq.") for base in type(layer).__mro__)


class Replicas:
    """A "local" value is a list with one item for each replica of this process."""

    def __init__(self, rows: int) -> None:
        self._strategy = tf.distribute.get_strategy()
        self.count = self._strategy.num_replicas_in_sync
        if rows % self.count:
            raise InputError(
                f"A batch of {rows} does not divide among {self.count} replicas. "
                f"Set batch_size to a multiple of {self.count}."
            )
        self.rows = rows // self.count
        replica_ids = self._distribute(lambda replica_id: replica_id)
        self._replica_ids = list(self._strategy.experimental_local_results(replica_ids))
        self._gather = tf_function(
            lambda local: [self._strategy.gather(x, 0) for x in self._to_per_replica(local)]
        )

    def split(self, batch: Nest) -> list[Nest]:
        """Each local replica's rows of the arrays. Other workers' rows never reach a device."""

        def take_rows(replica_id: int) -> Nest:
            rows = slice(replica_id * self.rows, (replica_id + 1) * self.rows)
            return map_tensors(lambda values: tf.constant(values[rows]), batch)

        return [take_rows(replica_id) for replica_id in self._replica_ids]

    def gather(self, local: list[list[Tensor]]) -> list[Tensor]:
        """Concatenate the rows of all replicas of all workers."""
        return self._gather(local)

    def run(self, function: Callable[..., Nest], local: list[Nest], *shared: Tensor) -> list[Nest]:
        """Call `function(item, *shared)` on each replica, with its own item of `local`."""
        unconverted = tf.autograph.experimental.do_not_convert(function)
        results = self._strategy.run(unconverted, (self._to_per_replica(local), *shared))
        return list(self._strategy.experimental_local_results(results))

    def _to_per_replica(self, local: list[Nest]) -> Nest:
        return self._distribute(lambda replica_id: local[self._replica_ids.index(replica_id)])

    def _distribute(self, value: Callable[[int], Nest]) -> Nest:
        return self._strategy.experimental_distribute_values_from_function(
            lambda context: value(context.replica_id_in_sync_group)
        )
