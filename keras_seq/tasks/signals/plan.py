"""Plans a `signals` run: its model, its batches and its training."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._formatting import format_count
from keras_seq._types import Tensor
from keras_seq.data.signals import Signals
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.model import describe_model
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.signals.batches import SignalBatches
from keras_seq.tasks.signals.data import SignalSplits
from keras_seq.tasks.signals.defaults import build_model, fill_defaults
from keras_seq.tasks.signals.evaluation import SignalEvaluator
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.tasks.signals.ridge import ReservoirLearner
from keras_seq.training.job import Job, Learner
from keras_seq.training.ridge import iterate_epoch, to_logit_targets
from keras_seq.training.settings import Schedule

_REFIT_STEPS, _REFIT_RATE = 0.4, 0.5  # against those of the main training
_LOSS_NOISE = 1.0  # about how much one sequence's loss differs between two good models


def make_plan(data: SignalSplits, options: Options, setup: Setup) -> Plan:
    options = fill_defaults(options, data.train, setup.hardware)
    model = build_model(data, options, setup.pretrained)
    model.build()
    if setup.pretrained:
        copy_weights(setup.pretrained, model)
    evaluator = SignalEvaluator(SignalPredictor(model, options.stored()), data)
    reservoir = ReservoirLearner(evaluator.predictor, evaluator.encode, options)
    make_job = partial(_make_job, evaluator, reservoir)
    if not data.val:
        return Plan(
            options, make_job(options, [data.train]), evaluator, _describe(data, options, model)
        )

    def make_refit_job(steps: int) -> Job:
        if model.design.ridge:
            later = replace(options, ridge=model.readout.ridge) if options.per_step else options
        else:
            later = options.for_refit(_REFIT_STEPS * steps, _REFIT_RATE)
        return make_job(later, [data.train, data.parts["val"]])

    evaluator.refit = make_refit_job if options.refit and data.val_from_train else None
    # A budget of minutes covers the refit too.
    minutes = options.minutes and options.minutes / (1 + _REFIT_STEPS * bool(evaluator.refit))
    job = replace(
        make_job(replace(options, minutes=minutes), [data.train], data.val),
        validation=lambda _: evaluator.validate(),
        scores=evaluator.scores.copy,
        validation_noise=lambda: _LOSS_NOISE / math.sqrt(len(data.parts["val"])),
    )
    return Plan(options, job, evaluator, _describe(data, options, model))


def _make_job(
    evaluator: SignalEvaluator,
    reservoir: ReservoirLearner,
    options: Options,
    parts: list[Signals],
    val: Signals | None = None,
) -> Job:
    model, reservoir.parts = evaluator.predictor.keras_model, parts
    design = model.design
    if design.ridge and not design.per_step:
        return Job(model, lambda: reservoir, None, Schedule(1, None, 0.0), closed_form=True)

    def make_batches(parts: list[Signals]) -> SignalBatches:
        targets = np.concatenate(list(map(evaluator.encode, parts)))
        targets = to_logit_targets(targets) if design.ridge and design.labels else targets
        return SignalBatches([x for part in parts for x in part.values], targets, options)

    unit = "steps" if design.per_step else "sequences"
    if design.ridge:
        validation = partial(iterate_epoch, make_batches([val])) if val else None
        return options.ridge_job(model, model.readout, make_batches(parts), validation, unit=unit)
    # Without this shift, fine-tuning would teach the model never to give a class that is absent.
    counts = np.nansum(evaluator.encode(parts[0]), axis=0)
    shifts = np.where(counts == 0, -np.log(len(parts[0]) * 10), 0).astype(np.float32)
    loss = partial(_cross_entropy, shifts) if design.labels else _squared_error
    job = options.job(model, loss, make_batches(parts), unit=unit)

    def make_learner() -> Learner:
        reservoir.fit()
        return job.learner()

    return replace(job, learner=make_learner) if model.fixed_cells else job


def _cross_entropy(shifts: np.ndarray, truth: Tensor, logits: Tensor) -> Tensor:
    return -tf.reduce_sum(truth * tf.nn.log_softmax(logits + shifts), axis=-1)


def _squared_error(targets: Tensor, outputs: Tensor) -> Tensor:
    return tf.square(outputs - targets)[..., 0]


def _describe(data: SignalSplits, options: Options, model: Tensor) -> list[str]:
    target = f"one of {len(data.classes):,} classes" if data.classes else "a number"
    each = "step" if options.per_step else "sequence"
    channels = format_count(len(data.train.channels), "channel")
    notes = [
        f"{data.describe_parts()}; {channels}; {target} for each {each}",
        describe_model(model, options),
    ]
    if model.cells and model.fixed_cells:
        units = model.fixed_cells[0].units
        notes.append(f"It is blended with a reservoir of {units} units under a ridge readout")
    return notes
