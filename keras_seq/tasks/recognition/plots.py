"""Draws records with their readings, the confusions and CTC's alignments, for TensorBoard."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from keras_seq.tasks.recognition.report import RecognitionReport
from keras_seq.training.plots import escape_missing_glyphs, plot_confusion_matrix, render_figure

Draw: TypeAlias = Callable[[Any, Any], None]  # one record on Matplotlib's axes

_GRID = {"symbol": (4, 6), "text": (4, 3)}  # rows and columns
_MAX_ALIGNMENTS, _MAX_CLASSES = 4, 60
_RIGHT, _WRONG = "#1a7f37", "#cf222e"


def plot_examples(report: RecognitionReport, draw: Draw) -> dict[str, np.ndarray]:
    """Images by title: a random sample of the records, the worst mistakes, and alignments."""
    count = math.prod(_GRID[report.mode])
    shuffled = np.random.default_rng(0).permutation(len(report.records)).tolist()
    images = {f"{report.item}s": _plot_grid(report, shuffled[:count], draw)}
    if worst := report.mistakes[:count]:
        images["mistakes"] = _plot_grid(report, worst, draw)
    if report.mode == "text":
        images["alignments"] = _plot_alignments(report, shuffled[:_MAX_ALIGNMENTS], draw)
    return images


def _plot_grid(report: RecognitionReport, rows: Sequence[int], draw: Draw) -> np.ndarray:
    columns = _GRID[report.mode][1]
    height = math.ceil(len(rows) / columns)
    figure = Figure(figsize=(10, 1.8 * height), dpi=100)
    for cell, row in enumerate(rows):
        left, bottom = cell % columns + 0.08, height - cell // columns - 0.96
        box = left / columns, bottom / height, 0.84 / columns, 0.68 / height
        _draw_with_title(figure.add_axes(box), report, row, draw)
    return render_figure(figure)


def _draw_with_title(axes: Any, report: RecognitionReport, row: int, draw: Draw) -> None:
    draw(axes, report.records[row])
    axes.set_axis_off()
    truth, reading = report.truths[row], report.readings[row]
    title = f"truth: {escape_missing_glyphs(truth):.40}\nread: {escape_missing_glyphs(reading):.40}"
    axes.set_title(title, size=9, color=_RIGHT if truth == reading else _WRONG, parse_math=False)


def plot_confusions(report: RecognitionReport) -> np.ndarray:
    totals: Counter[str] = Counter()
    for pair, count in report.pairs.items():
        totals.update(dict.fromkeys(pair, count))
    names = sorted(name for name, _ in totals.most_common(_MAX_CLASSES))
    counts = np.array([[report.pairs[truth, read] for read in names] for truth in names])
    shown = ["(space)" if name == " " else f"{escape_missing_glyphs(name):.24}" for name in names]
    return plot_confusion_matrix(counts, shown, shown)


def _plot_alignments(report: RecognitionReport, rows: Sequence[int], draw: Draw) -> np.ndarray:
    """Beside each record, every character's probability from frame to frame."""
    figure = Figure(figsize=(10, 2 * len(rows)), dpi=100)
    grid = figure.subplots(len(rows), 2, squeeze=False, width_ratios=(2, 3))
    figure.subplots_adjust(0.02, 0.22 / len(rows), 0.98, 1 - 0.22 / len(rows), 0.1, 0.55)
    for (left, right), row in zip(grid, rows, strict=True):
        _draw_with_title(left, report, row, draw)
        probabilities = np.exp(report.outputs[row])
        right.plot(probabilities[:, 0], ":", color="grey")  # the blank
        best = probabilities.argmax(axis=1)
        for column in np.flatnonzero(probabilities[:, 1:].max(axis=0) > 0.1) + 1:
            colour = right.plot(probabilities[:, column])[0].get_color()
            name = escape_missing_glyphs(report.labels[column - 1].replace(" ", "␣"))
            for time in np.flatnonzero((best == column) & (np.diff(best, prepend=0) != 0)):
                right.text(time, 1.03, name, color=colour, ha="center", parse_math=False)
        right.set(ylim=(0, 1.2), yticks=(0, 1))
        right.locator_params("x", integer=True)
    grid[-1, 1].set_xlabel("frame; a line is a character, ␣ the space, dots the blank", labelpad=1)
    return render_figure(figure)
