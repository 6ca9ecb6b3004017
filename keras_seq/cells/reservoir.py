"""The echo-state reservoir: a fixed random recurrence under a readout that learns."""

from typing import Any

import keras
import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from keras_seq._gpu import exact_matmul_dtype
from keras_seq._types import Shape, Tensor
from keras_seq.cells.base import Cell, States
from keras_seq.errors import InputError, check_number

_MAX_DENSE_EIGENVALUES = 256


@keras.saving.register_keras_serializable("keras_seq")
class ReservoirCell(Cell):
    """`ReservoirCell(500, spectral_radius=0.9, leak_rate=0.3, seed=0)`: no weight is trained.

        h_t = (1 - leak_rate) h_{t-1} + leak_rate activation(x_t U + h_{t-1} W + b)

    The state and the output are both h, [batch, units].

    Args:
        units: The width of h.
        activation: Any Keras activation.
        spectral_radius: The largest modulus among W's eigenvalues.
        leak_rate: Above 0 and at most 1. A lower rate gives a slower state.
        min_leak_rate: Give each unit its own rate, from `leak_rate` down to this on a log scale.
        sparsity: The fraction of W that is zero. Each unit keeps at least one incoming weight.
        input_scale: U is uniform within plus and minus this.
        bias_scale: So is b.
        seed: The same seed gives the same weights. None draws one from NumPy's global generator,
            which `keras.utils.set_random_seed` sets.
        **kwargs: The arguments of `Cell`, except its initialisers.
    """

    def __init__(
        self,
        units: int,
        activation: Any = "tanh",
        *,
        spectral_radius: float = 0.9,
        leak_rate: float = 1.0,
        min_leak_rate: float | None = None,
        sparsity: float = 0.9,
        input_scale: float = 1.0,
        bias_scale: float = 0.2,
        **kwargs: Any,
    ) -> None:
        check_number("spectral_radius", spectral_radius, at_least=0)
        check_number("leak_rate", leak_rate, above=0, at_most=1)
        if min_leak_rate is not None:
            check_number("min_leak_rate", min_leak_rate, above=0, at_most=1)
        check_number("sparsity", sparsity, at_least=0, below=1)
        check_number("input_scale", input_scale, at_least=0)
        check_number("bias_scale", bias_scale, at_least=0)
        if {"kernel_initializer", "recurrent_initializer", "bias_initializer"} & set(kwargs):
            raise InputError(
                "A reservoir takes no initialiser. Set input_scale, bias_scale, spectral_radius "
                "and sparsity."
            )
        super().__init__(units, kernel_initializer="zeros", recurrent_initializer="zeros", **kwargs)
        self.activation = keras.activations.get(activation)
        self.spectral_radius = spectral_radius
        self.leak_rate = leak_rate
        self.min_leak_rate = min_leak_rate
        self.sparsity = sparsity
        self.input_scale = input_scale
        self.bias_scale = bias_scale

    @property
    def product_dtype(self) -> str:
        return exact_matmul_dtype(self.compute_dtype)  # a ridge readout magnifies the rounding

    def add_weight(self, *args: Any, **kwargs: Any) -> keras.Variable:
        return super().add_weight(*args, **(kwargs | {"trainable": False}))

    def build(self, input_shape: Shape) -> None:
        random = np.random.default_rng(np.random.randint(2**31) if self.seed is None else self.seed)
        # Initialisers, because a variable made while a model is being traced cannot be assigned.
        matrix = self._draw_recurrent_matrix(random)
        bias = random.uniform(-1, 1, self.units) * self.bias_scale
        kernel = random.uniform(-1, 1, (input_shape[-1] or 0, self.units)) * self.input_scale
        self.kernel_initializer = lambda shape, dtype: keras.ops.cast(kernel, dtype)
        self.recurrent_initializer = lambda shape, dtype: keras.ops.cast(matrix.toarray(), dtype)
        self.add_kernels(input_shape, self.units, (self.units, self.units))
        self.add_bias((self.units,), lambda shape, dtype: keras.ops.cast(bias, dtype))

    def get_leak_rates(self) -> Any:
        """One number, or one for each unit."""
        if self.min_leak_rate is None:
            return float(self.leak_rate)
        return np.geomspace(self.leak_rate, self.min_leak_rate, self.units, dtype=self.dtype)

    def step(self, projected: Tensor, states: States) -> tuple[Tensor, States]:
        (h,) = states
        rate = self.get_leak_rates()
        h = (1 - rate) * h + rate * self.activation(projected + self.recur(h))
        return h, [h]

    def _draw_recurrent_matrix(self, random: np.random.Generator) -> scipy.sparse.csr_array:
        # Every unit gets the same fan-in, so the graph has a cycle and the radius is not zero.
        n = self.units
        fan_in = max(1, round((1 - self.sparsity) * n))
        sources = np.concatenate([random.choice(n, fan_in, replace=False) for _ in range(n)])
        targets = np.repeat(np.arange(n), fan_in)
        values = random.standard_normal(n * fan_in)
        matrix = scipy.sparse.csr_array((values, (sources, targets)), shape=(n, n))
        return matrix * (self.spectral_radius / _compute_spectral_radius(matrix, fan_in))


def _compute_spectral_radius(matrix: scipy.sparse.csr_array, fan_in: int) -> float:
    size = matrix.shape[0]
    if size <= _MAX_DENSE_EIGENVALUES or fan_in < 3:  # Arnoldi stalls on bare cycles
        values = np.linalg.eigvals(matrix.toarray())
    else:
        # Many eigenvalues have nearly the largest modulus, so k=1 often finds the wrong one.
        values = scipy.sparse.linalg.eigs(
            matrix, k=12, ncv=96, tol=1e-5, v0=np.ones(size), return_eigenvectors=False
        )
    return float(np.abs(values).max())
