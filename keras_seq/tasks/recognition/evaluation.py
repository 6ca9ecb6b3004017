"""Validates during a run, tunes the beam search after it, and scores the held-out data."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import scipy.optimize
import scipy.special
from keras.utils import pad_sequences

from keras_seq.losses.ctc import ctc_loss
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.significance import standard_error
from keras_seq.tasks.recognition import language
from keras_seq.tasks.recognition.data import RecognitionSplits, get_labels
from keras_seq.tasks.recognition.predictor import Recogniser
from keras_seq.tasks.recognition.report import RecognitionReport, error_rate
from keras_seq.training.summary_writer import SummaryWriter

_CTC_BATCH_SIZE = 64
_PRIOR_WEIGHT = 2.0  # keeps the sharpness near 1 when there are few validation records


class RecognitionEvaluator(Evaluator[RecognitionReport], ABC):
    predictor: Recogniser

    def __init__(self, predictor: Recogniser, data: RecognitionSplits, seen: set[str]) -> None:
        """`seen` are the training labels."""
        super().__init__(predictor, data)
        self.unit = f"{predictor.reader.item}s"
        self.margin = 0.0  # two standard errors of the latest validation loss
        self.scores: dict[str, float] = {}  # of the latest validation
        self._seen = seen
        if data.val:
            self._inputs = predictor.network.preprocess(data.val)
            self._truths = get_labels(data.val)
            self._targets = predictor.transcriber.encode(self._truths)
            self._people = np.array([str(getattr(x, predictor.reader.person)) for x in data.val])

    @abstractmethod
    def draw(self, axes: Any, record: Any) -> None:
        """Draw one record on Matplotlib's axes."""

    def validate(self) -> float | None:
        """The mean loss of the records whose labels the model can give, if there are any."""
        is_symbol = self.predictor.mode == "symbol"
        outputs = self.predictor.network.predict(self._inputs, logits=is_symbol)
        if not all(np.isfinite(row).all() for row in outputs):
            return np.nan
        losses = self._calibrate(outputs) if is_symbol else self._compute_ctc_losses(outputs)
        self.scores = self._compute_scores(outputs)
        known = np.isfinite(losses)
        if not known.any():
            return None
        by_person, by_record = self._people[known], np.flatnonzero(known)
        self.margin = 2 * max(standard_error(losses[known], x) for x in (by_person, by_record))
        return float(losses[known].mean())

    def finish(self, folder: RunFolder) -> None:
        transcriber = self.predictor.transcriber
        if transcriber.decoder.has_language and self.data.val:
            outputs = self.predictor.network.predict(self._inputs)
            transcriber.decoder = transcriber.decoder.tune(outputs, self._truths, self._seen)
        language.save_decoder(transcriber.decoder, folder)

    def make_report(self, part: str) -> RecognitionReport:
        return self.predictor.make_report(self.data.parts[part], self._seen)

    def plot(self, writer: SummaryWriter, step: int) -> None:
        from keras_seq.tasks.recognition import plots

        for part, report in self.reports.items():
            writer.image(step, f"confusion/{part}", plots.plot_confusions(report))
            if writer.examples:
                for title, image in plots.plot_examples(report, self.draw).items():
                    writer.image(step, f"{title}/{part}", image)

    def _compute_scores(self, outputs: list[np.ndarray]) -> dict[str, float]:
        if self.predictor.mode == "text":
            readings = self.predictor.transcriber.decode_greedily(outputs)
            return {"cer": error_rate(self._truths, readings)}
        by_class = np.stack(outputs)[:, -len(self.predictor.labels) :]
        return {"accuracy": float(np.mean(by_class.argmax(axis=1) == self._targets))}

    def _calibrate(self, outputs: list[np.ndarray]) -> np.ndarray:
        """Temperature scaling: set the model's sharpness, 1 / temperature, to that of least loss.

        Returns each record's loss, which is infinite for a label that the model lacks.
        """
        logits, known = np.stack(outputs), self._targets >= 0
        columns = self._targets + self.predictor.keras_model.design.rejects

        def compute_losses(sharpness: float) -> np.ndarray:
            scaled = scipy.special.log_softmax(sharpness * logits, axis=1)
            return np.where(known, -scaled[np.arange(len(scaled)), columns], np.inf)

        def compute_cost(sharpness: float) -> float:
            prior = _PRIOR_WEIGHT * np.log(sharpness) ** 2
            return float(prior + compute_losses(sharpness)[known].sum())

        best = scipy.optimize.minimize_scalar(
            compute_cost, bounds=(0.2, 5), options={"xatol": 0.01}
        )
        self.predictor.keras_model.sharpness.assign(best.x)
        return compute_losses(best.x)

    def _compute_ctc_losses(self, outputs: list[np.ndarray]) -> np.ndarray:
        counts, losses = np.array(list(map(len, outputs))), np.full(len(outputs), np.inf)
        known = np.flatnonzero((self._targets >= 0).all(axis=1))
        by_length = known[np.argsort(counts[known], kind="stable")]
        for start in range(0, len(known), _CTC_BATCH_SIZE):
            batch = by_length[start : start + _CTC_BATCH_SIZE]
            rows = np.resize(batch, _CTC_BATCH_SIZE)  # one shape, so one compilation
            log_probs = pad_sequences([outputs[x] for x in rows], dtype="float32", padding="post")
            computed = ctc_loss(self._targets[rows], log_probs, counts[rows])
            losses[batch] = computed.numpy()[: len(batch)]
        return losses
