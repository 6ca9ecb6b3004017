"""The network's loss, and how far the validation rows let the model trust it."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.export.inference import InferenceFunction
from keras_seq.tasks.forecast.feature_table import Targets
from keras_seq.tasks.forecast.intervals import MAX_SPREAD
from keras_seq.tasks.forecast.model import ForecastModel
from keras_seq.training.batches import Batch, Loss

# All are Huber's loss: the squared error below this, and the absolute error above.
_DELTAS = {"mse": np.inf, "huber": 0.5, "mae": 1e-3, "mase": 0.1}
_SPREAD_WEIGHT = 0.2
_MAX_RATIO = 20.0  # of an error to its expected size, so that one outlier does not set the spread
_SHARES = np.linspace(0, 1, 11)


def make_loss(model: ForecastModel, name: str) -> Loss:
    """With a spread, it adds the errors' negative log-likelihood under a two-sided exponential."""
    delta = _DELTAS[name]
    # The spread triples the cost of a forecast, and long ones from adjacent origins err alike.
    stride = min(model.design.output_length // 12 + 1, 4) if model.design.spread else 1

    def loss(targets: Targets, outputs: Tensor) -> Tensor:
        length, outputs = tf.shape(outputs)[1], outputs[:, ::stride]
        targets = Targets(*(x[:, ::stride] for x in targets))
        corrections, spreads = model.decode(outputs, targets.directions, targets.future)
        known = tf.math.is_finite(targets.errors)
        errors = tf.where(known, targets.errors - corrections, 0)
        clipped = tf.minimum(tf.abs(errors), delta)
        losses = clipped * (2 * tf.abs(errors) - clipped) / min(2 * delta, 1)
        if model.design.spread:
            spread = tf.where(errors < 0, spreads[..., 0, :], spreads[..., 1, :])
            ratios = tf.math.divide_no_nan(tf.abs(tf.stop_gradient(errors)), targets.sizes)
            ratios *= tf.exp(-tf.clip_by_value(spread, -MAX_SPREAD, MAX_SPREAD))
            limited = tf.minimum(ratios, _MAX_RATIO)
            limited += _MAX_RATIO * tf.math.log(tf.maximum(ratios / _MAX_RATIO, 1))
            usable = known & (targets.sizes > 0) & (spread > -MAX_SPREAD)
            losses += _SPREAD_WEIGHT * tf.where(usable, spread + limited, 0)
        return tf.repeat(tf.reduce_mean(losses, axis=[2, 3]), stride, axis=1)[:, :length]

    return loss


class Validator:
    """Fits the factors on the network's correction and on its spread, each from 0 to 1."""

    def __init__(
        self, model: ForecastModel, error_scales: np.ndarray, absolute: bool, fits: bool = True
    ) -> None:
        """Without `fits`, the model keeps the factors that it has."""
        self._model, self._error_scales = model, error_scales
        self._absolute, self._fits = absolute, fits
        self.scores: dict[str, float] = {}  # of the latest call
        design, targets = model.design, model.design.targets_per_sequence
        directions = design.num_directions + bool(design.lookahead)
        self._network = InferenceFunction(
            lambda features, directions, future: model.decode(model(features), directions, future),
            [
                tf.TensorSpec([None, None, design.width]),
                tf.TensorSpec([None, None, targets, directions, design.output_length], tf.float16),
                tf.TensorSpec([None, None, design.lookahead, design.future_width]),
            ],
        )

    def __call__(self, batches: Iterable[Batch]) -> float:
        """The error with those factors, as a share of the ridge window's own."""
        model, found = self._model, []
        for batch in batches:
            targets = batch.targets
            outputs = self._network(batch.inputs, targets.directions, targets.future)
            corrections, spreads = map(np.asarray, outputs)
            known = np.isfinite(targets.errors)
            scaled = (targets.scales * x for x in (targets.errors, corrections, targets.sizes))
            periods = np.arange(known.shape[-1])
            fields = *scaled, *np.moveaxis(spreads, 3, 0), targets.indices, targets.to_mase, periods
            found.append([np.broadcast_to(x, known.shape)[known] for x in fields])
        errors, corrections, sizes, below, above, indices, to_mase, periods = map(
            np.concatenate, zip(*found, strict=True)
        )
        groups = indices if model.design.separate else 0 * indices
        each = [groups == x for x in range(int(np.prod(model.trust.shape)))]
        scales = self._error_scales[: len(each)]
        if self._fits:
            weights = np.array([self._fit_trust(errors[x], corrections[x]) for x in each])
            model.trust.assign(np.reshape(weights * scales, model.trust.shape))
        else:
            weights = np.ravel(model.trust.numpy()) / scales
        before, errors = errors, errors - weights[groups] * corrections
        share = np.mean([self._compare_errors(errors[x], before[x]) for x in each])
        if len(mase := (np.abs(errors) * self._error_scales[indices] * to_mase)[to_mase > 0]):
            self.scores["mase"] = float(mase.mean())
        if not model.design.spread or not (usable := sizes > 0).any():
            return float(share)
        spreads = np.clip(np.where(errors < 0, below, above), -MAX_SPREAD, MAX_SPREAD)[usable]
        ratios = np.abs(errors[usable]) / sizes[usable]
        if self._fits:
            groups = (indices * model.design.horizon + periods)[usable]
            losses = _score_spreads(ratios, spreads, groups)
            model.spread_trust.assign(_SHARES[losses.argmin()])
        else:  # the widths stay too, so they cannot make up for spreads that shrink
            losses = np.array(
                [np.mean(x * spreads + ratios / np.exp(x * spreads)) for x in _SHARES]
            )
        loss = np.interp(model.spread_trust.numpy(), _SHARES, losses)
        return float(share + _SPREAD_WEIGHT * (loss - losses[0]))

    def _fit_trust(self, errors: np.ndarray, corrections: np.ndarray) -> float:
        """The best weight of the corrections."""
        errors, corrections = errors.astype(float), corrections.astype(float)
        if self._absolute:
            return _SHARES[np.argmin([np.abs(errors - x * corrections).sum() for x in _SHARES])]
        products, squares = errors @ corrections, corrections @ corrections
        return np.clip(products / squares, 0, 1) if squares else 0.0

    def _compare_errors(self, errors: np.ndarray, ridge_errors: np.ndarray) -> float:
        """Their size as a share of the ridge window's."""
        power = 1 if self._absolute else 2
        own, ridge = (np.sum(np.abs(x, dtype=float) ** power) for x in (errors, ridge_errors))
        return own / ridge if ridge else 1.0


def _score_spreads(ratios: np.ndarray, spreads: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The negative log-likelihood for each of `_SHARES`, with the best width for each group."""
    counts, losses = np.bincount(groups), []
    for share in _SHARES:
        widths = np.bincount(groups, ratios * np.exp(-share * spreads)) / np.maximum(counts, 1)
        losses.append(share * spreads.mean() + counts @ np.log(widths + 1e-12) / counts.sum())
    return np.array(losses)
