"""Calibrates on the validation texts during a run, and scores the held-out texts at its end."""

from collections.abc import Mapping

import numpy as np

from keras_seq.data.labelled import Labelled
from keras_seq.tasks.classify import calibration
from keras_seq.tasks.classify.batches import Encoded
from keras_seq.tasks.classify.ngrams import Linear
from keras_seq.tasks.classify.predictor import STEPS_AT_ONCE, Predictor, Scores
from keras_seq.tasks.classify.report import Report
from keras_seq.tasks.classify.tokens import Tokenised
from keras_seq.training.board import Board
from keras_seq.training.grouping import by_length


class Validation:
    """`linear` has not seen these texts, though the model's own n-grams may have."""

    def __init__(
        self,
        predictor: Predictor,
        texts: Tokenised,
        linear: Linear | None,
        truth: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        self._predictor, self._truth, self._weights = predictor, truth, weights
        self._model = predictor.keras_model
        self.texts = Encoded(texts, predictor._encoder, self._model.design.max_tokens)
        self._margins = linear.margins(texts).numpy() if linear else None

    def scores(self) -> Scores:
        logits = np.empty(self._truth.shape, np.float32)
        for rows in by_length(self.texts.lengths, STEPS_AT_ONCE):
            logits[rows] = self._predictor._network(self.texts.padded(rows))
        return Scores(logits, 0 * logits if self._margins is None else self._margins)

    def calibrate(self) -> float | None:
        """Set the model's blends. Returns the network's loss at its best temperature.

        Its raw loss rises as it grows overconfident, long before its accuracy stops rising.
        """
        if not self._model.design.several and not self._truth.any():
            return None  # training had none of these labels
        logits, facts = (
            self.scores().logits,
            (self._truth, self._weights, self._model.design.several),
        )
        if not np.isfinite(logits).all():
            return np.nan
        alone, loss = calibration.fitted(logits, None, *facts)
        both = calibration.fitted(logits, self._margins, *facts)[0]
        self._model.blend.assign(np.stack([both, alone]))
        return loss


class Scoring:
    def __init__(
        self, predictor: Predictor, parts: Mapping[str, Labelled], validation: Validation | None
    ) -> None:
        self._predictor, self._parts, self._validation = predictor, parts, validation
        self._reports: dict[str, Report] = {}

    def metrics(self, name: str) -> dict[str, float]:
        data, predictor = self._parts[name], self._predictor
        scores = self._validation.scores() if self._validation and name == "val" else None
        metrics, self._reports[name] = predictor._judged(data, scores)
        return metrics

    def report(self, board: Board, step: int) -> str:
        """TensorBoard gets each part's report, and the terminal the last one."""
        from keras_seq.training import pictures

        text = ""
        for name, report in self._reports.items():
            text = f"On the {'validation' if name == 'val' else name} texts:\n{report.text()}"
            board.text(step, f"report/{name}", report.text(board.examples), wrapped=False)
            board.image(step, f"confusion/{name}", pictures.confusion(*report.confusion(60)))
        return text
