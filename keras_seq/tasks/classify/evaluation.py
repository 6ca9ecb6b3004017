"""Calibrates on the validation texts during a run, and scores the held-out texts at its end."""

import time
from collections.abc import Callable

import numpy as np

from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.calibration import fit_blend, to_probabilities
from keras_seq.tasks.base.class_report import ClassReport
from keras_seq.tasks.base.classes import chunk_rows
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.task import Baseline
from keras_seq.tasks.classify import ngrams
from keras_seq.tasks.classify.batches import EncodedTexts
from keras_seq.tasks.classify.calibration import make_default_blend
from keras_seq.tasks.classify.data import TextSplits
from keras_seq.tasks.classify.examples import Examples, make_examples
from keras_seq.tasks.classify.graphs import TOKENS_AT_ONCE, Scores
from keras_seq.tasks.classify.ngrams import NGramModel
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.predictor import Classifier
from keras_seq.tasks.classify.tokens import Tokenizer
from keras_seq.training.bucketing import bucket_by_length
from keras_seq.training.job import Job


class Calibrator:
    """Fits the model's blends to the validation texts, each time that training validates."""

    def __init__(
        self, predictor: Classifier, examples: Examples, ngram_model: NGramModel | None
    ) -> None:
        """`ngram_model` must not have seen these texts. The one that the run stores may have."""
        texts, self._truth, self._weights, _ = examples
        self._graphs, self._classes = predictor.graphs, predictor.classes
        self._model = predictor.keras_model
        self._texts = EncodedTexts(texts, self._graphs.encoder)
        self._margins = ngram_model.compute_margins(texts).numpy() if ngram_model else None
        self.scores: dict[str, float] = {}  # of the latest calibration

    def compute_scores(self) -> Scores:
        logits = np.empty(self._truth.shape, np.float32)
        for rows in bucket_by_length(self._texts.lengths, TOKENS_AT_ONCE):
            logits[rows] = self._graphs.network(self._texts.pad(rows))
        zeros = np.broadcast_to(np.float32(0), logits.shape)
        return Scores(logits, zeros if self._margins is None else self._margins)

    def calibrate(self) -> float | None:
        """Set the model's blends, and return the network's loss at its best temperature.

        The raw loss would stop training too early: it rises as the network grows overconfident,
        long before the accuracy stops rising.
        """
        multi_label = self._model.design.several
        if not multi_label and not self._truth.nnz:
            return None  # training had none of these labels
        scores = self.compute_scores()
        logits = scores.logits
        if not np.isfinite(logits).all():
            return np.nan
        network_alone, loss = self._fit_blend(logits, None)
        blend, _ = self._fit_blend(logits, self._margins)
        self._model.blend.assign(np.stack([blend, network_alone]))
        self.scores["accuracy"] = self._compute_accuracy(scores, blend)
        self.scores["network_accuracy"] = self._compute_accuracy(scores, network_alone)
        return loss

    def _fit_blend(
        self, logits: np.ndarray, margins: np.ndarray | None
    ) -> tuple[np.ndarray, float]:
        multi_label = self._model.design.several
        default = make_default_blend(margins is not None, multi_label)
        return fit_blend(logits, margins, self._truth, self._weights, default, multi_label)

    def _compute_accuracy(self, scores: Scores, blend: np.ndarray) -> float:
        correct, classes = 0, self._classes
        for rows in chunk_rows(*self._truth.shape):
            logits = Scores(*(x[rows] for x in scores)).combine(blend)
            chosen = classes.choose(to_probabilities(logits, classes.multi_label))
            correct += int((chosen == self._truth[rows].toarray()).all(axis=1).sum())
        return correct / self._truth.shape[0]


class ClassifierEvaluator(Evaluator[ClassReport]):
    unit = "texts"

    def __init__(
        self,
        predictor: Classifier,
        data: TextSplits,
        calibrator: Calibrator | None,
        refit: Callable[[int], Job] | None,
    ) -> None:
        super().__init__(predictor, data, refit)
        self._calibrator = calibrator
        self._val_scores: Scores | None = None

    def finish(self, folder: RunFolder) -> None:
        """Score the validation texts now, before a refit learns from them."""
        self._val_scores = self._calibrator.compute_scores() if self._calibrator else None

    def make_report(self, part: str) -> ClassReport:
        scores = self._val_scores if part == "val" else None
        return self.predictor.make_report(self.data.parts[part], scores)


def fit_ngram_baseline(data: TextSplits, options: Options) -> Baseline:
    """The linear model that the network is blended with, fitted to the training texts alone."""
    start, classes = time.perf_counter(), data.classes
    tokenizer = Tokenizer("", options.normalize_unicode)
    train = make_examples([data.train], classes, tokenizer, options)
    model = ngrams.fit(
        ngrams.choose_vectorizer(options.ngrams or Options.ngrams, train.texts), train
    )
    seconds = time.perf_counter() - start
    metrics: dict[str, float] = {}
    for name, part in data.held_out.items():
        chunks = (part.texts[rows] for rows in chunk_rows(len(part), len(classes)))
        margins = (model.compute_margins(tokenizer(chunk)).numpy() for chunk in chunks)
        probabilities = (to_probabilities(x, classes.multi_label) for x in margins)
        scores = ClassReport(classes, part, ((x, x) for x in probabilities)).metrics()
        # Its margins are not calibrated, so its loss would mean nothing.
        metrics |= {f"{name}_{x}": scores[x] for x in ("accuracy", "macro_f1")}
    return Baseline(metrics, (len(model.keys) + 1) * len(classes), seconds)
