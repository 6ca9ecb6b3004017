"""A model trained by `keras_seq.train`, for use from Python and as a SavedModel."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import tf_function
from keras_seq._types import Tensor
from keras_seq.tasks.base.evaluator import Report
from keras_seq.tasks.base.predictor import Predictor
from keras_seq.tasks.base.sequences import Sequences
from keras_seq.tasks.custom.objective import Objective
from keras_seq.tasks.custom.probing import read_examples, run_on_sample
from keras_seq.training.batches import Batch
from keras_seq.training.forward_pass import forward, loss_weights

_BATCH_SIZE = 32


class ModelPredictor(Predictor[Sequences]):
    """`keras_seq.load(run).predict(x)`. `keras_model` is the network itself."""

    def __init__(self, keras_model: keras.Model, loss: Any) -> None:
        super().__init__(keras_model, {})
        self.loss = loss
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

    def evaluate(self, data: Any, *, loss: Any = None) -> dict[str, float]:  # type: ignore[override]
        """The mean `loss` of a timestep or a sequence, and for a cross-entropy the `accuracy`.

        `loss` defaults to the run's. If that was your own function, pass it again.
        """
        return self.make_report(self.read(data, loss=loss), loss).metrics()

    def read(self, data: Any, **reading: Any) -> Sequences:
        objective = Objective(reading.get("loss") or self.loss)
        return read_examples(self.keras_model, objective, data, "data")

    def make_report(self, examples: Sequences, loss: Any = None) -> Report:
        objective = Objective(loss or self.loss)
        metrics: dict[str, Any] = {"loss": objective}
        if objective.has_accuracy:
            metrics["accuracy"] = objective.accuracy
        totals, count = dict.fromkeys(metrics, 0.0), 0.0
        for batch in examples.batches_in_order(min(_BATCH_SIZE, len(examples))):
            outputs, weights = self._forward_graph(batch)
            counted = weights.numpy() > 0
            for name, metric in metrics.items():
                totals[name] += float(metric(batch.targets, outputs).numpy()[counted].sum())
            count += int(counted.sum())
        return Report({name: total / count if count else np.nan for name, total in totals.items()})

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs = forward(self.keras_model, batch, None, training=False)[0]
        weights = loss_weights(batch, outputs) if batch.targets is not None else batch.weights
        return tf.cast(outputs, tf.float32), weights
