"""Builds the model and the batches of a `forecast` run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._formatting import format_count
from keras_seq._types import Tensor
from keras_seq.cells.base import Cell
from keras_seq.tasks.base.task import Plan
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.forecast import defaults, intervals
from keras_seq.tasks.forecast.batches import RandomWindows, RidgeChunks, SequentialChunks
from keras_seq.tasks.forecast.data import SeriesSplits
from keras_seq.tasks.forecast.evaluation import ForecastEvaluator
from keras_seq.tasks.forecast.feature_table import FeatureTable, Targets, add_short_histories
from keras_seq.tasks.forecast.model import Design, ForecastModel
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.ridge_window import RidgeWindow, fit_ridge_window
from keras_seq.tasks.forecast.series import compute_std
from keras_seq.tasks.series.formatting import describe_columns
from keras_seq.training.batches import Loss, Truncation
from keras_seq.training.devices import Hardware
from keras_seq.training.job import Job
from keras_seq.training.ridge import iterate_epoch

_MAX_WASHOUT = 50  # rows
_MAX_VALIDATION_ROWS = 100_000
_HUBER_DELTA = 0.5  # in units of the ridge window's RMSE


def make_plan(data: SeriesSplits, options: Options, hardware: Hardware) -> Plan:
    options, windows = defaults.fill_data_defaults(data, options)
    options = defaults.fill_training_defaults(data, options, hardware)
    cells = options.make_cells()
    ridge = fit_ridge_window(data.series, windows, data.horizon, data.schema.target_indices)
    options = replace(options, window=len(ridge.widening))
    model = build_model(make_design(data, options), cells, ridge)
    predictor, design = Forecaster(model, options.stored()), model.design

    series = data.series
    if not design.closed_form:
        series = add_short_histories(series, design, options.seed)
    error_scale = float(np.sqrt(np.mean(ridge.errors[: design.output_length] ** 2)))
    table = FeatureTable(predictor.graphs, series, error_scale)
    assert options.batch_size
    validation = SequentialChunks(table, "val", int(options.batch_size), _MAX_VALIDATION_ROWS)
    evaluator = ForecastEvaluator(predictor, data, ridge.errors)
    job = replace(
        _make_job(options, model, table),
        validation=lambda _: evaluator.validate(iterate_epoch(validation), error_scale),
    )
    return Plan(options, job, evaluator, _describe(data, options))


def make_design(data: SeriesSplits, options: Options) -> Design:
    assert options.season and options.window and options.dropout is not None
    training = data.train.values
    columns = np.concatenate(training).T
    changes = np.abs(np.concatenate([np.diff(values, axis=0) for values in training])).T
    closed_form = options.readout == "ridge"
    median_length = int(np.median(list(map(len, training))))

    def compute_mean(values: np.ndarray) -> float:
        return float(np.nanmean(values)) if np.isfinite(values).any() else 0.0

    return Design(
        schema=data.schema.get_config(),
        means=list(map(compute_mean, columns)),
        deviations=list(map(compute_std, columns)),
        moves=[compute_mean(x) or compute_std(y) for x, y in zip(changes, columns, strict=True)],
        floored=[bool((x == 0).sum() > 1 and not (x < 0).any()) for x in columns],
        positive=[not (x <= 0).any() for x in columns],
        horizon=data.horizon,
        season=int(options.season),
        window=int(options.window),
        recursive=options.strategy == "recursive",
        local=options.scaling == "local",
        joint=bool(options.joint),
        closed_form=closed_form,
        washout=min(_MAX_WASHOUT, median_length // 4) if closed_form else 0,
        coverage=float(options.coverage),
        dropout=float(options.dropout),
    )


def build_model(design: Design, cells: Sequence[Cell], ridge: RidgeWindow) -> ForecastModel:
    """It forecasts as the ridge window does, until a validation gives the network a weight."""
    model = ForecastModel(design._asdict(), cells)
    model.build((None, None, design.width))
    for name in ("window_kernel", "whitening", "white_kernel", "widening"):
        getattr(model, name).assign(getattr(ridge, name))
    model.trust.assign(0.0)
    intervals.assume_normal(model, ridge.errors)
    return model


def _make_job(options: Options, model: ForecastModel, table: FeatureTable) -> Job:
    assert options.batch_size and options.truncation
    size = int(options.batch_size)
    shared: dict[str, Any] = {"unit": "rows", "save_seconds": SAVE_SECONDS}
    if model.design.closed_form:
        train, val = (RidgeChunks(table, part, size) for part in ("train", "val"))
        return options.ridge_job(model, model.readout, train, partial(iterate_epoch, val), **shared)
    windows = RandomWindows(table, size, Truncation.from_option(options.truncation), options.seed)
    loss = _make_loss(model, options.loss)
    return options.job(model, loss, windows, lag_batch=windows.batch(0)[0], **shared)


def _make_loss(model: ForecastModel, name: str) -> Loss:
    """All three are Huber's loss: the squared error below `delta`, and the absolute error above."""
    delta = {"mse": np.inf, "huber": _HUBER_DELTA, "mae": 1e-3}[name]

    def loss(targets: Targets, outputs: Tensor) -> Tensor:
        errors = targets.errors - model.compute_corrections(outputs, targets.directions)
        sizes = tf.abs(tf.where(tf.math.is_finite(targets.errors), errors, 0))
        clipped = tf.minimum(sizes, delta)
        return tf.reduce_mean(clipped * (2 * sizes - clipped), axis=[2, 3]) / min(2 * delta, 1)

    return loss


def _describe(data: SeriesSplits, options: Options) -> list[str]:
    schema = data.schema
    rows = f"Rows: {data.describe()}; {len(data.series):,} series, {schema.clock.description}"
    if missing := sum(np.isnan(x.values[:, schema.target_indices]).sum() for x in data.series):
        rows += f"; {format_count(missing, 'reading')} missing"
    roles = {
        "Targets": schema.targets,
        "Covariates": [x for x in schema.columns if x not in schema.targets],
        "Not used": schema.unused or [],
    }
    return [
        rows,
        *describe_columns(roles),
        f"Model: {options.strategy}, horizon {data.horizon}; a ridge window of {options.window}, "
        f"corrected by {options.cell_name}, {options.layers} x {options.units} units, with "
        f"{options.scaling} scaling",
    ]
