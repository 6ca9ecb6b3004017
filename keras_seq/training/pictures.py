"""Draws the pictures that go to TensorBoard, each as [height, width, RGBA] bytes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps, dates, font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_MOST_NUMBERED = 25  # classes whose cells have room for their counts
_INK, _ACCENT, _TRUTH = "#1a1d29", "#3454d1", "#c2410c"

Curve = tuple[np.ndarray, np.ndarray]  # x, as numbers or datetime64, and y, which may hold NaN


class Panel(NamedTuple):
    """A prediction of one variable, with what is known of it."""

    title: str
    x: np.ndarray
    mean: np.ndarray
    low: np.ndarray
    high: np.ndarray
    points: Curve | None = None
    history: Curve | None = None
    truth: Curve | None = None


def lag_curves(curves: Mapping[int, Mapping[int, float]]) -> np.ndarray:
    figure = Figure(figsize=(6, 4), dpi=110)
    axes = figure.add_axes((0.14, 0.13, 0.83, 0.83))
    colours = colormaps["viridis_r"](np.linspace(0.15, 1, len(curves)))
    for colour, (when, curve) in zip(colours, curves.items(), strict=True):
        floored = np.maximum(list(curve.values()), 1e-20)  # a logarithm cannot show zero
        axes.semilogy(list(curve), floored, ".-", color=colour, label=f"step {when:,}")
    axes.set(xlabel="lag k", ylabel="norm of dL(t) / dh(t - k)")
    axes.grid(alpha=0.3)
    axes.legend()
    return pixels(figure)


def confusion(counts: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    """Rows are the truth, and the shade is a cell's share of its row."""
    width, height = (max(4, 2.5 + 0.9 * len(names) ** 0.6) for names in (columns, rows))
    figure = Figure(figsize=(width, height), dpi=100, layout="constrained")
    axes = figure.add_subplot()
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(rows) > _MOST_NUMBERED:
        figure.colorbar(image, label="share of the row", shrink=0.5)
    rows, columns = _drawable(rows), _drawable(columns)
    # A label's dollar signs are not mathematics.
    axes.set_xticks(range(len(columns)), columns, rotation=90, parse_math=False, fontsize=9)
    axes.set_yticks(range(len(rows)), rows, parse_math=False, fontsize=9)
    axes.set(xlabel="predicted", ylabel="true")
    for row, column in np.argwhere(counts * (len(rows) <= _MOST_NUMBERED)):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    return pixels(figure)


def bands(panels: Sequence[Panel], columns: int = 1, band: str = "90% interval") -> np.ndarray:
    """The panels row by row, under one legend."""
    rows = -(-len(panels) // columns)
    size = 4 + 3.5 * columns, 0.5 + 2.1 * rows
    figure = Figure(figsize=size, dpi=100, layout="constrained")
    legend: dict[str, Any] = {}
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        if panel.history:
            axes.plot(*panel.history, color=_INK, linewidth=1, label="history")
        if panel.points:
            axes.plot(*panel.points, "o", color=_INK, markersize=3.5, zorder=3, label="observed")
        lone = len(panel.x) == 1  # and so no line or area
        marker = "o" if lone else ""
        if panel.truth:
            axes.plot(*panel.truth, f"{marker}--", color=_TRUTH, linewidth=1.2, label="truth")
        axes.plot(panel.x, panel.mean, f"{marker}-", color=_ACCENT, label="prediction")
        shade = axes.fill_between(panel.x, panel.low, panel.high, color=_ACCENT, alpha=0.2)
        shade.set(linewidth=8 * lone, label=band)
        if panel.x.dtype.kind == "M":
            ticks = dates.AutoDateLocator(minticks=3, maxticks=8)
            axes.xaxis.set(major_locator=ticks, major_formatter=dates.ConciseDateFormatter(ticks))
        axes.set_title(legible(panel.title[:60]), loc="left", fontsize=10, parse_math=False)
        axes.grid(alpha=0.3)
        legend |= {label: x for x, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(legend.values(), legend, loc="outside upper right", ncols=5, frameon=False)
    return pixels(figure)


def _drawable(names: Sequence[str]) -> list[str]:
    """The font lacks some scripts. Such a name becomes its place in the report's table."""
    return [x if legible(x) == x else f"class {i}" for i, x in enumerate(names, 1)]


def legible(text: str) -> str:
    """With its code in place of each character that the font lacks."""
    return "".join(x if ord(x) in _glyphs() else f"[{ord(x):X}]" for x in text)


@cache
def _glyphs() -> frozenset[int]:
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    return frozenset(font.get_charmap())


def pixels(figure: Figure) -> np.ndarray:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())
