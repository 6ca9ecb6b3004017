"""A series' predictions on a fine grid of times, for TensorBoard and the served page."""

from typing import NamedTuple

import numpy as np

from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.predictor import Estimates, IrregularPredictor
from keras_seq.tasks.irregular.times import to_local_times

_GRID_POINTS = 400
_PLOTTED_ROWS, _MAX_PANELS = 30, 8


class Curves(NamedTuple):
    rows: np.ndarray  # of the observations that are in view
    times: np.ndarray
    estimates: Estimates


def compute_curves(
    predictor: IrregularPredictor,
    data: Observations,
    series: int,
    max_rows: int,
    until: float | None = None,
) -> Curves:
    """Over the series' last `max_rows`, and on to `until`, by default a little past the last."""
    rows, scaling = data.rows_of(series)[-max_rows:], predictor.graphs.scaling
    observed = data.times[rows]
    first, last = observed[[0, -1]] if len(rows) else (scaling.origin, scaling.origin)
    end = last + max((last - first) / 4, 3 * scaling.gap) if until is None else until
    just_after = np.nextafter(observed, np.inf)  # so that each jump is drawn upright
    times = np.r_[np.linspace(min(first, end), end, _GRID_POINTS), observed, just_after]
    times = np.unique(times[times <= end])
    (estimates,) = predictor.predict_series(data, [series], [times])
    return Curves(rows[observed <= end], times, estimates)


def plot_predictions(predictor: IrregularPredictor, part: Observations) -> np.ndarray:
    """The first targets of a few of the longer series."""
    from keras_seq.training.plots import Panel, plot_intervals  # Matplotlib is slow to load

    targets, panels = predictor.targets[:_MAX_PANELS], []
    longer = np.flatnonzero(part.lengths >= np.quantile(part.lengths, 0.75, method="lower"))
    for series in longer[: min(4, _MAX_PANELS // len(targets))]:
        rows, times, estimates = compute_curves(predictor, part, series, _PLOTTED_ROWS)
        grid, observed = (to_local_times(x, part.schema) for x in (times, part.times[rows]))
        for column, name in enumerate(targets):
            title = f"{name} of {part.ids[series]}" if len(part.ids) > 1 else name
            mean, low, high = (estimates[key][:, column] for key in ("mean", "low", "high"))
            points = observed, part.values[rows, column]
            panels.append(Panel(title, grid, mean, low, high, points))
    return plot_intervals(panels, columns=2 if len(panels) > 3 else 1)
