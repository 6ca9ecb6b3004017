"""Calibrates on the validation texts during a run, and scores the held-out texts at its end."""

import time

import numpy as np
from scipy.sparse import csr_array

from keras_seq.data.splits import distinct_rows
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.task import Baseline
from keras_seq.tasks.classify import ngrams
from keras_seq.tasks.classify.batches import EncodedTexts
from keras_seq.tasks.classify.calibration import fit_blend, to_probabilities
from keras_seq.tasks.classify.data import TextSplits
from keras_seq.tasks.classify.graphs import TOKENS_AT_ONCE, Scores
from keras_seq.tasks.classify.labels import chunk_rows, compute_sample_weights
from keras_seq.tasks.classify.ngrams import NGramModel
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.predictor import Classifier
from keras_seq.tasks.classify.report import ClassReport
from keras_seq.tasks.classify.tokens import TokenizedTexts, Tokenizer
from keras_seq.training.bucketing import bucket_by_length
from keras_seq.training.summary_writer import SummaryWriter

_MAX_PLOTTED_CLASSES = 60


class Calibrator:
    """Fits the model's blends to the validation texts, each time that training validates."""

    def __init__(
        self,
        predictor: Classifier,
        texts: TokenizedTexts,
        ngram_model: NGramModel | None,
        truth: csr_array,
        weights: np.ndarray,
    ) -> None:
        """`ngram_model` must not have seen these texts. The one that the run stores may have."""
        self._graphs, self._truth, self._weights = predictor.graphs, truth, weights
        self._model = predictor.keras_model
        self.texts = EncodedTexts(texts, self._graphs.encoder)
        self._margins = ngram_model.compute_margins(texts).numpy() if ngram_model else None

    def compute_scores(self) -> Scores:
        logits = np.empty(self._truth.shape, np.float32)
        for rows in bucket_by_length(self.texts.lengths, TOKENS_AT_ONCE):
            logits[rows] = self._graphs.network(self.texts.pad(rows))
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
        logits = self.compute_scores().logits
        if not np.isfinite(logits).all():
            return np.nan
        network_alone, loss = fit_blend(logits, None, self._truth, self._weights, multi_label)
        blend, _ = fit_blend(logits, self._margins, self._truth, self._weights, multi_label)
        self._model.blend.assign(np.stack([blend, network_alone]))
        return loss


class ClassifierEvaluator(Evaluator[ClassReport]):
    unit = "texts"

    def __init__(
        self, predictor: Classifier, data: TextSplits, calibrator: Calibrator | None
    ) -> None:
        super().__init__(predictor, data)
        self._calibrator = calibrator

    def make_report(self, part: str) -> ClassReport:
        scores = self._calibrator.compute_scores() if self._calibrator and part == "val" else None
        return self.predictor.make_report(self.data.parts[part], scores)

    def plot(self, writer: SummaryWriter, step: int) -> None:
        from keras_seq.training import plots

        for part, report in self.reports.items():
            picture = plots.plot_confusion_matrix(*report.count_confusions(_MAX_PLOTTED_CLASSES))
            writer.image(step, f"confusion/{part}", picture)


def fit_ngram_baseline(data: TextSplits, options: Options) -> Baseline:
    """The linear model that the network is blended with, fitted to the training texts alone."""
    start, classes = time.perf_counter(), data.classes
    tokenizer = Tokenizer("", options.normalize_unicode)
    texts, truth = tokenizer(data.train.texts), classes.encode(data.train.labels)
    weights = compute_sample_weights(truth, classes.compute_weights(truth, options.class_weight))
    vectorizer = ngrams.choose_vectorizer(options.ngrams or Options.ngrams, texts)
    distinct = distinct_rows(data.train.texts) if options.group_duplicates else None
    model = ngrams.fit(vectorizer, texts, truth[:, :-1], weights / weights.mean(), distinct)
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
