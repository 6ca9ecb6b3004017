"""Validates during a run, sizes the intervals after it, and backtests on the held-out steps."""

from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from keras_seq.data.storage import replacing
from keras_seq.runs.folder import RunFolder
from keras_seq.runs.inference import Inference
from keras_seq.tasks.forecast import intervals
from keras_seq.tasks.forecast.backtest import MODEL, backtest, usual_stride
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.report import Report
from keras_seq.tasks.forecast.series import Series
from keras_seq.training.batches import Batch
from keras_seq.training.board import Board

_MOST_ERRORS = 4_000_000  # that the intervals are sized on
_FLATTERS = (
    "The window and the weights were chosen on these steps, which flatters the model and the ridge "
    "window. Set test for a score on steps that had no say."
)


class HeldOut:
    def __init__(self, predictor: Forecaster, series: list[Series], shape: np.ndarray) -> None:
        """`shape` is how the ridge window's training error grows over the horizon."""
        self._predictor, self._series, self._shape = predictor, series, shape
        self._model, self._stream = predictor.keras_model, predictor._stream
        features = tf.TensorSpec([None, None, self._model.design.width])
        self._network = Inference(self._model, [features])
        self._reports: dict[str, Report] = {}
        self._coverage = np.nan

    def validate(self, batches: Iterable[Batch], pace: float) -> float:
        """Set how far the correction counts. Gives the squared error over the ridge window's."""
        sums = np.zeros(3)
        for batch in batches:
            errors, directions, units = batch.targets
            corrections = self._model.corrections(self._network(batch.inputs), directions).numpy()
            known = np.isfinite(errors)
            errors, corrections = (units * errors)[known], (units * corrections)[known]
            pairs = (errors, errors), (errors, corrections), (corrections, corrections)
            sums += [np.sum(one * other, dtype=float) for one, other in pairs]
        alone, shared, own = sums
        trust = np.clip(shared / own, 0, 1) if own else 0.0
        self._model.trust.assign(trust * pace)
        return float(1 - trust * (2 * shared - trust * own) / (alone or 1))

    def finish(self, folder: RunFolder) -> None:
        series, errors, late = self._series, [], []
        stride = usual_stride(self._stream, series, "val", _MOST_ERRORS)
        for some in backtest(self._stream, series, "val", stride):
            units = np.where(some.units > 0, some.units, np.nan)
            errors.append(np.abs(some.truth - some.forecasts[MODEL]) / units)
            steps = series[some.series].parts["val"]
            middle = (steps.start + steps.stop - self._model.design.horizon - 1) / 2
            late.append(
                some.origins > middle
                if len(series) == 1
                else np.full(len(units), some.series % 2 > 0)
            )
        every = np.concatenate(errors), np.concatenate(late)
        self._coverage = intervals.calibrate(self._model, *every, self._shape)
        with replacing(folder.model) as partial:
            self._model.save(partial)

    def metrics(self, part: str) -> dict[str, float]:
        report = self._reports[part] = self._predictor._judged(self._series, part)
        if part == "val" and np.isfinite(self._coverage):
            report.coverage = self._coverage
        return report.metrics()

    def report(self, board: Board, step: int) -> str:
        """TensorBoard gets each part's report, and the terminal the last one."""
        from keras_seq.tasks.forecast import pictures

        text = ""
        for part, report in self._reports.items():
            text = report.text() + f"\n{_FLATTERS}" * (part == "val")
            board.text(step, f"report/{part}", text, wrapped=False)
            if board.examples:
                picture = pictures.backtested(self._predictor, self._series, part)
                board.image(step, f"forecast/{part}", picture)
            board.image(step, f"error_by_step/{part}", pictures.errors_by_step(report))
            text = f"On the {'validation' if part == 'val' else part} steps: {text}"
        if board.examples:
            board.image(step, "forecast/future", pictures.future(self._predictor, self._series))
        return text
