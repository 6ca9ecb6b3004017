"""Fits a tagger's temperature, and the bias of O, to the validation sentences."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.export.inference import InferenceFunction
from keras_seq.tasks.tag.batches import EncodedSentences
from keras_seq.tasks.tag.model import UNCALIBRATED
from keras_seq.tasks.tag.predictor import Tagger
from keras_seq.training.bucketing import bucket_by_length

_TOKENS_AT_ONCE = 4096
_PRIOR_WEIGHTS = np.array([10.0, 2.0])  # these keep a few sentences from moving it far
_BOUNDS = [(0.1, 2), (-10, 10)]


class Calibrator:
    def __init__(self, predictor: Tagger, sentences: Sequence[Sentence]) -> None:
        self._model, self._graphs = predictor.keras_model, predictor.graphs
        encoded = EncodedSentences(sentences, self._graphs)
        self._batches = list(map(encoded.pad, bucket_by_length(encoded.lengths, _TOKENS_AT_ONCE)))
        self._count = len(sentences)
        self.noise = 0.0  # about how far chance moves the latest loss
        tokens = tf.TensorSpec([None, None, self._batches[0][0].shape[2]], tf.int32)
        self._network = InferenceFunction(self._model.__call__, [tokens])
        tags = tf.TensorSpec([None, None], tf.int32)
        scores = tf.TensorSpec([None, None, self._model.readout.units])
        self._graph = tf_function(self._differentiate, [tags, scores, tf.TensorSpec([2])])

    def calibrate(self) -> float:
        """Set the model's calibration, and return the loss of a sentence under it.

        The raw loss would stop training too early: it rises as the network grows overconfident,
        long before the accuracy stops rising.
        """
        scored = [(tags, self._network(tokens)) for tokens, tags in self._batches]

        def objective(calibration: np.ndarray) -> tuple[float, np.ndarray]:
            deviation = calibration - UNCALIBRATED
            total = np.array([_PRIOR_WEIGHTS @ deviation**2 / 2, *(_PRIOR_WEIGHTS * deviation)])
            total += sum(self._graph(*x, np.float32(calibration)).numpy() for x in scored)
            return total[0] / self._count, total[1:] / self._count

        start = self._model.calibration.numpy()
        result = scipy.optimize.minimize(objective, start, jac=True, bounds=_BOUNDS, tol=1e-3)
        self._model.calibration.assign(result.x)
        self.noise = float(result.fun / np.sqrt(self._count))
        return float(result.fun)

    def _differentiate(self, tags: Tensor, scores: Tensor, calibration: Tensor) -> Tensor:
        """The total loss, and then its gradient."""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(calibration)
            loss = tf.reduce_sum(self._graphs.compute_loss(tags, scores, calibration)[:, 0])
        return tf.concat([[loss], tape.gradient(loss, calibration)], axis=0)
