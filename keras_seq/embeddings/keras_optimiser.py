"""GloVe in minibatches under `tf.function`, for a GPU or a `tf.distribute` strategy."""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python.xla import optimization_barrier

from keras_seq._tracing import traced
from keras_seq._types import Nest, Tensor
from keras_seq.embeddings.model import GloveModel
from keras_seq.embeddings.settings import Cost
from keras_seq.embeddings.tiles import Tiles

# The steps of a batch's pairs are added. A row has at most one pair for each word, so a batch of
# this many times the pairs a word holds even the commonest word only about this often.
_REPEATS = 8
_MOST_BATCH = 1 << 16


class KerasOptimiser:
    def __init__(
        self, tiles: Tiles, cost: Cost, state: np.ndarray, model: GloveModel, batch: int | None
    ) -> None:
        self._tiles, self._cost, self._model = tiles, cost, model
        self._strategy = tf.distribute.get_strategy()
        self._replicas = self._strategy.num_replicas_in_sync
        self._batch = batch or int(np.clip(_REPEATS * len(tiles) / state.shape[2], 1, _MOST_BATCH))
        self._tables = [model.word_table.value, model.context_table.value]
        self._squares = [tf.Variable(values, trainable=False) for values in state[1]]
        self.state = state
        self._batch += -self._batch % self._replicas
        longest = max(np.ptp(tiles.diagonal(index)) for index in range(tiles.side))
        self._most_batches = int(-(-longest // self._batch))  # one shape, so one compilation
        # A strategy's variables cannot be updated from inside XLA.
        self._xla = not tf.distribute.has_strategy()
        self._train = traced(self._batches, jit_compile=self._xla)

    @property
    def parameters(self) -> np.ndarray:
        return np.stack([table.numpy() for table in self._tables])

    @property
    def state(self) -> np.ndarray:
        return np.array([self.parameters, [squares.numpy() for squares in self._squares]])

    @state.setter
    def state(self, state: np.ndarray) -> None:
        for variable, values in zip(
            self._tables + self._squares, [*state[0], *state[1]], strict=True
        ):
            variable.assign(values)

    def train(self, diagonal: int, rate: float) -> float:
        records = self._tiles.read(*self._tiles.diagonal(diagonal)[[0, -1]])
        batches = -(-len(records) // self._batch)

        def dealt(values: np.ndarray) -> np.ndarray:
            """Like cards, so that each batch draws on all tiles. The padding has no weight."""
            hands = np.zeros((self._most_batches, self._batch), values.dtype)
            padded = np.pad(values, (0, self._batch * batches - len(values)))
            hands[:batches] = padded.reshape(self._batch, batches).T
            return hands.reshape(self._most_batches, self._replicas, -1)

        columns = records["word"] - 1, records["context"] - 1, *self._cost.terms(records)
        scalars = tf.constant(batches), tf.constant(rate, tf.float32)
        return float(self._train([tf.constant(dealt(column)) for column in columns], *scalars))

    def _batches(self, columns: list[Tensor], count: Tensor, rate: Tensor) -> Tensor:
        rates = tf.concat([tf.fill([self._model.dim], rate), [1.0]], 0)  # none for the bias

        def batch(index: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
            with tf.control_dependencies([total]):
                return index + 1, total + self._step([x[index] for x in columns], rates)

        zero = tf.zeros([], tf.float64)
        return tf.while_loop(lambda x, _: x < count, batch, (0, zero), parallel_iterations=1)[1]

    def _step(self, batch: list[Tensor], rates: Tensor) -> Tensor:
        own = self._strategy.experimental_distribute_values_from_function(
            lambda context: [x[context.replica_id_in_sync_group] for x in batch]
        )
        plain = tf.autograph.experimental.do_not_convert(self._changes)
        found = self._strategy.run(plain, (own, rates))
        costs, *changes = (self._strategy.gather(x, axis=0) for x in found)
        if self._xla:  # which would else read the tables again, and copy them to that end
            changes = optimization_barrier(*changes)
        rows = [tf.reshape(x, [-1]) for x in batch[:2]] * 2
        for variable, at, change in zip(self._tables + self._squares, rows, changes, strict=True):
            variable.scatter_add(tf.IndexedSlices(change, at))
        return tf.cast(tf.reduce_sum(costs), tf.float64)

    def _changes(self, pairs: list[Tensor], rates: Tensor) -> Nest:
        """Each pair's cost, and what it adds to its rows of the tables and of the accumulators."""
        *rows, logs, weights = pairs
        values = [tf.gather(x, at) for x, at in zip(self._tables, rows, strict=True)]
        squares = [tf.gather(x, at) for x, at in zip(self._squares, rows, strict=True)]
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(values)
            costs = 0.5 * weights * tf.square(self._model.log_counts(*values) - logs)
        steps = [rates * gradient for gradient in tape.gradient(costs, values)]
        moves = [-step * tf.math.rsqrt(x) for step, x in zip(steps, squares, strict=True)]
        return costs, *moves, *map(tf.square, steps)
