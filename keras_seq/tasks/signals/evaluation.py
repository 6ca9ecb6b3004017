"""Fits the blend on the validation data during a run, and scores the held-out data at its end."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from keras_seq.tasks.base.calibration import fit_blend
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.signals.baseline import answer_by_baseline
from keras_seq.tasks.signals.data import SignalSplits
from keras_seq.tasks.signals.model import NETWORK, RESERVOIR
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.tasks.signals.report import SignalReport
from keras_seq.training.job import Job

_MAX_ROWS = 20_000  # to calibrate on
_BLEND_WEIGHT = 0.15  # of each row; a few dozen would move the blend from halves for the worse


class SignalEvaluator(Evaluator[SignalReport]):
    data: SignalSplits

    def __init__(
        self, predictor: SignalPredictor, data: SignalSplits, refit: Callable[[int], Job] | None
    ) -> None:
        super().__init__(predictor, data, refit)
        self.scores: dict[str, float] = {}  # of the latest validation

    def validate(self) -> float:
        """Fit the blend, and return its squared error, or the calibrated network's loss."""
        assert self.data.val
        model, (targets, scores) = self.predictor.keras_model, self._validation
        rows = np.flatnonzero(~np.isnan(targets[:, 0]))
        rows = rows[:: -(-len(rows) // _MAX_ROWS)]
        if model.cells:
            scores[..., NETWORK] = self.predictor.score(self.data.val.values, network_only=True)
        scores, targets = scores[rows], targets[rows]
        if not np.isfinite(scores).all():
            return np.nan
        network, reservoir = scores[..., NETWORK], scores[..., RESERVOIR]
        blend = model.default_blend
        if model.design.labels:
            truth, weights = csr_array(targets > 0), np.ones(len(rows))
            alone, loss = fit_blend(network, None, truth, weights, np.eye(3)[0])
            if blend.all():
                weights *= _BLEND_WEIGHT
                blend = fit_blend(network, reservoir, truth, weights, np.append(blend, 0))[0][:2]
            else:
                blend = blend * alone[0]
            is_right = targets[np.arange(len(rows)), (scores @ blend).argmax(axis=1)]
            self.scores["accuracy"] = float(is_right.mean())
        else:
            if blend.all():  # by the inverse of the errors; least squares overfits a few sequences
                errors = np.mean((scores - targets[..., None]) ** 2, axis=(0, 1)) + 1e-12
                blend = errors[::-1] ** 2 / np.sum(errors**2)
            loss = float(np.mean((scores @ blend - targets) ** 2))
            self.scores["rmse"] = loss**0.5 * model.design.target_scale
        model.blend.assign(blend)
        return loss

    @cached_property
    def _validation(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets and the scores, of which the reservoir's stay as they are in training."""
        val = self.data.parts["val"]
        return self.predictor.encode([val]), self.predictor.score(val.values)

    def make_report(self, part: str) -> SignalReport:
        data, predictor, learned = self.data.parts[part], self.predictor, [self.data.train]
        if part == "test" and self._refit:
            learned.append(self.data.parts["val"])
        targets = predictor.encode(learned)
        baseline = answer_by_baseline(predictor.keras_model.design, learned, targets, data)
        answers = predictor.answer_by_part(predictor.score(data.values)) | {"baseline": baseline}
        return SignalReport(data, self.data.classes, answers, self.data.baseline_name)
