"""Runs an `EchoStateCell`'s reservoirs in NumPy, so that a new network needs no compilation.

Dense products use SciPy's BLAS, for the reason that `NormalEquations` gives.
"""

from collections.abc import Callable
from functools import cached_property

import keras
import numpy as np
import scipy.sparse
import scipy.special
from scipy.linalg import get_blas_funcs

from keras_seq.cells.reservoir import ReservoirCell
from keras_seq.layers.echo_state.cell import EchoStateCell

# A sparse product is the faster below these densities.
_SPARSE_FOR_ONE_SERIES, _SPARSE_FOR_MANY = 0.15, 0.03
_DENSE_BYTES = 2**20  # a matrix up to this size stays in the cache, where dense always wins
_DENSE_STEPS = 64  # for so few timesteps, building the sparse matrix does not pay

_ACTIVATIONS: dict[Callable, Callable[[np.ndarray], np.ndarray]] = {
    keras.activations.tanh: np.tanh,
    keras.activations.sigmoid: scipy.special.expit,
    keras.activations.relu: lambda x: np.maximum(x, 0),
    keras.activations.relu6: lambda x: np.clip(x, 0, 6),
    keras.activations.linear: lambda x: x,
}


def blas_matmul(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    if not rows.size:
        return np.zeros((len(rows), matrix.shape[1]), matrix.dtype)
    if len(rows) == 1:
        return get_blas_funcs("gemv", [matrix])(1.0, matrix.T, rows[0])[None]
    return get_blas_funcs("gemm", [matrix])(1.0, matrix.T, rows.T).T


class _Reservoir:
    def __init__(self, cell: ReservoirCell, feedback_kernel: np.ndarray) -> None:
        self._kernel = np.vstack([cell.kernel.numpy(), feedback_kernel])
        self._matrix = cell.recurrent_kernel.numpy()
        self._bias = cell.bias.numpy() if cell.use_bias else 0
        self._leak, self._steps = cell.get_leak_rates(), 0
        self._leaks = np.any(self._leak < 1)
        self._activation = _ACTIVATIONS.get(
            cell.activation, lambda x: keras.ops.convert_to_numpy(cell.activation(x))
        )

    def run(self, inputs: np.ndarray, h: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
        """Return the state after each timestep of `inputs`, [time, series, features]."""
        steps, series, width = inputs.shape
        self._steps += steps
        states = blas_matmul(inputs.reshape(steps * series, width), self._kernel)
        states = states.reshape(steps, *h.shape)
        states += self._bias if noise is None else self._bias + noise
        sparse = self._sparse_is_faster(series)
        for state in states:
            state += (self._sparse @ h.T).T if sparse else blas_matmul(h, self._matrix)
            np.multiply(self._activation(state), self._leak, out=state)
            if self._leaks:
                state += (1 - self._leak) * h
            h = state
        return states

    def _sparse_is_faster(self, series: int) -> bool:
        if self._steps <= _DENSE_STEPS or self._matrix.nbytes <= _DENSE_BYTES:
            return False
        return self._density < (_SPARSE_FOR_ONE_SERIES if series == 1 else _SPARSE_FOR_MANY)

    @cached_property
    def _density(self) -> float:
        return np.count_nonzero(self._matrix) / self._matrix.size

    @cached_property
    def _sparse(self) -> scipy.sparse.csr_array:
        return scipy.sparse.csr_array(self._matrix).T.tocsr()


class NumpyReservoirs:
    """A copy of the cell's fixed weights. Its state is all reservoirs' h, concatenated."""

    def __init__(self, cell: EchoStateCell) -> None:
        feedback = cell.feedback_kernel.numpy()
        self._reservoirs = [
            _Reservoir(x, np.zeros((0, x.units), feedback.dtype) if level else feedback)
            for level, x in enumerate(cell.reservoirs)
        ]
        self._edges = np.cumsum([0, *cell.state_size[:-1]])
        self.units, self.dtype = int(self._edges[-1]), feedback.dtype

    def zero_state(self, series: int) -> np.ndarray:
        return np.zeros((series, self.units), self.dtype)

    def run(
        self,
        inputs: np.ndarray,
        feedback: np.ndarray,
        state: np.ndarray,
        noise: np.ndarray | None = None,
    ) -> np.ndarray:
        """Compute the readout's features [x, state] from x_t and y_{t-1}. All are time-major."""
        parts, drive = [inputs], np.concatenate([inputs, feedback], axis=-1, dtype=self.dtype)
        with np.errstate(all="ignore"):  # the callers report a state that has blown up
            for level, start, stop in zip(
                self._reservoirs, self._edges, self._edges[1:], strict=False
            ):
                level_noise = None if noise is None else noise[..., start:stop]
                parts.append(drive := level.run(drive, state[:, start:stop], level_noise))
        return np.concatenate(parts, axis=-1, dtype=self.dtype)

    def extract_state(self, features: np.ndarray) -> np.ndarray:
        return features[..., -self.units :].copy()
