"""A linear readout whose weights are solved for, and not descended to."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops
from scipy.linalg import lapack

from keras_seq._gpu import unrounded_dtype
from keras_seq._types import Shape, Tensor
from keras_seq.errors import InputError, check_number
from keras_seq.layers.arrays import is_several, paired, validation_pair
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
        check_number("units", units, least=1, whole=True)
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
        wide = unrounded_dtype(self.compute_dtype)
        product = ops.matmul(ops.cast(features, wide), ops.cast(self.kernel, wide))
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
            targets: In the same form, with `units` values a step.
            ridge: λ. By default the best on `validation`, or by generalised cross-validation.
            washout: Leave out this many steps at the start of each series.
            validation: (features, targets), with the same washout.
        """
        check_number("washout", washout, least=0, whole=True)

        def summed(features: Any, targets: Any) -> NormalEquations:
            series = self._paired(features, targets)
            equations = NormalEquations(*self.kernel.shape)
            for x, y in series:
                equations.add(x[washout:], y[washout:])
            return equations

        equations = summed(features, targets)
        held = None if validation is None else summed(*validation_pair(validation))
        self._solve(equations, ridge, held)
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
        check_number("forgetting", forgetting, above=0, most=1)
        ((x, y), *more) = self._paired(features, targets)
        if more or is_several(targets):
            raise InputError("update takes rows in turn. Give one series, [time, features].")
        if self._online is None:
            check_number("ridge", ridge := _ONLINE_RIDGE if ridge is None else ridge, above=0)
            self._online, self.ridge = RecursiveLeastSquares.fresh(x.shape[1], ridge), ridge
        elif ridge not in (None, self.ridge):
            raise InputError(f"This readout has learned with ridge={self.ridge}. Leave ridge out.")
        weights = np.vstack([self.bias.numpy(), self.kernel.numpy()], dtype=float)
        predictions = self._online.update(weights, x, y, forgetting)
        self._set(weights[1:], weights[0])
        return predictions.reshape(np.shape(targets))

    def assign(self, solution: Solution) -> None:
        """Take the weights of equations that were solved elsewhere."""
        self._set(solution.kernel, solution.bias)
        self.ridge, self._online = solution.ridge, None

    def _set(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        if not all((abs(x) <= np.finfo(self.variable_dtype).max).all() for x in (kernel, bias)):
            raise InputError(
                f"The readout's weights do not fit in {self.variable_dtype}. Scale the features "
                "and the targets to about 1, or raise ridge."
            )
        self.kernel.assign(kernel)
        self.bias.assign(bias)

    def _solve(
        self, equations: NormalEquations, ridge: float | None, held: NormalEquations | None
    ) -> None:
        if held and not held.rows:
            raise InputError("The washout leaves no step of validation. Give a longer series.")
        self.assign(solution := equations.solve(ridge, held))
        self._online = RecursiveLeastSquares.after(equations, solution.ridge)

    def _paired(self, features: Any, targets: Any) -> list[tuple[np.ndarray, np.ndarray]]:
        series = paired(features, targets, self.kernel.shape[0] if self.built else None, self.units)
        if not self.built:
            self.build(series[0][0].shape)
        return series

    def save_own_variables(self, store: Any) -> None:
        super().save_own_variables(store)
        if self.ridge is not None:
            store["ridge"] = np.float64(self.ridge)
        if online := self._online:
            store["triangle"] = lapack.dtrttp(online.triangle)[0]
            store["penalty"] = np.array([online.ridge, online.left])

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
