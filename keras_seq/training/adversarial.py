"""Adversarial training on word vectors (Miyato, Dai and Goodfellow 2017)."""

from dataclasses import replace
from functools import partial
from typing import Any

import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.training.batches import Batch
from keras_seq.training.job import Job
from keras_seq.training.settings import Settings
from keras_seq.training.train_step import BackwardPass, TrainStep

_CLEAN_STEPS = 0.3  # the share before adversarial training begins, which would slow the start


def with_word_vectors(job: Job, settings: Settings, norm: float | None, is_refit: bool) -> Job:
    """The job with these `settings`, and with adversarial training if there is a `norm`."""
    arguments = job.model, job.loss, job.data, settings
    if not norm:
        return replace(job, learner=partial(TrainStep, *arguments))  # type: ignore[arg-type]
    first_step = 0 if is_refit else round(_CLEAN_STEPS * (job.schedule.steps or 0))
    learner = partial(AdversarialTrainStep, *arguments, norm=float(norm), first_step=first_step)
    return replace(job, learner=learner)


class AdversarialTrainStep(TrainStep):
    """Also learns from each batch with its vectors moved the way that raises the loss most.

    The model has `embed`, which gives vectors and their mask, and `call_on_vectors`.
    """

    def __init__(self, *args: Any, norm: float, first_step: int) -> None:
        """Each sequence's vectors move by `norm` in all, from the step `first_step` on."""
        self._norm, self._first_step = norm, first_step
        super().__init__(*args)

    def _compute_gradients(self, batch: Batch, states: list[Tensor]) -> BackwardPass:
        with tf.GradientTape() as tape:
            vectors, mask = self.model.embed(batch.inputs, training=True)

        def differentiate(values: Tensor, length: Tensor) -> BackwardPass:
            def network(inputs: Tensor, training: bool) -> Tensor:
                return self.model.call_on_vectors(inputs[:, :length], mask[:, :length], training)

            return self._differentiate(network, batch._replace(inputs=values), states, [values])

        length = tf.shape(vectors)[1]
        clean = differentiate(vectors, length)
        # Before `first_step` this pass has one timestep and no weight. A conditional would be
        # plainer, but a strategy cannot update the dropout seeds inside one.
        is_active = self.optimizer.iterations >= self._first_step
        moved = vectors + self._norm * normalize_rows(clean.gradients[-1])
        adversarial = differentiate(moved, tf.where(is_active, length, 1))
        share = tf.where(is_active, 0.5, 0.0)
        *of_network, of_vectors = (
            None if x is None else (1 - share) * tf.convert_to_tensor(x) + share * y
            for x, y in zip(clean.gradients, adversarial.gradients, strict=True)
        )
        of_tables = tape.gradient(vectors, self._sources, of_vectors)
        gradients = [y if x is None else x for x, y in zip(of_network, of_tables, strict=True)]
        return clean._replace(gradients=gradients)


def normalize_rows(values: Tensor) -> Tensor:
    """[rows, time, features], with each row scaled to a norm of 1. A row of zeros stays so."""
    # The squares of a well-fitted text's gradient would underflow.
    values = tf.math.divide_no_nan(values, tf.reduce_max(tf.abs(values), [1, 2], keepdims=True))
    return tf.math.l2_normalize(values, [1, 2])
