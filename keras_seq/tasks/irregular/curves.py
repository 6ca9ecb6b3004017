"""A series' predictions at close times, for TensorBoard and the served page."""

from typing import NamedTuple

import numpy as np

from keras_seq.tasks.irregular.clock import shown
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.tasks.irregular.predictor import Answer, Predictor

_POINTS = 400
_PICTURED_ROWS, _PANELS = 30, 8


class Curves(NamedTuple):
    rows: np.ndarray  # of the observations that are in view
    times: np.ndarray
    answer: Answer


def curves(
    model: Predictor, seen: Observations, series: int, most: int, until: float | None = None
) -> Curves:
    """Over the last `most` rows, and on until `until` or a little further than they reach."""
    rows, scaling = seen.rows_of(series)[-most:], model._graphs.scaling
    known = seen.times[rows]
    first, last = known[[0, -1]] if len(rows) else (scaling.origin, scaling.origin)
    end = last + max((last - first) / 4, 3 * scaling.gap) if until is None else until
    # Just after an observation too, so that the jump is drawn upright.
    times = np.r_[np.linspace(min(first, end), end, _POINTS), known, np.nextafter(known, np.inf)]
    times = np.unique(times[times <= end])
    return Curves(rows[known <= end], times, model._answers(seen, [series], [times])[0])


def picture(model: Predictor, part: Observations) -> np.ndarray:
    """The first targets of a few of the longer series."""
    from keras_seq.training.pictures import Panel, bands  # Matplotlib is slow to load

    targets, panels = model.targets[:_PANELS], []
    longer = np.flatnonzero(part.lengths >= np.quantile(part.lengths, 0.75, method="lower"))
    for series in longer[: min(4, _PANELS // len(targets))]:
        rows, times, answer = curves(model, part, series, _PICTURED_ROWS)
        x, at = (shown(moments, part.schema) for moments in (times, part.times[rows]))
        for column, name in enumerate(targets):
            title = name + f" of {part.ids[series]}" * (len(part.ids) > 1)
            mean, low, high = (answer[line][:, column] for line in ("mean", "low", "high"))
            panels.append(Panel(title, x, mean, low, high, (at, part.values[rows, column])))
    return bands(panels, columns=2 if len(panels) > 3 else 1)
