"""Starts a recogniser from a trained one."""

import warnings

import tensorflow as tf

from keras_seq.tasks.recognition.model import RecognitionModel
from keras_seq.training.batches import Loss

_MIN_COVERAGE = 0.95  # of the classes; with less, a new one takes over the features of the absent


def limit_forgetting(model: RecognitionModel, loss: Loss, trained: set[str]) -> Loss:
    """If several classes have no examples, only the outputs of the others learn."""
    labels = model.design.labels
    is_frozen = len(trained) < _MIN_COVERAGE * len(labels)
    for layer in model.layers:
        layer.trainable = layer is model.readout or not is_frozen
    if absent := [label for label in labels if label not in trained]:
        effect = "only the output layer is trained" if is_frozen else "it may forget them"
        warnings.warn(
            f"The training data lacks {len(absent):,} of the model's labels, such as "
            f"{absent[0]!r:.60}, so {effect}. For a better model, add a few examples of each.",
            stacklevel=2,
        )
    if not is_frozen:
        return loss
    learns = [True] * model.design.rejects + [label in trained for label in labels]
    return lambda classes, logits: loss(classes, tf.where(learns, logits, tf.stop_gradient(logits)))
