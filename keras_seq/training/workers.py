"""Collective operations between workers, besides gradients. A single worker sends nothing."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.training.cluster import Cluster


class Workers:
    """Every worker must call the same methods in the same order."""

    def __init__(self, strategy: tf.distribute.Strategy, cluster: Cluster) -> None:
        self._strategy = strategy
        self.count = cluster.workers
        self.chief = cluster.rank == 0
        self._reduce = tf_function(self._sum_over_workers)

    def all_reduce_sum(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        values = np.asarray(values, np.float64)
        return values if self.count == 1 else self._reduce(tf.constant(values)).numpy()

    def broadcast(self, values: Sequence[float] | np.ndarray) -> np.ndarray:
        """Return the chief's `values` on every worker."""
        return self.all_reduce_sum(values if self.chief else np.zeros_like(values))

    def broadcast_bytes(self, data: bytes) -> bytes:
        size = int(self.broadcast([len(data)])[0])
        padded = (data if self.chief else b"").ljust(size // 4 * 4 + 4, b"\0")
        return self.broadcast(np.frombuffer(padded, np.uint32)).astype(np.uint32).tobytes()[:size]

    def broadcast_variables(self, variables: Sequence[keras.Variable]) -> None:
        """Copy the chief's values to all workers, since different processors round differently."""
        if self.count == 1:
            return
        values = [variable.numpy() for variable in variables]
        flat = self.broadcast(np.concatenate([np.ravel(x).astype(np.float64) for x in values]))
        parts = np.split(flat, np.cumsum([x.size for x in values])[:-1])
        for variable, old, part in zip(variables, values, parts, strict=True):
            variable.assign(part.reshape(old.shape).astype(old.dtype))

    def _sum_over_workers(self, values: Tensor) -> Tensor:
        local_replicas = len(self._strategy.extended.worker_devices)
        per_replica = self._strategy.experimental_distribute_values_from_function(
            lambda x: (
                tf.zeros_like(values) if x.replica_id_in_sync_group % local_replicas else values
            )
        )
        return self._strategy.reduce("SUM", per_replica, axis=None)
