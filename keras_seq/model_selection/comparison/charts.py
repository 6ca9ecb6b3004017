"""Draws a comparison: as one picture, and as TensorBoard charts with a line for each cell."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keras_seq.data.io.storage import atomic_write
from keras_seq.model_selection.comparison.ranking import Ranking
from keras_seq.training.plots import render_figure

_MIN_NORM = 1e-12  # a logarithm cannot show a gradient of zero
_GREY = "#6b7280"


def save_plot(path: Path, ranking: Ranking) -> None:
    with atomic_write(path) as partial:
        _draw_figure(ranking).savefig(partial, format="png")


def write_summaries(folder: Path, ranking: Ranking) -> None:
    """Each cell is a TensorBoard run, and the lag stands in for the step."""
    with atomic_write(folder) as partial:
        for row in ranking.rows:
            if not (curves := row.gradients()).empty:
                writer = tf.summary.create_file_writer(str(partial / row.name))
                with writer.as_default():
                    for lag, norm in curves.median(axis=1).clip(lower=_MIN_NORM).items():
                        tf.summary.scalar("comparison/log10_gradient_by_lag", np.log10(norm), lag)
                writer.close()
        writer = tf.summary.create_file_writer(str(partial))
        with writer.as_default(0):
            tf.summary.image("comparison/plot", render_figure(_draw_figure(ranking))[None])
            tf.summary.text("comparison/table", ranking.markdown())
        writer.close()


def _draw_figure(ranking: Ranking) -> Figure:
    height = max(3.8, 1 + 0.35 * len(ranking.rows))
    figure = Figure(figsize=(10, height), dpi=110, layout="constrained")
    cells = sorted(row.name for row in ranking.rows if not row.baseline)
    colours = {name: colormaps["tab10"](index % 10) for index, name in enumerate(cells)}
    left, right = figure.subplots(1, 2)
    _draw_scores(left, ranking, colours)
    _draw_gradients(right, ranking, colours)
    return figure


def _draw_scores(axes: Any, ranking: Ranking, colours: dict[str, Any]) -> None:
    rows = [row for row in ranking.rows if row.scores(ranking.key)]
    for place, row in enumerate(rows):
        scores, colour = row.scores(ranking.key), colours.get(row.name, _GREY)
        axes.plot(scores, [place] * len(scores), "o", color=colour, alpha=0.6)
        axes.plot(np.mean(scores), place, "|", color=colour, markersize=16, markeredgewidth=2)
    axes.set_yticks(range(len(rows)), [row.label for row in rows])
    better = "higher" if ranking.metric.higher_is_better else "lower"
    axes.set(xlabel=f"{ranking.key} ({better} is better)", ylim=(len(rows) - 0.5, -0.5))
    means = [row.mean(ranking.key) for row in rows]
    if better == "lower" and 0 < 10 * min(means) < max(means):  # or one bad row hides the rest
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))  # close scores have long labels
    axes.set_title("Each seed's score, and their mean", loc="left", fontsize=11)
    axes.grid(alpha=0.3, axis="x")


def _draw_gradients(axes: Any, ranking: Ranking, colours: dict[str, Any]) -> None:
    for row in ranking.rows:
        if not (curves := row.gradients().clip(lower=_MIN_NORM)).empty:
            colour, style = colours.get(row.name, _GREY), "--" if row.baseline else "-"
            axes.semilogy(curves.median(axis=1), style, color=colour, label=row.name)
            bounds = curves.min(axis=1), curves.max(axis=1)
            axes.fill_between(curves.index, *bounds, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="lag", ylabel="norm, relative to lag 0")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title("Gradient by lag: median and range", loc="left", fontsize=11)
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(frameon=False)
