"""Builds the model and the batches of an `irregular` run."""

import math
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.losses import jump_kl_loss, jump_likelihood_loss, prediction_loss
from keras_seq.tasks.irregular.batches import Pieces, validation_batches
from keras_seq.tasks.irregular.drift import strides
from keras_seq.tasks.irregular.exporting import Exporter
from keras_seq.tasks.irregular.grid import LONGEST_GAP, PACE
from keras_seq.tasks.irregular.model import Design, IrregularModel
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.predictor import Predictor
from keras_seq.tasks.irregular.report import Report
from keras_seq.tasks.irregular.scaling import Scaling
from keras_seq.tasks.irregular.splits import overlaps_of
from keras_seq.tasks.running import Plan
from keras_seq.training.board import Board
from keras_seq.training.devices import Hardware
from keras_seq.training.generators import seed_generators

_PARTS = {"train": "train", "val": "validation", "test": "test"}
_PIECE = 64  # rows
_SAVE_SECONDS = 10.0


def plan(parts: Mapping[str, Observations], options: Options, hardware: Hardware) -> Plan:
    train = parts["train"]
    options = _filled(options, train, hardware)
    assert options.truncation and options.batch_size
    seed_generators(options.seed)
    model = network(train, options)
    predictor = Predictor(model, options.stored())
    cutting = predictor._graphs, int(options.truncation), int(options.batch_size)
    checks = list(validation_batches(parts["val"], *cutting)) if "val" in parts else []
    job = options.job(
        model,
        partial(_loss, model, options),
        Pieces(train, *cutting, options.seed),
        checks.copy if checks else None,
        unit="values",
        save_seconds=_SAVE_SECONDS,
    )
    reports: dict[str, Report] = {}

    def metrics(name: str) -> dict[str, float]:
        reports[name] = predictor._judged(parts[name])
        return reports[name].metrics()

    def report(board: Board, step: int) -> str:
        """TensorBoard gets each part's report, and the terminal the last one."""
        from keras_seq.tasks.irregular.curves import picture

        text = ""
        for name, found in reports.items():
            text = f"On the {_PARTS[name]} data:\n{found.text()}"
            board.text(step, f"report/{name}", found.text(), wrapped=False)
        if board.examples:
            for name in reports or parts:
                board.image(step, f"predictions/{name}", picture(predictor, parts[name]))
        return text

    scores = {name: partial(metrics, name) for name in parts if name != "train"}
    exporter = Exporter(predictor, parts.get("val", train))
    return Plan(
        options,
        job,
        predictor,
        scores,
        _notes(parts, model),
        report,
        exporter=exporter,
        overlaps=overlaps_of(parts),
    )


def network(train: Observations, options: Options) -> IrregularModel:
    """The options' defaults must be filled in."""
    assert options.units
    scaling = Scaling.fitted(train)
    long_gap = min(float(np.quantile(train.gaps, 0.95)) / scaling.gap, LONGEST_GAP)
    cell = {
        "units": int(options.units),
        "targets": len(train.schema.targets),
        "from_last_value": bool(options.from_last_value),
        "strides": strides(train, scaling.scaled(train.targets).numpy()),
        "slowest": 10 * PACE * long_gap,
    }
    design = Design(train.schema._asdict(), scaling._asdict(), cell, float(options.solver_step))
    model = IrregularModel(design._asdict())
    model.build((None, None, scaling.width))
    return model


def _filled(options: Options, train: Observations, hardware: Hardware) -> Options:
    rows, piece = len(train.times), options.truncation or _PIECE
    if not options.has_budget:
        options = replace(options, steps=round(np.clip(5 * math.sqrt(rows), 300, 4000)))
    wanted = 2 * math.sqrt(rows) / min(train.lengths.mean(), piece) ** 0.5
    return options.filled(
        units=max(32 if rows < 5000 else 64, min(256, 4 * len(train.schema.targets))),
        truncation=piece,
        batch_size=hardware.divisible(32 if wanted < 64 else 64),
        learning_rate=0.01,
        weight_decay=min(1.0, 1000 / rows),
        precision="float32",
    )


def _loss(model: IrregularModel, options: Options, targets: Tensor, outputs: Tensor) -> Tensor:
    """The mean over each row's values."""
    values, flat = (tf.reshape(x, [-1, x.shape[-1]]) for x in (targets, outputs))
    mean, log_variance, *states = model.split(flat)
    after = values, *model.recurrent.cell.readout(*states)
    if options.jump_loss == "kl":
        jump = jump_kl_loss(*after, noise=options.observation_noise)
    else:
        jump = jump_likelihood_loss(*after, floor=options.observation_noise)
    total = prediction_loss(values, mean, log_variance) + options.jump_weight * jump
    counts = tf.reduce_sum(tf.cast(~tf.math.is_nan(values), total.dtype), axis=1)
    return tf.reshape(total / tf.maximum(counts, 1), tf.shape(targets)[:2])


def _notes(parts: Mapping[str, Observations], model: IrregularModel) -> list[str]:
    schema, scaling = parts["train"].schema, Scaling(**model.design.scaling)
    sizes = (
        f"{_PARTS[name]} {part.counted.sum():,} in {len(part.ids):,} series"
        for name, part in parts.items()
    )
    skewed = [name for name, top in zip(schema.numbers, scaling.tops, strict=True) if top]
    columns = {
        "Targets": schema.targets,
        "Covariates": schema.covariates + schema.categorical,
        "On a logarithmic scale": skewed,
    }
    gap = timedelta(seconds=scaling.gap) if schema.dated else f"{scaling.gap:,.6g}"
    learned = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    return [
        f"Values: {'; '.join(sizes)}. The median gap is {gap}",
        *(
            f"{kind}: {', '.join(map(repr, names)):.500}"
            for kind, names in columns.items()
            if names
        ),
        f"Model: GRU-ODE-Bayes, {model.recurrent.cell.units} units, {learned:,} learned weights",
    ]
