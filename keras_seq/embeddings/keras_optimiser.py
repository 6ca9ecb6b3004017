"""GloVe in minibatches under `tf.function`, for a GPU or a `tf.distribute` strategy."""

import numpy as np
import tensorflow as tf

from keras_seq._compat import optimization_barrier
from keras_seq._tracing import tf_function
from keras_seq._types import Nest, Tensor
from keras_seq.embeddings.model import GloveModel
from keras_seq.embeddings.settings import GloveLoss
from keras_seq.embeddings.tiles import Tiles

# The updates of a batch's pairs are added, so no word may occur in it too often. A batch of this
# many times the mean pairs per word holds even the most frequent word only about this often.
_MAX_REPEATS = 8
_MAX_BATCH_SIZE = 1 << 16


class KerasOptimiser:
    def __init__(
        self,
        tiles: Tiles,
        loss: GloveLoss,
        state: np.ndarray,
        model: GloveModel,
        batch_size: int | None,
    ) -> None:
        self._tiles, self._loss, self._model = tiles, loss, model
        self._strategy = tf.distribute.get_strategy()
        self._replicas = self._strategy.num_replicas_in_sync
        default = int(np.clip(_MAX_REPEATS * len(tiles) / state.shape[2], 1, _MAX_BATCH_SIZE))
        self._batch_size = batch_size or default
        self._tables = [model.word_table.value, model.context_table.value]
        self._squares = [tf.Variable(values, trainable=False) for values in state[1]]
        self._variables = self._tables + self._squares
        self.state = state
        self._batch_size += -self._batch_size % self._replicas
        longest = max(np.ptp(tiles.diagonal(index)) for index in range(tiles.side))
        self._max_batches = int(-(-longest // self._batch_size))  # pad to it, to compile once
        # A strategy's variables cannot be updated from inside XLA.
        self._xla = not tf.distribute.has_strategy()
        self._train = tf_function(self._train_batches, jit_compile=self._xla)

    @property
    def parameters(self) -> np.ndarray:
        return np.stack([table.numpy() for table in self._tables])

    @property
    def state(self) -> np.ndarray:
        return np.array([self.parameters, [squares.numpy() for squares in self._squares]])

    @state.setter
    def state(self, state: np.ndarray) -> None:
        for variable, values in zip(self._variables, [*state[0], *state[1]], strict=True):
            variable.assign(values)

    def train(self, diagonal: int, rate: float) -> float:
        records = self._tiles.read(*self._tiles.diagonal(diagonal)[[0, -1]])
        batches = -(-len(records) // self._batch_size)

        def to_batches(values: np.ndarray) -> np.ndarray:
            """Interleaved, so that each batch draws on all tiles. The padding has no weight."""
            batched = np.zeros((self._max_batches, self._batch_size), values.dtype)
            padded = np.pad(values, (0, self._batch_size * batches - len(values)))
            batched[:batches] = padded.reshape(self._batch_size, batches).T
            return batched.reshape(self._max_batches, self._replicas, -1)

        columns = records["word"] - 1, records["context"] - 1, *self._loss.compute_terms(records)
        scalars = tf.constant(batches), tf.constant(rate, tf.float32)
        return float(self._train([tf.constant(to_batches(column)) for column in columns], *scalars))

    def _train_batches(self, columns: list[Tensor], count: Tensor, rate: Tensor) -> Tensor:
        rates = tf.concat([tf.fill([self._model.dim], rate), [1.0]], 0)  # none for the bias

        def batch(index: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
            with tf.control_dependencies([total]):
                return index + 1, total + self._train_batch([x[index] for x in columns], rates)

        zero = tf.zeros([], tf.float64)
        return tf.while_loop(lambda x, _: x < count, batch, (0, zero), parallel_iterations=1)[1]

    def _train_batch(self, batch: list[Tensor], rates: Tensor) -> Tensor:
        shards = self._strategy.experimental_distribute_values_from_function(
            lambda context: [x[context.replica_id_in_sync_group] for x in batch]
        )
        compute = tf.autograph.experimental.do_not_convert(self._compute_updates)
        results = self._strategy.run(compute, (shards, rates))
        losses, *updates = (self._strategy.gather(x, axis=0) for x in results)
        if self._xla:  # or XLA copies the tables, in order to read them again after the update
            updates = optimization_barrier(*updates)
        rows = [tf.reshape(x, [-1]) for x in batch[:2]] * 2
        for variable, indices, update in zip(self._variables, rows, updates, strict=True):
            variable.scatter_add(tf.IndexedSlices(update, indices))
        return tf.cast(tf.reduce_sum(losses), tf.float64)

    def _compute_updates(self, pairs: list[Tensor], rates: Tensor) -> Nest:
        """Each pair's loss, and what it adds to its rows of the tables and of the accumulators."""
        *rows, logs, weights = pairs
        values = [tf.gather(x, indices) for x, indices in zip(self._tables, rows, strict=True)]
        squares = [tf.gather(x, indices) for x, indices in zip(self._squares, rows, strict=True)]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            losses = 0.5 * weights * tf.square(self._model.log_counts(*values) - logs)
        steps = [rates * gradient for gradient in tape.gradient(losses, values)]
        moves = [-step * tf.math.rsqrt(x) for step, x in zip(steps, squares, strict=True)]
        return losses, *moves, *map(tf.square, steps)
