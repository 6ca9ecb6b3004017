"""Fits the reservoir of a whole-sequence model, with λ and a temperature by leave-one-out."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from keras_seq.data.signals import Signals
from keras_seq.errors import DivergedError
from keras_seq.export.examples import sample_evenly
from keras_seq.tasks.base.calibration import fit_blend
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.training.job import StepResult

_PENALTIES = np.logspace(-4, 2, 13)  # for each feature
_MAX_LEFT_OUT = 3000  # rows on which leave-one-out is computed
_THRESHOLD_SEQUENCES = 64
_MIN_SPREAD = 1e-3  # of a feature; below it, rounding would be magnified
LEVEL = 1.0


def solve_ridge(
    features: np.ndarray, targets: np.ndarray, ridge: float | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The kernel, a sample of the rows, and the prediction for each of those when left out."""
    count, width = features.shape
    gram = features @ features.T if count < width else features.T @ features
    values, vectors = scipy.linalg.eigh(gram, driver="evd")
    kept = values > 1e-13 * values[-1]
    values, vectors = values[kept], vectors[:, kept]
    if count < width:
        vectors = features.T @ (vectors / np.sqrt(values))
    rows = np.arange(0, count, -(-count // _MAX_LEFT_OUT))
    rotated, moments = features[rows] @ vectors, vectors.T @ (features.T @ targets)
    squares = rotated**2

    def find_errors(penalty: float) -> np.ndarray:
        inverse = 1 / (values + penalty)
        errors = targets[rows] - rotated @ (inverse[:, None] * moments)
        return errors / np.maximum(1 - squares @ inverse, 1e-12)[:, None]

    if ridge is None:
        ridge = min(width * _PENALTIES, key=lambda x: np.sum(find_errors(x) ** 2))
    return vectors @ (moments / (values + ridge)[:, None]), rows, targets[rows] - find_errors(ridge)


class ReservoirLearner:
    """Its one step fits the reservoir's readout. It keeps the pooled states for a refit."""

    steps_per_epoch = 1

    def __init__(
        self, predictor: SignalPredictor, encode: Callable[[Signals], np.ndarray], options: Any
    ) -> None:
        self.model = predictor.keras_model
        self.variables, self.states = self.model.variables, list[np.ndarray]()
        self._predictor, self._encode, self._options = predictor, encode, options
        self._pooled: dict[Signals, np.ndarray] = {}
        self.parts: list[Signals] = []  # to fit to. The first has the training data

    def run_step(self, *_: Any) -> StepResult:
        self.fit()
        return StepResult(None, sum(map(len, self.parts)), np.zeros(0))

    def sync_model_weights(self) -> None:
        """Nothing to do: the step updates the model itself."""

    def fit(self) -> None:
        layer, is_new = self.model.reservoir, not self._options.init
        if is_new and not self._pooled:
            self._fit_features(self.parts[0])
        features = np.concatenate([layer.standardize(self._pool(x)) for x in self.parts])
        targets = np.concatenate(list(map(self._encode, self.parts))).astype(float)
        if not np.isfinite(features).all():
            raise DivergedError(
                "The reservoir's state is not finite. In cell_options, lower spectral_radius, or "
                "set a bounded activation such as tanh."
            )
        readout, temperature = layer.readout, layer.temperature
        if not is_new:  # the penalty is on the change, so that the earlier data is not forgotten
            errors = targets - readout(features).numpy()
            readout.kernel.assign_add(solve_ridge(features.astype(float), errors)[0])
            return
        constant = np.full(
            (len(features), 1), np.sqrt(features.shape[1])
        )  # a barely penalised bias
        kernel, rows, left_out = solve_ridge(
            np.c_[features, constant], targets, self._options.ridge
        )
        readout.set_weights([kernel[:-1], kernel[-1] * constant[0]])
        if classes := len(self.model.design.labels):
            guess, truth = 4.5 * np.log(classes), csr_array(targets[rows] > 0)
            blend, _ = fit_blend(guess * left_out, None, truth, np.ones(len(rows)), np.eye(3)[0])
            temperature.assign(guess * blend[0])

    def _pool(self, data: Signals) -> np.ndarray:
        if data not in self._pooled:
            self._pooled[data] = self._predictor.pool(data.values)
        return self._pooled[data]

    def _fit_features(self, train: Signals) -> None:
        """Each threshold lies within the range that its unit has on some random sequence."""
        layer, rng = self.model.reservoir, np.random.default_rng(self._options.seed)
        pooled = self._predictor.pool(sample_evenly(train.values, _THRESHOLD_SEQUENCES))
        chosen = rng.integers(len(pooled), size=(1, *layer.thresholds.shape))
        low, high = np.split(np.take_along_axis(pooled[..., :2, :], chosen, 0)[0], 2, axis=2)
        layer.thresholds.assign(low + rng.uniform(0.1, 0.9, low.shape) * (high - low))
        layer.slopes.assign(16 / (high - low + 0.01))
        pooled = self._pool(train)
        gains = 1 / (pooled.std(axis=0) + _MIN_SPREAD)
        gains[:, 0] *= LEVEL
        layer.means.assign(pooled.mean(axis=0).ravel())
        layer.gains.assign(gains.ravel())
