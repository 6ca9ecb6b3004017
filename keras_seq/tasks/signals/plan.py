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
from keras_seq.tasks.base.refit import Refit
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.signals.batches import SignalBatches
from keras_seq.tasks.signals.data import SignalSplits
from keras_seq.tasks.signals.defaults import build_model, fill_defaults
from keras_seq.tasks.signals.evaluation import SignalEvaluator
from keras_seq.tasks.signals.options import Options
from keras_seq.tasks.signals.predictor import SignalPredictor
from keras_seq.tasks.signals.ridge import ReservoirLearner
from keras_seq.tasks.signals.targets import count_rows
from keras_seq.training.job import Job, Learner
from keras_seq.training.settings import Schedule

_REFIT = Refit(steps=0.4, rate=0.5)
# About how much one sequence's loss differs between two good models.
_LOSS_NOISE = {"classify": 1.0, "regress": 0.1}
_SMOOTHING = 0.1  # of labels, or an overconfident network would outvote the reservoir
_STEPS_ALIKE = 100  # this many steps of a recording count as one more sequence


def make_plan(data: SignalSplits, options: Options, setup: Setup) -> Plan:
    options = fill_defaults(options, data.train, setup.hardware)
    model = build_model(data, options, setup.pretrained)
    model.build()
    if setup.pretrained:
        copy_weights(setup.pretrained, model)
    predictor = SignalPredictor(model, options.stored())
    make_job = partial(_make_job, predictor, ReservoirLearner(predictor, data, options))
    notes = _describe(data, options, model)
    if not (val := data.val):
        return Plan(
            options, make_job(options, [data.train]), SignalEvaluator(predictor, data, None), notes
        )

    def make_refit_job(steps: int) -> Job:
        later = _REFIT.make_options(options, steps) if model.cells else options
        return make_job(later, [data.train, val])

    refits = options.refit and data.val_from_train
    evaluator = SignalEvaluator(predictor, data, make_refit_job if refits else None)
    rows = len(val) + count_rows(val).sum() / _STEPS_ALIKE
    job = replace(
        make_job(_REFIT.make_main_options(options, refits), [data.train]),
        validation=lambda _: evaluator.validate(),
        scores=evaluator.scores.copy,
        validation_noise=lambda: _LOSS_NOISE[data.whole.mode or ""] / math.sqrt(rows),
    )
    return Plan(options, job, evaluator, notes)


def _make_job(
    predictor: SignalPredictor, reservoir: ReservoirLearner, options: Options, parts: list[Signals]
) -> Job:
    model, reservoir.parts = predictor.keras_model, parts
    if not model.cells:
        return Job(model, lambda: reservoir, None, Schedule(1, None, 0.0), closed_form=True)
    targets = predictor.encode(parts)
    # Without this shift, fine-tuning would teach the model never to give a class that is absent.
    shifts = np.where(np.nansum(targets, axis=0), 0, -np.log(10 * len(targets))).astype("f")
    loss = partial(_cross_entropy, shifts) if predictor.labels else _squared_error
    batches = SignalBatches(parts, targets, options, predictor.keras_model.design.gains)
    job = options.job(model, loss, batches, unit="steps" if options.per_step else "sequences")

    def make_learner() -> Learner:
        reservoir.run_step()
        return job.learner()

    return replace(job, learner=make_learner) if model.fixed_cells else job


def _cross_entropy(shifts: np.ndarray, truth: Tensor, logits: Tensor) -> Tensor:
    truth += _SMOOTHING * (tf.nn.softmax(shifts) - truth)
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
