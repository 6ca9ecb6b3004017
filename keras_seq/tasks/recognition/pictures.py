"""Draws records with their readings, the confusions and CTC's alignments, for TensorBoard."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from matplotlib.figure import Figure

from keras_seq.tasks.recognition.report import Report
from keras_seq.training.pictures import confusion, legible, pixels

Draw: TypeAlias = Callable[[Any, Any], None]  # one record on Matplotlib's axes

_SHOWN = {"symbol": (4, 6), "text": (4, 3)}  # rows and columns
_ALIGNMENTS, _MOST_CLASSES = 4, 60
_RIGHT, _WRONG = "#1a7f37", "#cf222e"


def of(report: Report, draw: Draw) -> dict[str, np.ndarray]:
    most = int(np.prod(_SHOWN[report.mode]))
    some = np.random.default_rng(0).permutation(len(report.records)).tolist()
    found = {f"{report.item}s": _sheet(report, some[:most], draw)}
    if worst := report.worst(most):
        found["mistakes"] = _sheet(report, worst, draw)
    if report.mode == "text":
        found["alignments"] = _alignments(report, some[:_ALIGNMENTS], draw)
    return found


def _sheet(report: Report, rows: Sequence[int], draw: Draw) -> np.ndarray:
    columns = _SHOWN[report.mode][1]
    height = -(-len(rows) // columns)
    figure = Figure(figsize=(10, 1.8 * height), dpi=100)
    for place, row in enumerate(rows):
        left, bottom = place % columns + 0.08, height - place // columns - 0.96
        box = left / columns, bottom / height, 0.84 / columns, 0.68 / height
        _titled(figure.add_axes(box), report, row, draw)
    return pixels(figure)


def _titled(axes: Any, report: Report, row: int, draw: Draw) -> None:
    draw(axes, report.records[row])
    axes.set_axis_off()
    truth, reading = report.truths[row], report.readings[row]
    title = f"truth: {legible(truth):.40}\nread: {legible(reading):.40}"
    axes.set_title(title, size=9, color=_RIGHT if truth == reading else _WRONG, parse_math=False)


def confusions(report: Report) -> np.ndarray:
    totals: Counter[str] = Counter()
    for pair, count in report.pairs.items():
        totals.update(dict.fromkeys(pair, count))
    names = sorted(name for name, _ in totals.most_common(_MOST_CLASSES))
    counts = np.array([[report.pairs[truth, read] for read in names] for truth in names])
    shown = ["(space)" if name == " " else f"{legible(name):.24}" for name in names]
    return confusion(counts, shown, shown)


def _alignments(report: Report, rows: Sequence[int], draw: Draw) -> np.ndarray:
    """Beside each record, every character's probability from frame to frame."""
    figure = Figure(figsize=(10, 2 * len(rows)), dpi=100)
    grid = figure.subplots(len(rows), 2, squeeze=False, width_ratios=(2, 3))
    figure.subplots_adjust(0.02, 0.22 / len(rows), 0.98, 1 - 0.22 / len(rows), 0.1, 0.55)
    for (left, right), row in zip(grid, rows, strict=True):
        _titled(left, report, row, draw)
        chances = np.exp(report.outputs[row])
        right.plot(chances[:, 0], ":", color="grey")  # the blank
        best = chances.argmax(axis=1)
        for column in np.flatnonzero(chances[:, 1:].max(axis=0) > 0.1) + 1:
            colour = right.plot(chances[:, column])[0].get_color()
            name = legible(report.labels[column - 1].replace(" ", "␣"))
            for time in np.flatnonzero((best == column) & (np.diff(best, prepend=0) != 0)):
                right.text(time, 1.03, name, color=colour, ha="center", parse_math=False)
        right.set(ylim=(0, 1.2), yticks=(0, 1))
        right.locator_params("x", integer=True)
    grid[-1, 1].set_xlabel("frame; a line is a character, ␣ the space, dots the blank", labelpad=1)
    return pixels(figure)
