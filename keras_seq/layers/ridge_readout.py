"""A linear readout that is fitted in closed form, not by gradient descent."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops
from scipy.linalg import lapack

from keras_seq._gpu import exact_matmul_dtype
from keras_seq._types import Shape, Tensor
from keras_seq.errors import InputError, check_number
from keras_seq.layers.arrays import is_batch, pair_series, unpack_validation
from keras_seq.layers.normal_equations import NormalEquations, Solution
from keras_seq.layers.recursive_least_squares import RecursiveLeastSquares

_ONLINE_RIDGE = 1e-4


@keras.saving.register_keras_serializable("keras_seq")
class RidgeReadout(keras.layers.Layer):
    """`RidgeReadout(1).fit(states, targets)`: [..., features] to [..., units], as `Dense` does.

    The sums and the solution are float64 whatever the layer's dtype. A mixed precision policy
    does not apply by default, since a solved kernel has large entries that cancel. For the same
    reason, the product is float64 where a GPU would round it to TF32.

    Attributes:
        ridge: The λ of the present weights, or None before a fit.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        check_number("units", units, at_least=1, whole=True)
        kwargs.setdefault("dtype", keras.config.dtype_policy().variable_dtype)
        super().__init__(**kwargs)
        self.units = int(units)
        self.supports_masking = True
        self.ridge: float | None = None
        self._online: RecursiveLeastSquares | None = None

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight((input_shape[-1], self.units), "zeros", name="kernel")
        self.bias = self.add_weight((self.units,), "zeros", name="bias")

    def call(self, features: Tensor) -> Tensor:
        dtype = exact_matmul_dtype(self.compute_dtype)
        product = ops.matmul(ops.cast(features, dtype), ops.cast(self.kernel, dtype))
        return ops.cast(product, self.compute_dtype) + self.bias

    def fit(
        self,
        features: Any,
        targets: Any,
        *,
        ridge: float | None = None,
        washout: int = 0,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Minimise Σ |target - output|² + λ |kernel|², whatever was learned before.

        Args:
            features: [rows, features], [series, time, features], or a list of series.
            targets: In the same form, with `units` values a row.
            ridge: λ. By default the best on `validation`, or by generalised cross-validation.
            washout: Leave out this many rows at the start of each series.
            validation: (features, targets), with the same washout.
        """
        check_number("washout", washout, at_least=0, whole=True)

        def accumulate(features: Any, targets: Any) -> NormalEquations:
            series = self._pair_series(features, targets)
            equations = NormalEquations(*self.kernel.shape)
            for x, y in series:
                equations.add(x[washout:], y[washout:])
            return equations

        equations = accumulate(features, targets)
        validation_equations = None
        if validation is not None:
            validation_equations = accumulate(*unpack_validation(validation))
        self.fit_equations(equations, ridge, validation_equations)
        return self

    def update(
        self, features: Any, targets: Any, *, forgetting: float = 1.0, ridge: float | None = None
    ) -> np.ndarray:
        """Learn rows in turn, by recursive least squares, on top of earlier fits and updates.

        Args:
            features: [rows, features].
            targets: [rows, units].
            forgetting: Each row multiplies the weight of those before it by this.
            ridge: λ, for a readout that has learned nothing yet. By default 1e-4.

        Returns:
            The prediction for each row before it was learned, in the shape of `targets`.
        """
        check_number("forgetting", forgetting, above=0, at_most=1)
        ((x, y), *other_series) = self._pair_series(features, targets)
        if other_series or is_batch(targets):
            raise InputError("update takes rows in turn. Give one series, [time, features].")
        if self._online is None:
            check_number("ridge", ridge := _ONLINE_RIDGE if ridge is None else ridge, above=0)
            self._online, self.ridge = RecursiveLeastSquares.from_scratch(x.shape[1], ridge), ridge
        elif ridge not in (None, self.ridge):
            raise InputError(f"This readout has learned with ridge={self.ridge}. Leave ridge out.")
        weights = np.vstack([self.bias.numpy(), self.kernel.numpy()], dtype=float)
        predictions = self._online.update(weights, x, y, forgetting)
        self._assign_weights(weights[1:], weights[0])
        return predictions.reshape(np.shape(targets))

    def assign(self, solution: Solution) -> None:
        """Take the weights from equations that were solved elsewhere."""
        self._assign_weights(solution.kernel, solution.bias)
        self.ridge, self._online = solution.ridge, None

    def _assign_weights(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        if not all((abs(x) <= np.finfo(self.variable_dtype).max).all() for x in (kernel, bias)):
            raise InputError(
                f"The readout's weights do not fit in {self.variable_dtype}. Scale the features "
                "and the targets to about 1, or raise ridge."
            )
        self.kernel.assign(kernel)
        self.bias.assign(bias)

    def fit_equations(
        self, equations: NormalEquations, ridge: float | None, validation: NormalEquations | None
    ) -> None:
        """Solve `equations`, take the solution's weights, and prepare for `update`."""
        if validation and not validation.rows:
            raise InputError("The washout leaves no row of validation. Give a longer series.")
        self.assign(solution := equations.solve(ridge, validation))
        self._online = RecursiveLeastSquares.from_equations(equations, solution.ridge)

    def _pair_series(self, features: Any, targets: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        width = self.kernel.shape[0] if self.built else None
        series = pair_series(features, targets, width, self.units)
        if not self.built:
            self.build(series[0][0].shape)
        return series

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self.ridge is not None:
            store["ridge"] = np.float64(self.ridge)
        if online := self._online:
            store["triangle"] = lapack.dtrttp(online.triangle)[0]
            store["penalty"] = np.array([online.ridge, online.penalty_fraction])

    def load_own_variables(self, store: Any) -> None:
        names = set(store.keys())
        super().load_own_variables({name: store[name] for name in names if name.isdigit()})
        self.ridge, self._online = float(store["ridge"][()]) if "ridge" in names else None, None
        if "triangle" in names:
            triangle = lapack.dtpttr(self.kernel.shape[0] + 1, store["triangle"][()])[0]
            self._online = RecursiveLeastSquares(triangle, *store["penalty"][()])

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units}
