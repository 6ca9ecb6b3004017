"""A forecaster's pictures for TensorBoard."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from keras_seq.tasks.forecast.predictor import Forecaster, Forecasts
from keras_seq.tasks.forecast.report import BacktestReport
from keras_seq.tasks.forecast.series import Part, Series
from keras_seq.training.plots import Panel, plot_intervals, render_figure

_MAX_PANELS = 6
_SHOWN_PERIODS = 60  # of forecasts, after twice as many of history
_MAX_HISTORY = 2000  # rows that a forecast reads


def plot_backtest(predictor: Forecaster, part: Part) -> np.ndarray:
    """The part's last forecasts, end to end, beside the true values."""
    panels, horizon = [], predictor.horizon
    for one in _limit_series(predictor, [x for x in part.series if x.parts[part.name]]):
        rows = one.parts[part.name]
        count = max(1, min(_SHOWN_PERIODS, len(rows)) // horizon)
        starts = max(rows.start, rows.stop - count * horizon) + horizon * np.arange(count)
        panels += _make_panels(predictor, one.truncate(rows.stop, predictor.schema.clock), starts)
    return _draw(predictor, panels)


def plot_future(predictor: Forecaster, series: list[Series]) -> np.ndarray:
    """The forecast after all the data."""
    panels = []
    for one in _limit_series(predictor, series):
        panels += _make_panels(predictor, one, np.array([len(one)]))
    return _draw(predictor, panels)


def plot_error_by_horizon(report: BacktestReport) -> np.ndarray:
    figure = Figure(figsize=(6, 4), dpi=110, layout="constrained")
    axes, counts = figure.add_subplot(), report.counts.sum(axis=0)
    periods = np.flatnonzero(counts)
    for name, squared in zip(report.method_names, report.squared, strict=True):
        errors = (squared / report.variances[:, None]).sum(axis=0)[periods] / counts[periods]
        axes.plot(periods + 1, np.sqrt(errors), ".-", label=name)
    axes.set(xlabel="periods ahead", ylabel="RMSE / training standard deviation", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    return render_figure(figure)


def _limit_series(predictor: Forecaster, series: list[Series]) -> list[Series]:
    return series[: max(1, _MAX_PANELS // len(predictor.targets))]


def _make_panels(predictor: Forecaster, series: Series, starts: np.ndarray) -> list[Panel]:
    """A panel for each target, with the forecasts that begin at `starts`, a horizon apart."""
    histories = [replace(series, values=series.values[:x][-_MAX_HISTORY:]) for x in starts]
    forecasts = Forecasts(*map(np.concatenate, predictor.forecast_series(histories)))
    schema, start, stop = predictor.schema, starts[0], starts[-1] + predictor.horizon
    times = series.list_times(schema.clock, stop - len(series))
    past = slice(max(0, start - 2 * max(_SHOWN_PERIODS, stop - start)), start)
    panels = []
    for index, (name, column) in enumerate(zip(schema.targets, schema.target_indices, strict=True)):
        values = series.values[:, column]
        mean, low, high = (x[:, index] for x in forecasts)
        title = f"{series.id}: {name}" if series.id else name
        truth = (times[start : len(values)], values[start:]) if start < len(values) else None
        history = times[past], values[past]
        panels.append(Panel(title, times[start:], mean, low, high, truth=truth, history=history))
    return panels


def _draw(predictor: Forecaster, panels: list[Panel]) -> np.ndarray:
    coverage = predictor.keras_model.design.coverage
    return plot_intervals(panels[:_MAX_PANELS], band=f"{100 * coverage:g}% interval")
