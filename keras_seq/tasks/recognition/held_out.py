"""Validates during a run, tunes the search after it, and scores the held-out data at its end."""

from collections.abc import Mapping

import numpy as np
import scipy.optimize
import scipy.special

from keras_seq.losses.ctc import ctc_loss
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.recognition import language
from keras_seq.tasks.recognition.inputs import Records, labels_of
from keras_seq.tasks.recognition.options import PARTS
from keras_seq.tasks.recognition.predictor import Recognising
from keras_seq.tasks.recognition.report import Report
from keras_seq.tasks.significance import standard_error
from keras_seq.training.board import Board

_ROWS = 64
_PRIOR_ROWS = 2.0  # how hard a sharpness of 1 holds against the evidence of a few records


class HeldOut:
    def __init__(
        self, predictor: Recognising, parts: Mapping[str, Records], seen: set[str]
    ) -> None:
        """`seen` are the training labels."""
        self._predictor, self._parts, self._seen = predictor, parts, seen
        self._reports: dict[str, Report] = {}
        self.chance = 0.0  # how far the latest validation may be off by luck
        if "val" in parts:
            self._inputs = predictor._prepared(parts["val"])
            self._truths = labels_of(parts["val"])
            self._targets = predictor._targets(self._truths)
            self._people = np.array([str(getattr(x, predictor._kind.person)) for x in parts["val"]])

    def validate(self) -> float | None:
        """The mean loss of the records whose labels the model can give, if there are any."""
        if self._predictor.mode == "symbol":
            self._predictor.keras_model.sharpness.assign(1.0)
        outputs = self._predictor._outputs(self._inputs)
        if not all(np.isfinite(row).all() for row in outputs):
            return np.nan
        losses = (self._calibrate if self._predictor.mode == "symbol" else self._ctc)(outputs)
        known = np.isfinite(losses)
        if not known.any():
            return None
        groups = self._people[known], np.flatnonzero(known)
        self.chance = 2 * max(standard_error(losses[known], each) for each in groups)
        return float(losses[known].mean())

    def _calibrate(self, outputs: list[np.ndarray]) -> np.ndarray:
        """Set the sharpness of least loss, so that a probability means what it says.

        Gives each record's loss, which is infinite for a label that the model lacks.
        """
        logs, known = np.stack(outputs), self._targets >= 0

        def losses(sharpness: float) -> np.ndarray:
            sharpened = scipy.special.log_softmax(sharpness * logs, axis=1)
            return np.where(known, -sharpened[np.arange(len(logs)), self._targets], np.inf)

        def cost(sharpness: float) -> float:
            return float(_PRIOR_ROWS * np.log(sharpness) ** 2 + losses(sharpness)[known].sum())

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
            outputs = predictor._outputs(self._inputs)
            predictor._decoder = predictor._decoder.tuned(outputs, self._truths, self._seen)
        language.store(predictor._decoder, folder)

    def metrics(self, name: str) -> dict[str, float]:
        self._reports[name] = self._predictor._judged(self._parts[name])
        return self._reports[name].metrics(self._seen)

    def report(self, board: Board, step: int) -> str:
        """TensorBoard gets each part's report, and the terminal the last one."""
        from keras_seq.tasks.recognition import pictures

        text = ""
        for name, report in self._reports.items():
            text = f"On the {PARTS[name]} {report.item}s:\n{report.text()}"
            board.text(step, f"report/{name}", report.text(board.examples), wrapped=False)
            board.image(step, f"confusion/{name}", pictures.confusions(report))
            if board.examples:
                self._predictor._show(report, board, step, name)
        return text
