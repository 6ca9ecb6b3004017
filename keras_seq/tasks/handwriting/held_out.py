"""Validates during a run, tunes the search after it, and scores the held-out inks at its end."""

from collections.abc import Mapping

import numpy as np
import scipy.optimize
import scipy.special

from keras_seq.data.ink import Ink
from keras_seq.losses.ctc import ctc_loss
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.handwriting import language
from keras_seq.tasks.handwriting.points import Points
from keras_seq.tasks.handwriting.predictor import Recogniser
from keras_seq.tasks.handwriting.report import Report
from keras_seq.training.board import Board

_ROWS = 64
_PRIOR_INKS = 2.0  # how hard a sharpness of 1 holds against the evidence of a few inks


class HeldOut:
    def __init__(
        self, predictor: Recogniser, parts: Mapping[str, list[Ink]], seen: set[str]
    ) -> None:
        """`seen` are the training labels."""
        self._predictor, self._parts, self._seen = predictor, parts, seen
        self._reports: dict[str, Report] = {}
        self.chance = 0.0  # how far the latest validation may be off by luck
        if "val" in parts:
            self._points = Points(ink.strokes for ink in parts["val"])
            self._truths = [str(ink.label) for ink in parts["val"]]
            self._targets = predictor._targets(self._truths)
            self._writers = np.array([str(ink.writer) for ink in parts["val"]])

    def validate(self) -> float:
        """The mean loss of the inks whose labels the model can give."""
        if self._predictor.mode == "symbol":
            self._predictor.keras_model.sharpness.assign(1.0)
        outputs = self._predictor._outputs(self._points)
        if not all(np.isfinite(row).all() for row in outputs):
            return np.nan
        losses = (self._calibrate if self._predictor.mode == "symbol" else self._ctc)(outputs)
        known = np.isfinite(losses)
        if not known.any():
            return 0.0
        groups = self._writers[known], np.flatnonzero(known)
        self.chance = 2 * max(standard_error(losses[known], each) for each in groups)
        return float(losses[known].mean())

    def _calibrate(self, outputs: list[np.ndarray]) -> np.ndarray:
        """Set the sharpness of least loss, so that a probability means what it says.

        Gives each ink's loss, which is infinite for a label that the model lacks.
        """
        logs, known = np.stack(outputs), self._targets >= 0

        def losses(sharpness: float) -> np.ndarray:
            sharpened = scipy.special.log_softmax(sharpness * logs, axis=1)
            return np.where(known, -sharpened[np.arange(len(logs)), self._targets], np.inf)

        def cost(sharpness: float) -> float:
            return float(_PRIOR_INKS * np.log(sharpness) ** 2 + losses(sharpness)[known].sum())

        found = scipy.optimize.minimize_scalar(cost, bounds=(0.2, 5), options={"xatol": 0.01})
        self._predictor.keras_model.sharpness.assign(found.x)
        return losses(found.x)

    def _ctc(self, outputs: list[np.ndarray]) -> np.ndarray:
        counts, losses = np.array(list(map(len, outputs))), np.full(len(outputs), np.inf)
        known = np.flatnonzero((self._targets >= 0).all(axis=1))
        for start in range(0, len(known), _ROWS):
            some = known[np.argsort(counts[known], kind="stable")[start : start + _ROWS]]
            rows = np.resize(some, _ROWS)  # one shape, so one compilation
            logs = np.zeros((_ROWS, counts[rows].max(), outputs[0].shape[1]), np.float32)
            for padded, row in zip(logs, rows, strict=True):
                padded[: counts[row]] = outputs[row]
            losses[some] = ctc_loss(self._targets[rows], logs, counts[rows]).numpy()[: len(some)]
        return losses

    def finish(self, folder: RunFolder) -> None:
        predictor = self._predictor
        if predictor._decoder.knows_language and "val" in self._parts:
            outputs = predictor._outputs(self._points)
            predictor._decoder = predictor._decoder.tuned(outputs, self._truths)
        language.store(predictor._decoder, folder)

    def metrics(self, name: str) -> dict[str, float]:
        self._reports[name] = self._predictor._judged(self._parts[name])
        return self._reports[name].metrics(self._seen)

    def report(self, board: Board, step: int) -> str:
        """TensorBoard gets each part's report, and the terminal the last one."""
        from keras_seq.tasks.handwriting import pictures

        text = ""
        for name, report in self._reports.items():
            text = f"On the {'validation' if name == 'val' else name} inks:\n{report.text()}"
            board.text(step, f"report/{name}", report.text(), wrapped=False)
            for title, pixels in pictures.of(report).items():
                board.image(step, f"{title}/{name}", pixels)
        return text


def standard_error(values: np.ndarray, groups: np.ndarray) -> float:
    """Of the values' mean, where those of one group, such as a writer, go together."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return float(np.sqrt(sums @ sums * len(sums) / max(1, len(sums) - 1)) / len(values))
