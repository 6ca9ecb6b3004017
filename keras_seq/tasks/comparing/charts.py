"""Draws a comparison: as one picture, and as TensorBoard charts with a line for each cell."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keras_seq.data.storage import replacing
from keras_seq.tasks.choosing.yardstick import higher_is_better
from keras_seq.tasks.comparing.standings import Standings
from keras_seq.training.pictures import pixels

_FLOOR = 1e-12  # a logarithm cannot show a gradient of zero
_GREY = "#6b7280"


def plot(path: Path, standings: Standings) -> None:
    with replacing(path) as partial:
        _figure(standings).savefig(partial, format="png")


def board(folder: Path, standings: Standings, text: str) -> None:
    """Each cell is a TensorBoard run, and the lag stands in for the step."""
    with replacing(folder) as partial:
        for row in standings.rows:
            if not (curves := row.curves()).empty:
                writer = tf.summary.create_file_writer(str(partial / row.name))
                with writer.as_default():
                    for lag, left in curves.median(axis=1).clip(lower=_FLOOR).items():
                        tf.summary.scalar("comparison/log10_gradient_by_lag", np.log10(left), lag)
                writer.close()
        writer = tf.summary.create_file_writer(str(partial))
        with writer.as_default(0):
            tf.summary.image("comparison/plot", pixels(_figure(standings))[None])
            tf.summary.text("comparison/table", text.partition("\n\n")[0])
        writer.close()


def _figure(standings: Standings) -> Figure:
    height = max(3.8, 1 + 0.35 * len(standings.rows))
    figure = Figure(figsize=(10, height), dpi=110, layout="constrained")
    cells = sorted(row.name for row in standings.rows if not row.baseline)
    colours = {name: colormaps["tab10"](index % 10) for index, name in enumerate(cells)}
    left, right = figure.subplots(1, 2)
    _scores(left, standings, colours)
    _gradients(right, standings, colours)
    return figure


def _scores(axes: Any, standings: Standings, colours: dict[str, Any]) -> None:
    rows = [row for row in standings.rows if row.scores(standings.key)]
    for place, row in enumerate(rows):
        scores, colour = row.scores(standings.key), colours.get(row.name, _GREY)
        axes.plot(scores, [place] * len(scores), "o", color=colour, alpha=0.6)
        axes.plot(np.mean(scores), place, "|", color=colour, markersize=16, markeredgewidth=2)
    axes.set_yticks(range(len(rows)), [x.name + " (baseline)" * x.baseline for x in rows])
    better = "higher" if higher_is_better(standings.metric) else "lower"
    axes.set(xlabel=f"{standings.key} ({better} is better)", ylim=(len(rows) - 0.5, -0.5))
    means = [row.mean(standings.key) for row in rows]
    if better == "lower" and 0 < 10 * min(means) < max(means):  # or one bad row hides the rest
        axes.set_xscale("log")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4))  # close scores have long labels
    axes.set_title("Each seed's score, and their mean", loc="left", fontsize=11)
    axes.grid(alpha=0.3, axis="x")


def _gradients(axes: Any, standings: Standings, colours: dict[str, Any]) -> None:
    for row in standings.rows:
        if not (curves := row.curves().clip(lower=_FLOOR)).empty:
            colour, style = colours.get(row.name, _GREY), "--" if row.baseline else "-"
            axes.semilogy(curves.median(axis=1), style, color=colour, label=row.name)
            bounds = curves.min(axis=1), curves.max(axis=1)
            axes.fill_between(curves.index, *bounds, color=colour, alpha=0.15, linewidth=0)
    axes.set(xlabel="lag, in steps", ylabel="norm, against that at lag 0")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_title("The gradient left: median and range", loc="left", fontsize=11)
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(frameon=False)
