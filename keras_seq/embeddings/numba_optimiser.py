"""GloVe on a CPU's threads, one pair at a time."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from keras_seq.embeddings.kernel import LANES, make_kernel
from keras_seq.embeddings.native import count_cores
from keras_seq.embeddings.settings import GloveLoss
from keras_seq.embeddings.tiles import Tiles, split_ranges

_PAIRS_PER_READ = 1 << 16  # few enough to stay in the cache


class NumbaOptimiser:
    """A word is stored as [vector, bias, 1] and a context as [vector, 1, bias].

    Their product then includes both biases, and one loop with a rate for each column, 0 for the
    ones, updates everything. The rows of a tile lie together, each beside its accumulators.
    """

    def __init__(
        self, tiles: Tiles, loss: GloveLoss, state: np.ndarray, threads: int | None
    ) -> None:
        self._tiles, self._loss = tiles, loss
        self._threads = threads or count_cores()
        self._pool = ThreadPoolExecutor(self._threads)
        words, self._dim = state.shape[2], state.shape[3] - 1
        self._width = -(-(self._dim + 2) // LANES) * LANES
        self._rows_per_tile = words // tiles.side + 1
        numbers = np.arange(1, words + 1)
        self._rows = numbers % tiles.side * self._rows_per_tile + numbers // tiles.side
        self._table = _allocate_aligned((2, tiles.side * self._rows_per_tile, 2, self._width))
        self._table[:, :, 1] = 1
        self._table[0, :, 0, self._dim + 1] = self._table[1, :, 0, self._dim] = 1
        self.state = state

    @property
    def parameters(self) -> np.ndarray:
        return self._copy_state(1)[0]

    @property
    def state(self) -> np.ndarray:
        return self._copy_state(2)

    @state.setter
    def state(self, state: np.ndarray) -> None:
        dim = self._dim
        for side, table in enumerate(self._table):
            table[self._rows, :, :dim] = state[:, side, :, :dim].swapaxes(0, 1)
            table[self._rows, :, dim + side] = state[:, side, :, dim].T

    def _copy_state(self, parts: int) -> np.ndarray:
        """The first `parts` of the state, a quarter at a time, since this is the peak of memory."""
        state = np.empty((parts, 2, len(self._rows), self._dim + 1), np.float32)
        for part, side in np.ndindex(parts, 2):
            state[part, side] = self._table[side, self._rows, part, : self._dim + 1]
            state[part, side, :, -1] = self._table[side, self._rows, part, self._dim + side]
        return state

    def train(self, diagonal: int, rate: float) -> float:
        rates = np.zeros((2, self._width), np.float32)
        rates[:, : self._dim] = rate
        rates[0, self._dim] = rates[1, self._dim + 1] = 1  # Stanford's code uses no rate for biases
        starts, train_pairs = self._tiles.diagonal(diagonal), make_kernel(self._width)
        layout = self._tiles.side.bit_length() - 1, self._rows_per_tile

        def train_tiles(tiles: tuple[int, int]) -> float:
            total, stop = 0.0, starts[tiles[1]]
            for start in range(starts[tiles[0]], stop, _PAIRS_PER_READ):
                records = self._tiles.read(start, min(stop, start + _PAIRS_PER_READ))
                total += train_pairs(
                    records, *self._loss.compute_terms(records), self._table, rates, *layout
                )
            return total

        return sum(self._pool.map(train_tiles, split_ranges(np.diff(starts), _PAIRS_PER_READ)))


def _allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    size = int(np.prod(shape))
    buffer = np.zeros(size + LANES, np.float32)
    start = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[start : start + size].reshape(shape)
