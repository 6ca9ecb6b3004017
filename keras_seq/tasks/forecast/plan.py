"""Builds the model and the batches of a `forecast` run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from keras_seq._formatting import format_count
from keras_seq.cells.base import Cell
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.base.refit import Refit
from keras_seq.tasks.base.task import Plan, Setup
from keras_seq.tasks.base.training_options import SAVE_SECONDS
from keras_seq.tasks.forecast import defaults, intervals
from keras_seq.tasks.forecast.batches import RandomWindows, RidgeChunks, SequentialChunks
from keras_seq.tasks.forecast.data import SeriesSplits
from keras_seq.tasks.forecast.evaluation import ForecastEvaluator
from keras_seq.tasks.forecast.feature_table import FeatureTable, add_short_histories
from keras_seq.tasks.forecast.model import Design, ForecastModel
from keras_seq.tasks.forecast.options import Options
from keras_seq.tasks.forecast.predictor import Forecaster
from keras_seq.tasks.forecast.ridge_window import (
    Choice,
    RidgeWindow,
    choose_penalties,
    fit_ridge_window,
)
from keras_seq.tasks.forecast.series import Series, compute_std
from keras_seq.tasks.forecast.validation import Validator, make_loss
from keras_seq.tasks.series.formatting import describe_columns
from keras_seq.training.batches import Truncation
from keras_seq.training.job import Job
from keras_seq.training.ridge import iterate_epoch

_MAX_WASHOUT = 50  # rows
_MAX_VALIDATION_ROWS = 100_000
_MIN_CALIBRATION_ROWS, _MIN_CALIBRATION_HORIZONS = 200, 10
_REFIT = Refit(steps=0.5, rate=0.5)


def make_plan(data: SeriesSplits, options: Options, setup: Setup) -> Plan:
    choice = None
    if setup.pretrained:
        options = defaults.fill_training_defaults(data, options, setup.hardware)
        model = _copy_model(setup.pretrained, options)
    else:
        options, windows = defaults.fill_data_defaults(data, options)
        options = defaults.fill_training_defaults(data, options, setup.hardware)
        cells = options.make_cells()
        targets, share = data.schema.target_indices, options.share_window
        choice = choose_penalties(data.series, windows, data.horizon, targets, share)
        ridge = fit_ridge_window(data.series, choice, data.horizon, targets)
        options = replace(options, window=len(choice.shared))
        model = build_model(make_design(data, options, separate=bool(choice.own)), cells, ridge)
    predictor, errors = Forecaster(model, options.stored()), _broadcast_errors(model)
    # What the earlier run fitted to its validation rows is better than a fit to a few new ones.
    needed = max(_MIN_CALIBRATION_ROWS, _MIN_CALIBRATION_HORIZONS * data.horizon)
    calibrates = not setup.pretrained or len(data.parts["val"]) >= needed

    table = _make_table(predictor, data.series, errors, options)
    assert options.batch_size
    validation = SequentialChunks(table, "val", int(options.batch_size), _MAX_VALIDATION_ROWS)
    validate = Validator(model, table.error_scales, options.loss == "mase", calibrates)
    # A ridge readout would need the validation rows for its penalty.
    refits = options.refit and not model.design.closed_form
    refit = partial(_make_refit_job, predictor, data, options, choice, errors)
    evaluator = ForecastEvaluator(predictor, data, errors, refit if refits else None, calibrates)
    job = replace(
        _make_job(_REFIT.make_main_options(options, refits), model, table),
        validation=lambda _: validate(iterate_epoch(validation)),
        scores=validate.scores.copy,
    )
    return Plan(options, job, evaluator, _describe(data, options))


def _copy_model(pretrained: ForecastModel, options: Options) -> ForecastModel:
    """With the same scales and ridge window, since the network has learned to correct that."""
    design = pretrained.design
    errors = design.errors or _estimate_errors(pretrained)
    own: dict[str, Any] = {"errors": errors, "bounds": options.bounds}
    own |= {"coverage": float(options.coverage), "dropout": float(options.dropout or 0)}
    model = pretrained.with_design(design._replace(**own))
    model.build((None, None, design.width))
    copy_weights(pretrained, model)
    return model


def _estimate_errors(model: ForecastModel) -> list[Any]:
    """For a run that did not store them. They grow as its widths do, and are at least its trust."""
    widths, trust = model.widths.numpy(), model.trust.numpy()[..., None]
    widths = widths if model.design.separate else widths.mean(axis=0)
    size = np.sqrt(np.mean(widths[..., : model.design.output_length] ** 2, axis=-1, keepdims=True))
    return (widths / size * np.where(trust > 0, trust, 1)).tolist()


def _make_table(
    predictor: Forecaster, series: list[Series], errors: np.ndarray, options: Options
) -> FeatureTable:
    design, clock = predictor.keras_model.design, predictor.schema.clock
    series = [replace(x, values=x.to_readings(clock, bool(design.calendar))) for x in series]
    if not design.closed_form:
        series = add_short_histories(series, design, options.seed)
    return FeatureTable(predictor.graphs, series, errors, by_mase=options.loss == "mase")


def _make_refit_job(
    predictor: Forecaster,
    data: SeriesSplits,
    options: Options,
    choice: Choice | None,
    errors: np.ndarray,
    steps: int,
) -> Job | None:
    """Fit any new ridge window to the validation rows too. The job does so for the network."""
    if options.init and not steps:  # training on this data has only done harm
        return None
    model, stops = predictor.keras_model, (x.parts["val"].stop for x in data.series)
    series = [
        replace(one, parts={"train": range(stop), "val": range(stop, stop)})
        for one, stop in zip(data.series, stops, strict=True)
    ]
    if choice:
        targets = data.schema.target_indices
        _assign_ridge(model, fit_ridge_window(series, choice, data.horizon, targets))
    options = _REFIT.make_options(options, steps)
    return replace(
        _make_job(options, model, _make_table(predictor, series, errors, options)), lags=dict
    )


def _broadcast_errors(model: ForecastModel) -> np.ndarray:
    """On a few rows the fit to one period may be exact, which says nothing of new ones."""
    errors = np.array(model.design.errors)
    floor = errors.max(axis=-1, keepdims=True) / (model.design.horizon + 1)
    return np.broadcast_to(np.maximum(errors, floor), model.widths.shape)


def _assign_ridge(model: ForecastModel, ridge: RidgeWindow) -> None:
    for name in ("window_kernel", "whitening", "white_kernel", "widening"):
        getattr(model, name).assign(getattr(ridge, name))


def make_design(data: SeriesSplits, options: Options, separate: bool = False) -> Design:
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
        floored=[not (x < 0).any() for x in columns],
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
        calendar=defaults.choose_calendar(data) if options.calendar else [],
        bounds=options.bounds,
        separate=separate,
        spread=options.learn_spread and not closed_form and options.strategy == "direct",
        blend=options.blend,
    )


def build_model(design: Design, cells: Sequence[Cell], ridge: RidgeWindow) -> ForecastModel:
    """It forecasts as the ridge window does, until a validation gives the network a weight."""
    model = ForecastModel(design._replace(errors=ridge.errors.tolist())._asdict(), cells)
    model.build((None, None, design.width))
    _assign_ridge(model, ridge)
    model.trust.assign(np.zeros(model.trust.shape))
    if design.spread:
        model.spread_trust.assign(0.0)
    if design.blend:
        model.blend.assign(np.broadcast_to([1.0, 0, 0, 0], model.blend.shape))
    intervals.assume_normal(model, _broadcast_errors(model))
    return model


def _make_job(options: Options, model: ForecastModel, table: FeatureTable) -> Job:
    assert options.batch_size and options.truncation
    size = int(options.batch_size)
    shared: dict[str, Any] = {"unit": "rows", "save_seconds": SAVE_SECONDS}
    if model.design.closed_form:
        train, val = (RidgeChunks(table, part, size) for part in ("train", "val"))
        return options.ridge_job(model, model.readout, train, partial(iterate_epoch, val), **shared)
    windows = RandomWindows(table, size, Truncation.from_option(options.truncation), options.seed)
    loss = make_loss(model, str(options.loss))
    return options.job(model, loss, windows, lag_batch=windows.batch(0)[0], **shared)


def _describe(data: SeriesSplits, options: Options) -> list[str]:
    schema = data.schema
    rows = f"Rows: {data.describe()}; {len(data.series):,} series, {schema.clock.description}"
    if missing := sum(np.isnan(x.values[:, schema.target_indices]).sum() for x in data.series):
        rows += f"; {format_count(missing, 'reading')} missing"
    roles = {
        "Targets": schema.targets,
        "Covariates": schema.past_covariates,
        "Known in advance": schema.future_covariates,
        "Not used": schema.unused or [],
    }
    return [
        rows,
        *describe_columns(roles),
        f"Model: {options.strategy}, horizon {data.horizon}; a ridge window of {options.window}, "
        f"corrected by {options.cell_name}, {options.layers} x {options.units} units, with "
        f"{options.scaling} scaling",
    ]
