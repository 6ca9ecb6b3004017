"""A forecaster's pictures for TensorBoard."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from keras_seq.tasks.forecast.predictor import Forecaster, Outlook
from keras_seq.tasks.forecast.report import Report
from keras_seq.tasks.forecast.series import Series
from keras_seq.training.pictures import Panel, bands, pixels

_MOST_PANELS = 6
_SHOWN = 60  # steps of forecasts, at the least, and twice as many of history
_MOST_READ = 2000


def backtested(predictor: Forecaster, series: list[Series], part: str) -> np.ndarray:
    """The part's last forecasts, end to end, beside what came."""
    panels, horizon = [], predictor.horizon
    for one in _some(predictor, [x for x in series if x.parts[part]]):
        steps = one.parts[part]
        count = max(1, min(_SHOWN, len(steps)) // horizon)
        starts = max(steps.start, steps.stop - count * horizon) + horizon * np.arange(count)
        histories = [replace(one, values=one.values[:x][-_MOST_READ:]) for x in starts]
        joined = (x.reshape(count * horizon, -1) for x in predictor._outlook(histories, None, None))
        shown = one.until(steps.stop, predictor._schema.clock)
        panels += _panels(predictor, shown, starts[0], Outlook(*joined))
    return _drawn(predictor, panels)


def future(predictor: Forecaster, series: list[Series]) -> np.ndarray:
    """What follows all the data."""
    panels = []
    for one in _some(predictor, series):
        outlook = predictor._outlook([replace(one, values=one.values[-_MOST_READ:])], None, None)
        panels += _panels(predictor, one, len(one), Outlook(*(x[0] for x in outlook)))
    return _drawn(predictor, panels)


def errors_by_step(report: Report) -> np.ndarray:
    figure = Figure(figsize=(6, 4), dpi=110, layout="constrained")
    axes, counts = figure.add_subplot(), report.counts.sum(axis=0)
    steps = np.flatnonzero(counts)
    for name, squares in zip(report.names(), report.squares, strict=True):
        errors = (squares / report.variances[:, None]).sum(axis=0)[steps] / counts[steps]
        axes.plot(steps + 1, np.sqrt(errors), ".-", label=name)
    axes.set(xlabel="steps ahead", ylabel="RMSE over the training deviation", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    return pixels(figure)


def _some(predictor: Forecaster, series: list[Series]) -> list[Series]:
    return series[: max(1, _MOST_PANELS // len(predictor.targets))]


def _panels(predictor: Forecaster, series: Series, start: int, outlook: Outlook) -> list[Panel]:
    schema, stop = predictor._schema, start + len(outlook.forecast)
    times = series.times(schema.clock, stop - len(series))
    past = slice(max(0, start - 2 * max(_SHOWN, stop - start)), start)
    panels = []
    for index, (name, place) in enumerate(zip(schema.targets, schema.places, strict=True)):
        values, truth = series.values[:, place], series.values[start:stop, place]
        mean, low, high = (x[:, index] for x in outlook)
        title = f"{series.id}: {name}" if series.id else name
        came = (times[start:][: len(truth)], truth) if len(truth) else None
        panel = Panel(title, times[start:], mean, low, high, truth=came)
        panels.append(panel._replace(history=(times[past], values[past])))
    return panels


def _drawn(predictor: Forecaster, panels: list[Panel]) -> np.ndarray:
    return bands(
        panels[:_MOST_PANELS], band=f"{100 * predictor.keras_model.design.coverage:g}% interval"
    )
