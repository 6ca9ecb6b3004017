"""A forecaster's pictures for TensorBoard, and its chart for a file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.image import imsave

from keras_seq.data.checks import warn
from keras_seq.data.io.storage import atomic_write, check_writable
from keras_seq.data.series import Clock
from keras_seq.data.tables.zones import to_local
from keras_seq.errors import InputError
from keras_seq.tasks.forecast.report import BacktestReport
from keras_seq.tasks.forecast.series import Part, Series
from keras_seq.training.plots import Panel, plot_intervals, render_figure

if TYPE_CHECKING:
    from keras_seq.tasks.forecast.predictor import Forecaster

_MAX_PANELS = 6
_SHOWN_PERIODS = 60  # of forecasts, after twice as many of history
_MAX_HISTORY = 2000  # rows that a backtest's forecast reads


def plot_backtest(predictor: "Forecaster", part: Part) -> np.ndarray:
    """The part's last forecasts, end to end, beside the true values."""
    panels, horizon = [], predictor.horizon
    for one in _limit_series(predictor, [x for x in part.series if x.parts[part.name]]):
        rows = one.parts[part.name]
        count = max(1, min(_SHOWN_PERIODS, len(rows)) // horizon)
        starts = max(rows.start, rows.stop - count * horizon) + horizon * np.arange(count)
        clock = predictor.schema.clock
        histories = [one.truncate(int(x), clock).keep_last(_MAX_HISTORY, clock) for x in starts]
        forecasts = list(
            map(np.concatenate, predictor.forecast_series(histories, horizon, checked=False))
        )
        shown = one.truncate(rows.stop, clock)
        panels += _make_panels(predictor, shown, starts[0], forecasts, clock)
    return _draw(predictor, panels)


def plot_future(
    predictor: "Forecaster",
    series: list[Series],
    horizon: int | None = None,
    coverage: float | None = None,
    clock: Clock | None = None,
) -> np.ndarray:
    """The forecast after all the data. `clock` is for series in another zone than the model's."""
    panels, series = [], _limit_series(predictor, series)
    forecasts = predictor.forecast_series(series, horizon, coverage)
    clock = clock or predictor.schema.clock
    for one, *arrays in zip(series, *forecasts, strict=True):
        panels += _make_panels(predictor, one, len(one), arrays, clock)
    return _draw(predictor, panels, coverage)


def save_chart(
    predictor: "Forecaster",
    history: Any,
    path: Path,
    horizon: int | None,
    coverage: float | None,
    reading: Mapping[str, Any],
) -> None:
    if path.suffix.lower() != ".png":
        raise InputError(f"The chart is a PNG image. End its name, {path}, with .png.")
    check_writable("chart", path, folder=False)
    records, series = predictor.read_histories(history, **reading)
    clock = replace(predictor.schema.clock, zone=records.zone)
    picture = plot_future(predictor, series, horizon, coverage, clock)
    with atomic_write(path) as partial:
        imsave(partial, picture, format="png")
    if (count := len(series) * len(predictor.targets)) > _MAX_PANELS:
        warn(
            f"{path} has room for {_MAX_PANELS} of the {count:,} series and targets, and shows "
            "the first. To see other series, give only their rows."
        )


def plot_error_by_horizon(report: BacktestReport) -> np.ndarray:
    figure = Figure(figsize=(6, 4), dpi=110, layout="constrained")
    axes, counts = figure.add_subplot(), report.counts.sum(axis=0)
    periods = np.flatnonzero(counts)
    for method, name in report.method_names.items():
        squared = (report.squared[method] / report.variances[:, None]).sum(axis=0)
        errors = squared[periods] / counts[periods]
        axes.plot(periods + 1, np.sqrt(errors), ".-", label=name)
    axes.set(xlabel="periods ahead", ylabel="RMSE / training standard deviation", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    return render_figure(figure)


def _limit_series(predictor: "Forecaster", series: list[Series]) -> list[Series]:
    return series[: max(1, _MAX_PANELS // len(predictor.targets))]


def _make_panels(
    predictor: "Forecaster",
    series: Series,
    start: int,
    forecasts: Sequence[np.ndarray],
    clock: Clock,
) -> list[Panel]:
    """A panel for each target. The mean, low and high are [periods, targets], from `start` on."""
    schema, stop = predictor.schema, start + len(forecasts[0])
    times = series.list_times(clock, stop - len(series))
    times = to_local(times, clock.zone) if times.dtype.kind == "M" else times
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


def _draw(
    predictor: "Forecaster", panels: list[Panel], coverage: float | None = None
) -> np.ndarray:
    coverage = coverage or predictor.keras_model.design.coverage
    return plot_intervals(panels[:_MAX_PANELS], band=f"{100 * coverage:g}% interval")
