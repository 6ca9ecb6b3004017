"""Sets up the batches and the loss for a user's own model."""

from dataclasses import replace
from functools import partial
from itertools import zip_longest

import keras

from keras_seq.errors import InputError
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.custom import probing
from keras_seq.tasks.custom.callbacks import KerasCallbacks
from keras_seq.tasks.custom.class_weights import apply_class_weight
from keras_seq.tasks.custom.data import ModelSplits
from keras_seq.tasks.custom.metrics import Validation
from keras_seq.tasks.custom.options import Options
from keras_seq.tasks.custom.predictor import ModelPredictor
from keras_seq.training.batches import Batch, Truncation

_DEFAULT_EPOCHS, _MIN_DEFAULT_STEPS = 20, 500
_LAG_LENGTH = 96
_VALIDATION_CHUNK_LENGTH = 1024  # with truncation


def make_plan(data: ModelSplits, options: Options, setup: Setup) -> Plan:
    model, train, validation = data.model, data.train, data.val
    if not model.trainable_variables:
        raise InputError("The model has nothing to learn. Add a readout, such as a Dense layer.")
    example = probing.make_sample_batch(model, train)
    can_stream = probing.can_stream(model, example)
    if options.truncation and not (can_stream and train.per_timestep):
        raise InputError(
            "truncation needs one label per timestep, and a model that can run in chunks: an "
            "Input of shape (None, ...), and no layer that looks across time except keras_seq's, "
            "reading forwards. Change the model, or leave truncation out."
        )

    options = options.with_defaults(
        batch_size=setup.hardware.round_batch_size(min(32, len(train))),
        loss=data.loss,
        learning_rate=5e-3,
        weight_decay=0.01,
        precision="float32",  # a model of one's own has a dtype policy of its own
    )
    metrics, weighted_metrics = data.metrics.given
    options = replace(options, metrics=metrics, weighted_metrics=weighted_metrics)
    predictor = ModelPredictor(model, data.loss, metrics, weighted_metrics)
    if options.class_weight:
        train = apply_class_weight(train, options.class_weight, predictor)
    if train.sample_weight and not any(weight.any() for weight in train.sample_weight):
        raise InputError("Every training target has a weight of 0. Give some a weight above 0.")
    batch_size = int(options.batch_size or 0)
    truncation = Truncation.from_option(options.truncation) if options.truncation else None
    batches = ShuffledBatches(train, batch_size, options.seed, truncation)
    if not options.has_budget:
        steps = max(_DEFAULT_EPOCHS * batches.steps_per_epoch, _MIN_DEFAULT_STEPS)
        options = replace(options, steps=steps)

    chunk_length = max(truncation.k2, _VALIDATION_CHUNK_LENGTH) if truncation else None
    in_order = (
        partial(validation.batches_in_order, batch_size, chunk_length) if validation else None
    )
    job = options.job(
        model=model,
        loss=data.metrics.objective,
        data=batches,
        validation=in_order,
        unit="timesteps" if train.per_timestep else "sequences",
        lag_batch=_make_lag_batch(validation or train, batch_size) if can_stream else None,
    )
    if in_order and data.metrics.named:
        scoring = Validation(data.metrics, in_order)
        job = replace(job, validation=scoring.compute_loss, scores=lambda: scoring.scores)
    if options.callbacks:
        callbacks = KerasCallbacks(options, job, data, in_order)
        learner = partial(job.learner, on_batch=callbacks.on_batch)  # type: ignore[call-arg]
        job = replace(job, learner=learner, callbacks=callbacks)
    if setup.pretrained:
        _start_from(setup.pretrained, model)
    notes = [
        f"Sequences: {data.describe()}",
        f"Model: {model.name}, {model.count_params():,} weights",
    ]
    return Plan(options, job, Evaluator(predictor, data), notes)


def _start_from(pretrained: keras.Model, model: keras.Model) -> None:
    for pair in zip_longest(pretrained.weights, model.weights):
        if len({getattr(weight, "shape", None) for weight in pair}) > 1:
            old, new = ("nothing" if x is None else f"{x.path} of shape {x.shape}" for x in pair)
            raise InputError(
                f"The model in init has {old} where this one has {new}. Build the same model "
                "again, or train without init."
            )
    model.set_weights(pretrained.get_weights())


def _make_lag_batch(examples: Sequences, batch_size: int) -> Batch:
    longest = examples.lengths.argsort()[::-1][:batch_size]
    length = int(examples.lengths[longest].min())
    length = min(length, _LAG_LENGTH) if examples.per_timestep else length
    return examples.batch(longest, batch_size, 0, length, masked=False)
