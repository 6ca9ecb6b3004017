"""Makes inks that belong to no class, from which a model of symbols learns to reject others.

Some look like a real symbol by chance. That does little harm, since real ones are far more common.
"""

from collections.abc import Callable

import numpy as np
import scipy.ndimage

Strokes = list[np.ndarray]
Random = np.random.Generator
Source = Callable[[], Strokes]  # gives a random training ink

_POINTS = 60  # of a winding stroke
_STRAIGHT = 0.75  # the distance between a line's ends, over its length


def draw_junk(real: Source, random: Random) -> Strokes:
    kinds = *[_scribble, _combine] * 3, _wind, _lines, _turn
    while True:
        strokes = (kind := kinds[random.integers(len(kinds))])(real, random)
        # There are few ways to draw a plain line, so random ones would outnumber a real 1 or dash.
        if kind is _turn or not _is_line(strokes):
            return strokes


def _is_line(strokes: Strokes) -> bool:
    moves = np.diff(np.concatenate(strokes), axis=0)
    return bool(np.hypot(*moves.sum(axis=0)) > _STRAIGHT * np.hypot(*moves.T).sum())


def _scribble(real: Source, random: Random) -> Strokes:
    count = random.choice([1, 1, 1, 1, 2, 2, 3, 4, 8])
    return _arrange([[_draw_stroke(random)] for _ in range(count)], random)


def _draw_stroke(random: Random) -> np.ndarray:
    """Through random points that drift one way, with sharp or round corners."""
    count = random.choice([2, 2, 3, 3, 4, 5, 6, 8, 10, 14])
    points = random.standard_normal((count, 2)) * np.exp(random.normal(0, 0.3, 2))
    points += np.linspace(0, 1, count)[:, None] * random.normal(0, 0.4 * count, 2)
    return scipy.ndimage.gaussian_filter1d(points.repeat(6, axis=0), random.uniform(0.1, 4), axis=0)


def _wind(real: Source, random: Random) -> Strokes:
    """One stroke whose curvature changes at random."""
    knots = random.normal(random.normal(0, 0.2), random.uniform(0, 0.4), random.integers(2, 9))
    turns = np.interp(np.linspace(0, len(knots) - 1, _POINTS), np.arange(len(knots)), knots)
    headings = random.uniform(0, 2 * np.pi) + np.cumsum(turns)
    speeds = np.exp(np.linspace(0, random.normal(), _POINTS))
    moves = speeds[:, None] * np.stack([np.cos(headings), np.sin(headings)], axis=1)
    return [np.cumsum(moves + random.normal(0, 0.15, 2), axis=0)]


def _lines(real: Source, random: Random) -> Strokes:
    """Straight strokes, mostly level or upright, as people draw them."""
    angles = random.choice([0, 0, 1, 2, 2, 3], random.integers(2, 5)) * np.pi / 4
    lines = [np.outer([-1, 1], [np.cos(x), np.sin(x)]) for x in angles]
    return [x * random.uniform(0.5, 1) + random.normal(0, 0.4, 2) for x in lines]


def _turn(real: Source, random: Random) -> Strokes:
    """A real ink, rotated or mirrored."""
    angle = random.uniform(0.3, 1.7) * np.pi
    matrix = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    if random.random() < 0.5:
        matrix = np.diag(random.permutation([1, -1]))
    return [x @ matrix for x in real()]


def _cut(real: Source, random: Random) -> Strokes:
    """A piece of a real stroke. Alone it is too often a symbol, as a 1 is a piece of a 4."""
    stroke = max(real(), key=len)
    length = int(len(stroke) * random.uniform(0.3, 0.6)) + 1
    start = random.integers(len(stroke) - length + 1)
    return [stroke[start : start + length]]


def _combine(real: Source, random: Random) -> Strokes:
    """Two inks, which may be joined into one stroke."""
    kinds: list[Callable[..., Strokes]] = [_scribble, _turn, _cut, lambda *_: real()]
    parts = [kinds[x](real, random) for x in random.integers(len(kinds), size=2)]
    strokes = _arrange(parts, random)
    return [np.concatenate(strokes)] if random.random() < 0.5 else strokes


def _arrange(parts: list[Strokes], random: Random) -> Strokes:
    """At similar sizes, on top of each other or close together."""
    strokes = []
    for part in parts:
        points = np.concatenate(part)
        scale = np.exp(random.normal(0, 0.25)) / (np.ptp(points, axis=0).max() or 1)
        shift = random.normal(0, [0.4, 0.25]) - scale * points.mean(axis=0)
        strokes += [scale * x + shift for x in part]
    return strokes
