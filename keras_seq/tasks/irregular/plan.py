"""Builds the model and the batches of an `irregular` run."""

import math
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._formatting import format_number
from keras_seq._types import Tensor
from keras_seq.losses import jump_kl_loss, jump_likelihood_loss, prediction_loss
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.splits import Splits
from keras_seq.tasks.base.summary import count_parameters
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.irregular.batches import RandomSegments, make_validation_batches
from keras_seq.tasks.irregular.grid import CELL_TIME_PER_GAP, MAX_GAP
from keras_seq.tasks.irregular.model import Design, IrregularModel
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.plots import plot_predictions
from keras_seq.tasks.irregular.predictor import IrregularPredictor
from keras_seq.tasks.irregular.report import Report
from keras_seq.tasks.irregular.scaling import Scaling, compute_strides
from keras_seq.tasks.series.formatting import describe_columns
from keras_seq.training.devices import Hardware
from keras_seq.training.summary_writer import SummaryWriter

_DEFAULT_TRUNCATION = 64  # rows
_SAVE_SECONDS = 10.0
_ROWS_FOR_CURVES = 1000
_FINE_TUNING_DECAY = 0.05  # more would shrink the earlier weights


class IrregularEvaluator(Evaluator[Report]):
    def plot(self, writer: SummaryWriter, step: int) -> None:
        if writer.examples:
            for part in self.reports or self.data.parts:
                picture = plot_predictions(self.predictor, self.data.parts[part])
                writer.image(step, f"predictions/{part}", picture)


def make_plan(data: Splits[Observations], options: Options, setup: Setup) -> Plan:
    options = _fill_defaults(options, data.train, setup.hardware)
    assert options.truncation and options.batch_size
    model = setup.pretrained or _build_model(data.train, options)
    predictor = IrregularPredictor(model, options.stored())
    for part in data.parts.values() if setup.pretrained else ():
        part.warn_of_unseen(predictor.graphs.scaling.categories)
    batching = predictor.graphs, int(options.truncation), int(options.batch_size)
    validation = list(make_validation_batches(data.val, *batching)) if data.val else []
    job = options.job(
        model,
        partial(_compute_loss, model, options),
        RandomSegments(data.train, *batching, options.seed),
        validation.copy if validation else None,
        unit="values",
        scores=partial(_score_sample, predictor, data.val) if data.val else dict,
        save_seconds=_SAVE_SECONDS,
    )
    return Plan(options, job, IrregularEvaluator(predictor, data), _describe(data, predictor))


def _score_sample(predictor: IrregularPredictor, val: Observations) -> dict[str, float]:
    rows, last = np.arange(len(val.times)), np.flatnonzero(val.is_scored.any(axis=1))[-1]
    scores = predictor.make_report(val.select(abs(rows - last) < _ROWS_FOR_CURVES)).metrics()
    return {name: x for name, x in scores.items() if name != "last_value_mse"}


def _fill_defaults(options: Options, train: Observations, hardware: Hardware) -> Options:
    rows, truncation = len(train.times), options.truncation or _DEFAULT_TRUNCATION
    if not options.has_budget:
        options = replace(options, steps=round(np.clip(5 * math.sqrt(rows), 300, 4000)))
    ideal_batch_size = 2 * math.sqrt(rows) / min(train.lengths.mean(), truncation) ** 0.5
    return options.with_defaults(
        units=max(32 if rows < 5000 else 64, min(256, 4 * len(train.schema.targets))),
        truncation=truncation,
        batch_size=hardware.round_batch_size(32 if ideal_batch_size < 64 else 64),
        learning_rate=0.01,
        weight_decay=min(_FINE_TUNING_DECAY if options.init else 1.0, 1000 / rows),
        precision="float32",
    )


def _build_model(train: Observations, options: Options) -> IrregularModel:
    assert options.units
    scaling = Scaling.fit(train)
    long_gap = min(float(np.quantile(train.gaps, 0.95)) / scaling.gap, MAX_GAP)
    cell = {
        "units": int(options.units),
        "targets": len(train.schema.targets),
        "from_last_value": bool(options.from_last_value),
        "strides": compute_strides(train, scaling.transform(train.targets).numpy()),
        "slowest": 10 * CELL_TIME_PER_GAP * long_gap,
    }
    design = Design(train.schema._asdict(), scaling._asdict(), cell, float(options.solver_step))
    model = IrregularModel(design._asdict())
    model.build((None, None, scaling.width))
    return model


def _compute_loss(
    model: IrregularModel, options: Options, targets: Tensor, outputs: Tensor
) -> Tensor:
    """The mean over each row's values."""
    values, flat = (tf.reshape(x, [-1, x.shape[-1]]) for x in (targets, outputs))
    mean, log_variance, *states = model.split(flat)
    after_jump = model.recurrent.cell.readout(*states)
    if options.jump_loss == "kl":
        jump = jump_kl_loss(values, *after_jump, noise=options.observation_noise)
    else:
        jump = jump_likelihood_loss(values, *after_jump, floor=options.observation_noise)
    total = prediction_loss(values, mean, log_variance) + options.jump_weight * jump
    counts = tf.reduce_sum(tf.cast(~tf.math.is_nan(values), total.dtype), axis=1)
    return tf.reshape(total / tf.maximum(counts, 1), tf.shape(targets)[:2])


def _describe(data: Splits[Observations], predictor: IrregularPredictor) -> list[str]:
    model, schema, scaling = predictor.keras_model, predictor.schema, predictor.graphs.scaling
    gap = timedelta(seconds=scaling.gap) if schema.dated else format_number(scaling.gap)
    skewed = [name for name, top in zip(schema.numeric, scaling.tops, strict=True) if top]
    used = {*schema.numeric, *schema.categorical, schema.variable_column, schema.value_column}
    roles = {
        "Targets": schema.targets,
        "Covariates": schema.covariates + schema.categorical,
        "Not used": [x for x in (*schema.columns, *schema.unused) if x not in used],
        "On a logarithmic scale": skewed,
    }
    return [
        f"Series: {data.describe(lambda part: len(part.ids))}",
        f"Values: {data.describe(lambda part: part.is_scored.sum())}. The median gap is {gap}",
        *describe_columns(roles),
        f"Model: GRU-ODE-Bayes, {model.recurrent.cell.units} units, "
        f"{count_parameters(model):,} learned weights",
    ]
