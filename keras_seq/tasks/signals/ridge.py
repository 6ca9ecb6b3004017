"""Fits a reservoir's readout. For whole sequences, leave-one-out gives λ and a temperature."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy.sparse import csr_array

from keras_seq.data.signals import Signals
from keras_seq.errors import DivergedError
from keras_seq.export.examples import sample_evenly
from keras_seq.tasks.base.calibration import fit_blend
from keras_seq.tasks.signals.batches import SignalBatches
from keras_seq.tasks.signals.data import SignalSplits
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.tasks.signals.reservoir import VIEWS
from keras_seq.training.job import StepResult
from keras_seq.training.ridge import RidgeLearner, iterate_epoch, to_logit_targets

_PENALTIES = np.logspace(-4, 2, 13)  # for each feature
_MAX_LEFT_OUT = 3000  # rows on which leave-one-out is computed
_THRESHOLD_SEQUENCES, _VIEW_SEQUENCES = 64, 600  # samples of the training data
_MIN_SPREAD = 1e-3  # of a feature; below it, rounding would be magnified
_MAX_STATE = 1e15  # its square still fits in float32
_STEPS_AT_ONCE = 512


class Solution(NamedTuple):
    kernel: np.ndarray
    bias: np.ndarray
    rows: np.ndarray  # all, or a sample of many
    left_out: np.ndarray  # the prediction for each of those, by a fit without it


def solve_ridge(
    features: np.ndarray, targets: np.ndarray, ridge: float | None = None, has_bias: bool = True
) -> Solution:
    """Unlike `NormalEquations`, it is quick with far more features than rows."""
    constant = np.sqrt(features.shape[1]) * has_bias  # so large that the bias is hardly penalised
    features = np.c_[features, np.full(len(features), constant)]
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
    kernel = vectors @ (moments / (values + ridge)[:, None])
    return Solution(kernel[:-1], kernel[-1] * constant, rows, targets[rows] - find_errors(ridge))


class ReservoirLearner:
    """Its one step fits the readout of the model's reservoir to `parts` of the data."""

    steps_per_epoch = 1

    def __init__(self, predictor: SignalPredictor, data: SignalSplits, options: Options) -> None:
        self.model = predictor.keras_model
        self.variables, self.states = self.model.variables, list[np.ndarray]()
        self.parts = [data.train]
        self._predictor, self._data, self._options = predictor, data, options
        self._pooled: dict[Signals, np.ndarray] = {}  # kept for a refit
        self._ridge = options.ridge

    def run_step(self, *_: Any) -> StepResult:
        if self._options.per_step:
            if self._ridge is None and len(self.parts) > 1:  # a resumed run has lost λ
                self._fit_steps(self.parts[:1])
            self._fit_steps(self.parts)
        else:
            self._fit_sequences()
        return StepResult(None, sum(map(len, self.parts)), np.zeros(0))

    def sync_model_weights(self) -> None:
        """Nothing to do: the step updates the model itself."""

    def _fit_steps(self, parts: list[Signals]) -> None:
        """Neighbouring steps are too alike for leave-one-out, so validation chooses λ."""
        options = replace(self._options, truncation=_STEPS_AT_ONCE)

        def make_batches(parts: list[Signals]) -> SignalBatches:
            targets = self._predictor.encode(parts)
            targets = to_logit_targets(targets) if self._predictor.labels else targets
            return SignalBatches(parts, targets, options)

        val, readout = self._data.val, self.model.reservoir.readout
        validation = partial(iterate_epoch, make_batches([val])) if val else None
        learner: Any = RidgeLearner(
            self.model, readout, make_batches(parts), validation, self._ridge
        )
        for step in range(learner.steps_per_epoch):
            learner.run_step(step, 0.0, None)
        learner.sync_model_weights()
        self._ridge = readout.ridge

    def _fit_sequences(self) -> None:
        layer, is_new = self.model.reservoir, not self._options.init
        if is_new and not self._pooled:
            self._fit_features(self._data.train)
        features = np.concatenate([layer.standardize(self._pool(x)) for x in self.parts])
        targets = self._predictor.encode(self.parts).astype(float)
        if not is_new:  # the penalty is on the change, so that the earlier data is not forgotten
            errors = targets - layer.readout(features).numpy()
            layer.readout.kernel.assign_add(solve_ridge(features, errors, has_bias=False).kernel)
            return
        weights = _weigh_views(features, targets, layer.rates)
        kernel, bias, rows, left_out = solve_ridge(features * weights, targets, self._ridge)
        layer.readout.set_weights([kernel * weights[:, None], bias])
        if classes := len(self._predictor.labels):
            guess, truth = 4.5 * np.log(classes), csr_array(targets[rows] > 0)
            blend, _ = fit_blend(guess * left_out, None, truth, np.ones(len(rows)), np.eye(3)[0])
            layer.temperature.assign(guess * blend[0])

    def _pool(self, data: Signals) -> np.ndarray:
        if data not in self._pooled:
            self._pooled[data] = self._predictor.pool(data.values)
        if not np.abs(self._pooled[data]).max() < _MAX_STATE:
            raise DivergedError(
                "The reservoir's state has blown up. In cell_options, lower spectral_radius, or "
                "set a bounded activation such as tanh."
            )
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
        layer.means.assign(pooled.mean(axis=0).ravel())
        layer.gains.assign(gains.ravel())


def _weigh_views(features: np.ndarray, targets: np.ndarray, rates: int) -> np.ndarray:
    """Each feature's weight, which is higher if its view alone predicts well."""
    rows = sample_evenly(range(len(features)), _VIEW_SEQUENCES)
    views, targets = features[rows].reshape(len(rows), rates, VIEWS, -1), targets[rows]
    solutions = (solve_ridge(views[:, :, x].reshape(len(rows), -1), targets) for x in range(VIEWS))
    errors = np.array([np.sum((x.left_out - targets) ** 2) + 1e-9 for x in solutions])
    return (
        np.broadcast_to((errors.min() / errors[:, None]) ** 1.5, views.shape[1:])
        .astype("f")
        .ravel()
    )
