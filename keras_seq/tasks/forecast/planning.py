"""Builds the model and the batches of a `forecast` run."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.tasks.forecast import batches, defaults, intervals, ridge_window
from keras_seq.tasks.forecast.exporting import Exporter
from keras_seq.tasks.forecast.held_out import HeldOut
from keras_seq.tasks.forecast.inputs import Inputs
from keras_seq.tasks.forecast.model import Design, ForecastModel
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.series import deviation
from keras_seq.tasks.forecast.steps import Steps, Targets, with_short_copies
from keras_seq.tasks.running import Plan
from keras_seq.training.batches import Loss, Truncation
from keras_seq.training.devices import Hardware
from keras_seq.training.generators import seed_generators
from keras_seq.training.ridge import one_pass

_WASHOUT, _WARM_UP = 50, 128  # steps
_MOST_VALIDATED = 100_000
_SAVE_SECONDS = 30.0
_HUBER = 0.5  # of the ridge window's usual error


def plan(inputs: Inputs, options: Options, hardware: Hardware) -> Plan:
    options, windows = defaults.from_readings(inputs, options)
    series, places = inputs.series, inputs.schema.places
    rows = [len(one.parts["train"]) for one in series] * (1 if options.joint else len(places))
    options = defaults.filled(options, rows, hardware)
    seed_generators(options.seed)
    cells = options.make_cells()
    fit = ridge_window.fitted(series, windows, inputs.horizon, places)
    options = replace(options, window=len(fit.widening))
    assert options.batch_size and options.truncation

    design = _design(inputs, options)
    model = ForecastModel(design._asdict(), cells)
    model.build((None, None, design.width))
    for name in ("window_kernel", "whitening", "white_kernel", "widening"):
        getattr(model, name).assign(getattr(fit, name))
    model.trust.assign(0.0)
    intervals.assume_normal(model, fit.errors)
    predictor = Forecaster(model)
    held = HeldOut(predictor, series, fit.errors)

    pace = float(np.sqrt(np.mean(fit.errors[: design.block] ** 2)))
    learned = series if design.closed_form else with_short_copies(series, design, options.seed)
    steps, size = Steps(predictor._stream, learned, pace), int(options.batch_size)
    validation = batches.Pieces(steps, "val", size, _WARM_UP, _MOST_VALIDATED)
    shared: dict[str, Any] = {"unit": "steps", "save_seconds": _SAVE_SECONDS}
    if design.closed_form:
        data, tuning = (batches.RidgePieces(steps, x, size, _WARM_UP) for x in ("train", "val"))
        job = options.ridge_job(model, model.readout, data, partial(one_pass, tuning), **shared)
    else:
        stretches = batches.Stretches(steps, size, Truncation.of(options.truncation), options.seed)
        job = options.job(
            model, loss_of(model, options.loss), stretches, None, stretches.batch(0)[0], **shared
        )
    job = replace(job, validation=lambda _: held.validate(one_pass(validation), pace))
    scores = {part: partial(held.metrics, part) for part in ("val", "test") if inputs.steps(part)}
    untested = [x.values[: max(x.parts["train"].stop, x.parts["val"].stop)] for x in series]
    notes, exporter = _notes(inputs, options, model), Exporter(predictor, untested)
    return Plan(options, job, predictor, scores, notes, held.report, held.finish, exporter)


def _design(inputs: Inputs, options: Options) -> Design:
    assert options.season and options.window and options.dropout is not None
    parts = [one.values[: one.parts["train"].stop] for one in inputs.series]
    columns = np.concatenate(parts).T
    moves = np.abs(np.concatenate([np.diff(part, axis=0) for part in parts])).T
    closed_form = options.readout == "ridge"

    def mean(values: np.ndarray) -> float:
        return float(np.nanmean(values)) if np.isfinite(values).any() else 0.0

    return Design(
        schema=inputs.schema.stored(),
        means=list(map(mean, columns)),
        deviations=list(map(deviation, columns)),
        moves=[mean(x) or deviation(y) for x, y in zip(moves, columns, strict=True)],
        floored=[bool((x == 0).sum() > 1 and not (x < 0).any()) for x in columns],
        positive=[not (x <= 0).any() for x in columns],
        horizon=inputs.horizon,
        season=int(options.season),
        window=int(options.window),
        recursive=options.strategy == "recursive",
        local=options.scaling == "local",
        joint=bool(options.joint),
        closed_form=closed_form,
        washout=min(_WASHOUT, int(np.median(list(map(len, parts)))) // 4) * closed_form,
        coverage=float(options.coverage),
        dropout=float(options.dropout),
    )


def loss_of(model: ForecastModel, name: str) -> Loss:
    """Huber's loss is the squared error below a bound, and the absolute error above it."""
    bound = {"mse": np.inf, "huber": _HUBER, "mae": 1e-3}[name]

    def loss(targets: Targets, outputs: Tensor) -> Tensor:
        errors = targets.errors - model.corrections(outputs, targets.directions)
        sizes = tf.abs(tf.where(tf.math.is_finite(targets.errors), errors, 0))
        inner = tf.minimum(sizes, bound)
        return tf.reduce_mean(inner * (2 * sizes - inner), axis=[2, 3]) / min(2 * bound, 1)

    return loss


def _notes(inputs: Inputs, options: Options, model: ForecastModel) -> list[str]:
    schema, names = inputs.schema, {"train": "train", "val": "validation", "test": "test"}
    sizes = ", ".join(f"{name} {inputs.steps(x):,}" for x, name in names.items() if inputs.steps(x))
    values = [one.values[:, schema.places] for one in inputs.series]
    missing = sum(np.isnan(x).sum() for x in values)
    roles = {
        "Targets": schema.targets,
        "covariates": [x for x in schema.columns if x not in schema.targets],
    }
    roles["not used"] = inputs.unused
    cell = options.cell if isinstance(options.cell, str) else "own cell"
    return [
        f"Steps: {sizes}; {len(values):,} series, {schema.clock.description}"
        + f"; {missing:,} readings missing" * bool(missing),
        "; ".join(
            f"{role}: {repr(columns)[1:-1]:.300}" for role, columns in roles.items() if columns
        ),
        f"Model: {options.strategy}, horizon {inputs.horizon}; a ridge window of {options.window}, "
        f"corrected by {cell}, {options.layers} x {options.units} units, with "
        f"{options.scaling} scaling",
    ]
