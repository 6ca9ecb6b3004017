"""A model trained by `keras_seq.train`, for use from Python and as a SavedModel."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq._tracing import traced
from keras_seq._types import Tensor
from keras_seq.runs import saved
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.custom.examples import Examples
from keras_seq.tasks.custom.objective import Objective
from keras_seq.tasks.custom.probing import checked, first_outputs
from keras_seq.tasks.options import NOT_STORED
from keras_seq.training.batches import Batch
from keras_seq.training.model_device import on_model_device
from keras_seq.training.passes import forward, loss_weights

_ROWS = 32


@on_model_device
class Predictor:
    """`keras_seq.load(run).predict(x)`. `keras_model` is the network itself."""

    def __init__(self, keras_model: keras.Model, loss: Any) -> None:
        self.keras_model = keras_model
        self._loss = loss
        self._outputs = traced(self._forward, reduce_retracing=True)

    def predict(self, inputs: Any) -> np.ndarray | list[np.ndarray]:
        """The outputs for each sequence: an array, or a list where their lengths differ."""
        examples = Examples.of_inputs(inputs, "inputs")
        per_step = first_outputs(self.keras_model, examples, "inputs").ndim > 2
        found: list[Any] = [None] * len(examples)
        lengths = examples.lengths
        for rows, batch in examples.in_order(min(_ROWS, len(examples))):
            for row, output in zip(rows, self._outputs(batch)[0].numpy(), strict=False):
                found[row] = output[: lengths[row]] if per_step else output
        return found if per_step and np.ptp(lengths) else np.stack(found)

    def evaluate(self, data: Any, *, loss: Any = None) -> dict[str, float]:
        """The mean `loss` a step or a sequence, and for a cross-entropy the `accuracy`.

        `loss` is the run's, unless that was a function of your own: then give it again.
        """
        objective = Objective(loss or self._loss)
        return self._evaluate(checked(self.keras_model, objective, data, "data"), objective)

    def _evaluate(self, examples: Examples, objective: Objective) -> dict[str, float]:
        measures: dict[str, Any] = {"loss": objective}
        if objective.has_accuracy:
            measures["accuracy"] = objective.accuracy
        totals, count = dict.fromkeys(measures, 0.0), 0.0
        for _, batch in examples.in_order(min(_ROWS, len(examples))):
            outputs, weights = self._outputs(batch)
            kept = weights.numpy() > 0
            for name, measure in measures.items():
                totals[name] += float(measure(batch.targets, outputs).numpy()[kept].sum())
            count += int(kept.sum())
        return {name: total / count if count else np.nan for name, total in totals.items()}

    def _forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        outputs = forward(self.keras_model, batch, None, training=False)[0]
        weights = loss_weights(batch, outputs) if batch.targets is not None else batch.weights
        return tf.cast(outputs, tf.float32), weights


def load(folder: RunFolder, record: Record) -> Predictor:
    loss = record.options["loss"]
    return Predictor(saved.load_model(folder.model), None if loss == NOT_STORED else loss)
