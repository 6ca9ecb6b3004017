"""Validates during a run, calibrates the intervals after it, and backtests on the held-out rows."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from keras_seq.data.io.storage import atomic_write
from keras_seq.export.inference import InferenceFunction
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import MODEL, backtest, choose_stride
from keras_seq.tasks.forecast.data import SeriesSplits
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.report import BacktestReport
from keras_seq.training.batches import Batch
from keras_seq.training.summary_writer import SummaryWriter

_MAX_CALIBRATION_ERRORS = 4_000_000
_OPTIMISTIC = (
    "The scores of the model and the ridge window are optimistic, because these rows also chose "
    "the window and the weights. Set test for a score on unseen rows."
)


class ForecastEvaluator(Evaluator[BacktestReport]):
    unit = "rows"

    def __init__(self, predictor: Forecaster, data: SeriesSplits, ridge_errors: np.ndarray) -> None:
        """`ridge_errors` is the ridge window's training RMSE for each period ahead."""
        super().__init__(predictor, data)
        self._model, self._ridge_errors = predictor.keras_model, ridge_errors
        features = tf.TensorSpec([None, None, self._model.design.width])
        self._network = InferenceFunction(self._model, [features])
        self._cross_validated_coverage = np.nan

    def validate(self, batches: Iterable[Batch], error_scale: float) -> float:
        """Fit the weight of the network's correction, from 0 to 1, by least squares.

        Returns the squared error with that weight, as a share of the ridge window's own.
        """
        sums = np.zeros(3)
        for batch in batches:
            errors, directions, scales = batch.targets
            outputs = self._network(batch.inputs)
            corrections = self._model.compute_corrections(outputs, directions).numpy()
            known = np.isfinite(errors)
            errors, corrections = (scales * errors)[known], (scales * corrections)[known]
            pairs = (errors, errors), (errors, corrections), (corrections, corrections)
            sums += [np.sum(one * other, dtype=float) for one, other in pairs]
        error_squares, products, correction_squares = sums
        weight = np.clip(products / correction_squares, 0, 1) if correction_squares else 0.0
        self._model.trust.assign(weight * error_scale)
        gain = weight * (2 * products - weight * correction_squares)
        return float(1 - gain / (error_squares or 1))

    def finish(self, folder: RunFolder) -> None:
        """Calibrate the intervals on the validation rows."""
        graphs, part = self.predictor.graphs, self.data.parts["val"]
        errors, folds = [], []
        for chunk in backtest(graphs, part, choose_stride(graphs, part, _MAX_CALIBRATION_ERRORS)):
            scales = np.where(chunk.scales > 0, chunk.scales, np.nan)
            errors.append(np.abs(chunk.truth - chunk.forecasts[MODEL]) / scales)
            # Two folds: the halves of a single series, or else every other series.
            if len(part.series) == 1:
                (rows,) = part.rows
                middle = (rows.start + rows.stop - graphs.design.horizon - 1) / 2
                folds.append(chunk.origins > middle)
            else:
                folds.append(np.full(len(scales), chunk.series % 2 > 0))
        self._cross_validated_coverage = intervals.calibrate(
            self._model, np.concatenate(errors), np.concatenate(folds), self._ridge_errors
        )
        with atomic_write(folder.model) as partial:
            self._model.save(partial)

    def make_report(self, part: str) -> BacktestReport:
        report = super().make_report(part)
        if part == "val":
            report.notes.append(_OPTIMISTIC)
            if np.isfinite(self._cross_validated_coverage):
                report.coverage = self._cross_validated_coverage
        return report

    def plot(self, writer: SummaryWriter, step: int) -> None:
        from keras_seq.tasks.forecast import plots

        for part, report in self.reports.items():
            writer.image(step, f"error_by_step/{part}", plots.plot_error_by_horizon(report))
            if writer.examples:
                picture = plots.plot_backtest(self.predictor, self.data.parts[part])
                writer.image(step, f"forecast/{part}", picture)
        if writer.examples:
            picture = plots.plot_future(self.predictor, self.data.train.series)
            writer.image(step, "forecast/future", picture)
