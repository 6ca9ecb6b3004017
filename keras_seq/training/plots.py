"""Draws the images for TensorBoard, each as [height, width, RGBA] bytes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, dates, font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_MAX_ANNOTATED_CLASSES = 25  # with more, the cells have no room for their counts
_DATA_COLOUR, _PREDICTION_COLOUR, _TRUTH_COLOUR = "#1a1d29", "#3454d1", "#c2410c"

Curve = tuple[np.ndarray, np.ndarray]  # x, as numbers or datetime64, and y, which may hold NaN


class Panel(NamedTuple):
    """One variable's prediction and interval, with any observed values."""

    title: str
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    points: Curve | None = None
    history: Curve | None = None
    truth: Curve | None = None


def plot_lag_curves(curves: Mapping[int, Mapping[int, float]]) -> np.ndarray:
    figure = Figure(figsize=(6, 4), dpi=110)
    axes = figure.add_axes((0.14, 0.13, 0.83, 0.83))
    colours = colormaps["viridis_r"](np.linspace(0.15, 1, len(curves)))
    for colour, (step, curve) in zip(colours, curves.items(), strict=True):
        floored = np.maximum(list(curve.values()), 1e-20)  # a logarithm cannot show zero
        axes.semilogy(list(curve), floored, ".-", color=colour, label=f"step {step:,}")
    axes.set(xlabel="lag k", ylabel="norm of dL(t) / dh(t - k)")
    axes.grid(alpha=0.3)
    axes.legend()
    return render_figure(figure)


def plot_confusion_matrix(
    counts: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> np.ndarray:
    """Plot a confusion matrix. Rows are true classes, and each is shaded by its own fractions."""
    width, height = (max(4, 2.5 + 0.9 * len(names) ** 0.6) for names in (columns, rows))
    figure = Figure(figsize=(width, height), dpi=100, layout="constrained")
    axes = figure.add_subplot()
    fractions = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    image = axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(rows) > _MAX_ANNOTATED_CLASSES:
        figure.colorbar(image, label="share of the row", shrink=0.5)
    rows, columns = _replace_undrawable(rows), _replace_undrawable(columns)
    # `parse_math=False` keeps a label's dollar signs from being read as TeX.
    axes.set_xticks(range(len(columns)), columns, rotation=90, parse_math=False, fontsize=9)
    axes.set_yticks(range(len(rows)), rows, parse_math=False, fontsize=9)
    axes.set(xlabel="predicted", ylabel="true")
    for row, column in np.argwhere(counts * (len(rows) <= _MAX_ANNOTATED_CLASSES)):
        colour = "white" if fractions[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    return render_figure(figure)


def plot_intervals(
    panels: Sequence[Panel], columns: int = 1, band: str = "90% interval"
) -> np.ndarray:
    """Plot predictions with their intervals in a grid of panels, under one legend."""
    rows = -(-len(panels) // columns)
    size = 4 + 3.5 * columns, 0.5 + 2.1 * rows
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    legend: dict[str, Any] = {}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        if panel.history:
            axes.plot(*panel.history, color=_DATA_COLOUR, linewidth=1, label="history")
        if panel.points:
            axes.plot(
                *panel.points, "o", color=_DATA_COLOUR, markersize=3.5, zorder=3, label="observed"
            )
        single_point = len(panel.x) == 1  # which needs a marker to be visible
        marker = "o" if single_point else ""
        if panel.truth:
            axes.plot(
                *panel.truth, f"{marker}--", color=_TRUTH_COLOUR, linewidth=1.2, label="truth"
            )
        axes.plot(panel.x, panel.mean, f"{marker}-", color=_PREDICTION_COLOUR, label="prediction")
        shade = axes.fill_between(
            panel.x, panel.low, panel.high, color=_PREDICTION_COLOUR, alpha=0.2
        )
        shade.set(linewidth=8 * single_point, label=band)
        if panel.x.dtype.kind == "M":
            ticks = dates.AutoDateLocator(minticks=3, maxticks=8)
            axes.xaxis.set(major_locator=ticks, major_formatter=dates.ConciseDateFormatter(ticks))
        axes.set_title(
            escape_missing_glyphs(panel.title[:60]), loc="left", fontsize=10, parse_math=False
        )
        axes.grid(alpha=0.3)
        legend |= {label: x for x, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=5, frameon=False)
    return render_figure(figure)


def _replace_undrawable(names: Sequence[str]) -> list[str]:
    """Replace a name that the font cannot draw with its number in the report's table."""
    return [x if escape_missing_glyphs(x) == x else f"class {i}" for i, x in enumerate(names, 1)]


def escape_missing_glyphs(text: str) -> str:
    """Replace each character that the font lacks with its code point."""
    return "".join(x if ord(x) in _glyphs() else f"[{ord(x):X}]" for x in text)


@cache
def _glyphs() -> frozenset[int]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return frozenset(font.get_charmap())


def render_figure(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())
