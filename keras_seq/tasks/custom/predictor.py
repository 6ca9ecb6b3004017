"""A model trained by `keras_seq.train`, for use from Python and as a SavedModel."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.tasks.base.evaluator import Report
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.custom.metrics import Metrics, Tally, drop_unavailable
from keras_seq.tasks.custom.objective import Objective
from keras_seq.tasks.custom.probing import read_examples, run_on_sample
from keras_seq.training.batches import Batch
from keras_seq.training.forward_pass import forward, loss_weights, weighted_loss

_BATCH_SIZE = 32


class ModelPredictor(Predictor[Sequences]):
    """`keras_seq.load(run).predict(x)`. `keras_model` is the network itself."""

    def __init__(
        self, keras_model: keras.Model, loss: Any, metrics: Any = None, weighted_metrics: Any = None
    ) -> None:
        super().__init__(keras_model, {})
        self.loss = loss
        self._metrics, self._weighted_metrics = metrics, weighted_metrics
        self._forward_graph = tf_function(self._forward, reduce_retracing=True)

    def predict(self, inputs: Any) -> np.ndarray | list[np.ndarray]:
        """The outputs for each sequence: an array, or a list where their lengths differ."""
        examples = Sequences.from_inputs(inputs, "inputs")
        per_timestep = run_on_sample(self.keras_model, examples, "inputs").ndim > 2
        predictions: list[Any] = [None] * len(examples)
        lengths = examples.lengths
        for rows, batch in examples.indexed_batches(min(_BATCH_SIZE, len(examples))):
            for row, output in zip(rows, self._forward_graph(batch)[0].numpy(), strict=False):
                predictions[row] = output[: lengths[row]] if per_timestep else output
        return predictions if per_timestep and np.ptp(lengths) else np.stack(predictions)

    def evaluate(  # type: ignore[override]
        self,
        data: Any,
        *,
        loss: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
        sample_weight: Any = None,
    ) -> dict[str, float]:
        """The mean `loss` of a timestep or a sequence, a cross-entropy's `accuracy`, and metrics.

        The loss and the metrics default to the run's. Pass them again if they were your own code.
        """
        examples = self.read(data, loss=loss, sample_weight=sample_weight)
        return self.make_report(examples, loss, metrics, weighted_metrics).metrics()

    def read(self, data: Any, **reading: Any) -> Sequences:
        objective = Objective(reading.get("loss") or self.loss)
        return read_examples(
            self.keras_model, objective, data, "data", reading.get("sample_weight")
        )

    def make_report(
        self,
        examples: Sequences,
        loss: Any = None,
        metrics: Any = None,
        weighted_metrics: Any = None,
    ) -> Report:
        objective = Objective(loss or self.loss)
        if metrics is None:
            metrics = drop_unavailable(self._metrics, "metrics")
        if weighted_metrics is None:
            weighted_metrics = drop_unavailable(self._weighted_metrics, "weighted_metrics")
        tally = Tally(Metrics(objective, metrics, weighted_metrics))
        for batch, outputs in self.run_batches(examples):
            total, count = map(float, weighted_loss(objective, batch, outputs))
            tally.update(batch, total / (count or 1), outputs, batch.weights)
        return Report(tally.result())

    def run_batches(self, examples: Sequences) -> Iterator[tuple[Batch, Tensor]]:
        """Yield each batch, with a weight of zero where the model masks it, and its outputs."""
        for batch in examples.batches_in_order(min(_BATCH_SIZE, len(examples))):
            outputs, weights = self._forward_graph(batch)
            yield batch._replace(weights=weights.numpy()), outputs

    def copy(self) -> "ModelPredictor":
        """A predictor of the same model, which has traced nothing yet."""
        return ModelPredictor(self.keras_model, self.loss, self._metrics, self._weighted_metrics)

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs = forward(self.keras_model, batch, None, training=False)[0]
        weights = loss_weights(batch, outputs) if batch.targets is not None else batch.weights
        return tf.cast(outputs, tf.float32), weights
