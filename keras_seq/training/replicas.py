"""Splits a batch among the replicas of the current strategy."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.errors import InputError
from keras_seq.training.forward_pass import map_tensors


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
