"""After training, chooses the blend, calibrates the intervals and backtests on held-out rows."""

from collections.abc import Callable

import numpy as np

from keras_seq.data.io.storage import atomic_write
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.significance import time_blocks
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import backtest, choose_stride
from keras_seq.tasks.forecast.blending import BLENDED, choose_weights
from keras_seq.tasks.forecast.data import SeriesSplits
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.report import BacktestReport
from keras_seq.tasks.forecast.series import NaiveForecaster
from keras_seq.training.job import Job
from keras_seq.training.summary_writer import SummaryWriter

_MAX_CALIBRATION_ERRORS = 2_000_000
_MIN_HORIZONS = 3
_OPTIMISTIC = (
    "The scores of the model and the ridge window are optimistic, because these rows also chose "
    "the window and the weights. Set test for a score on unseen rows."
)
_NOT_CALIBRATED = (
    "The validation rows are few, so the blend and the intervals are those of init. These rows "
    "chose the weights, so set test for a score on unseen rows."
)
_NOT_TRUSTED = (
    "The earlier run gave its network's correction no weight, so the forecasts have not changed. "
    "Give more validation rows, or train a new model on the old and the new rows."
)


class ForecastEvaluator(Evaluator[BacktestReport]):
    unit = "rows"

    def __init__(
        self,
        predictor: Forecaster,
        data: SeriesSplits,
        ridge_errors: np.ndarray,
        make_refit_job: Callable[[int], Job | None] | None,
        calibrates: bool,
    ) -> None:
        """`ridge_errors` is the ridge window's training RMSE, [targets, horizon]."""
        super().__init__(predictor, data)
        self._model, self._ridge_errors = predictor.keras_model, ridge_errors
        self._make_refit_job, self._calibrates = make_refit_job, calibrates

    def finish(self, folder: RunFolder) -> None:
        """Choose the blend and calibrate the intervals on the validation rows, and score them."""
        if not self._calibrates:
            self._validation = super().make_report("val")
            self._validation.notes.append(_NOT_CALIBRATED)
            if not self._model.trust.numpy().any():
                self._validation.notes.append(_NOT_TRUSTED)
            return
        graphs, part = self.predictor.graphs, self.data.parts["val"]
        chunks = list(backtest(graphs, part, choose_stride(graphs, part, _MAX_CALIBRATION_ERRORS)))
        errors = np.concatenate([[x.forecasts[y] - x.truth for y in BLENDED] for x in chunks], 1)
        series = np.concatenate([np.full(len(x.origins), x.series) for x in chunks])
        origins = np.concatenate([x.origins for x in chunks])
        if graphs.design.blend:
            self._model.blend.assign(self._choose_blend(errors, series, origins))
            errors = np.einsum("moth,tm->oth", errors, self._model.blend.numpy())[None]
        below, above = np.concatenate([x.scales for x in chunks]).transpose(2, 0, 1, 3)
        scales = np.asarray(np.where(errors[0] > 0, below, above))
        # Two folds: the halves of a single series, or else every other series.
        middle = (part.rows[0].start + part.rows[0].stop - graphs.design.horizon - 1) / 2
        in_fold = origins > middle if len(part.series) == 1 else series % 2 == 1
        ratios = np.abs(errors[0]) / np.where(scales > 0, scales, np.nan)
        coverage = intervals.calibrate(self._model, ratios, in_fold, self._ridge_errors)
        if graphs.design.spread:  # as in a t interval: a few horizons show the widths only roughly
            widths = self._model.widths
            widths.assign(widths * np.sqrt(1 + graphs.design.horizon / len(part)))
        # Now, since the model may yet be trained on these rows.
        self._validation = super().make_report("val")
        self._validation.notes.append(_OPTIMISTIC)
        if len(part) < _MIN_HORIZONS * graphs.design.horizon:
            self._validation.notes.append("So few validation rows size the intervals only roughly.")
        self._validation.coverage = coverage if np.isfinite(coverage) else self._validation.coverage
        with atomic_write(folder.model) as partial:
            self._model.save(partial)

    def make_refit_job(self, steps: int) -> Job | None:
        return self._make_refit_job(steps) if self._make_refit_job else None

    def make_report(self, part: str) -> BacktestReport:
        return self._validation if part == "val" else super().make_report(part)

    def _choose_blend(
        self, errors: np.ndarray, series: np.ndarray, origins: np.ndarray
    ) -> np.ndarray:
        """`errors` are [methods, origins, targets, horizon]."""
        design = self._model.design
        training = (values[:, design.target_indices] for values in self.data.train.values)
        scales = [NaiveForecaster(x, design.season).compute_mase_scale(len(x)) for x in training]
        units = np.array(scales)
        scaled = errors / np.where(units > 0, units, np.nan)[series][..., None]
        blocks = time_blocks(series, origins, design.horizon)
        blocks = np.broadcast_to(blocks[:, None, None], errors.shape[1:])
        horizons = max(1, len(self.data.parts["val"]) / len(units) / design.horizon)
        groups = np.arange(units.shape[1])[:, None] if design.separate else [slice(None)]
        weights = [
            choose_weights(
                scaled[:, :, x].reshape(len(BLENDED), -1).T, blocks[:, x].ravel(), horizons
            )
            for x in groups
        ]
        return np.broadcast_to(weights, self._model.blend.shape)

    def plot(self, writer: SummaryWriter, step: int) -> None:
        from keras_seq.tasks.forecast import plots

        for part, report in self.reports.items():
            writer.image(step, f"error_by_step/{part}", plots.plot_error_by_horizon(report))
            if writer.examples:
                picture = plots.plot_backtest(self.predictor, self.data.parts[part])
                writer.image(step, f"forecast/{part}", picture)
        if writer.examples and not self.predictor.schema.future_covariates:
            picture = plots.plot_future(self.predictor, self.data.train.series)
            writer.image(step, "forecast/future", picture)
