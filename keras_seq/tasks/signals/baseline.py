"""The simple models that a run is compared with: a nearest neighbour, and ridge on statistics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from keras_seq.data.signals import Signals
from keras_seq.layers.normal_equations import NormalEquations
from keras_seq.tasks.base.classes import chunk_rows
from keras_seq.tasks.signals.model import Design

_MAX_POINTS = 4096  # steps times channels, for the distance
_WINDOWS = 8, 32  # steps, for the statistics of each step


def answer_by_baseline(
    design: Design, train: list[Signals], targets: np.ndarray, data: Signals
) -> np.ndarray:
    """`targets` are those of `train`, as the model learns them. Answers as the model does."""
    known, new = [x for part in train for x in part.values], data.values
    if design.labels and not design.per_step:
        steps = min(int(np.median(list(map(len, known)))), -(-_MAX_POINTS // len(design.means)))
        old, points = (
            np.stack([_resample(x, steps) for x in scale_and_fill(design, y)]) for y in (known, new)
        )
        norms = np.einsum("ij,ij->i", old, old)
        distances = (norms - 2 * points[rows] @ old.T for rows in chunk_rows(len(new), len(old)))
        return targets[np.concatenate([x.argmin(axis=1) for x in distances])]
    summarize = _summarize_steps if design.per_step else _summarize
    features, wanted = (
        np.vstack(list(map(summarize, scale_and_fill(design, x)))) for x in (known, new)
    )
    equations = NormalEquations(features.shape[1], design.outputs)
    equations.add(features, targets, ~np.isnan(targets[:, 0]))
    kernel, bias, _ = equations.solve()
    return (wanted @ kernel + bias) * design.target_scale + design.target_mean


def scale_and_fill(design: Design, sequences: list[np.ndarray]) -> Iterator[np.ndarray]:
    for values in sequences:
        if np.isnan(values := (values - design.means) * design.gains).any():
            values = pd.DataFrame(values).ffill().fillna(0).to_numpy()
        yield values.clip(-1e9, 1e9).astype(np.float32)


def _resample(values: np.ndarray, steps: int) -> np.ndarray:
    return values[np.linspace(0, len(values) - 1, steps).round().astype(int)].ravel()


def _summarize(values: np.ndarray) -> np.ndarray:
    change = np.abs(np.diff(values, axis=0, prepend=values[:1])).mean(axis=0)
    statistics = (f(values, axis=0) for f in (np.mean, np.std, np.min, np.max))
    return np.concatenate([*statistics, change, values[0], values[-1]])


def _summarize_steps(values: np.ndarray) -> np.ndarray:
    windows = [pd.DataFrame(values).rolling(size, min_periods=1) for size in _WINDOWS]
    statistics = [x for window in windows for x in (window.mean(), window.std(ddof=0))]
    return np.hstack([values, *statistics], dtype=np.float32)
