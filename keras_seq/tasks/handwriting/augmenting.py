"""Makes each pass over an ink look like another writer's, on another tablet."""

import numpy as np

# Deviations at a strength of 1. Angles are in radians, factors in logarithms, lengths in units.
SLANT, STRETCH = {"symbol": 0.12, "text": 0.2}, 0.15
ROTATION = {"symbol": 0.06, "text": 0.03}
WAVE, WAVE_NUMBER = {"symbol": 0.08, "text": 0.15}, {"symbol": 1.2, "text": 0.5}
JITTER = 0.015
SIZE, SHIFT = {"symbol": 0.05, "text": 0.1}, {"symbol": 0.05, "text": 0.15}
REVERSED, REORDERED = 0.03, 0.15  # chances for a symbol's stroke, and for a whole symbol
GAP, GAP_FRAMES = 0.04, 3  # the chance that a gap begins at a text's frame, and its length


def distorted(
    points: np.ndarray, mode: str, strength: float, random: np.random.Generator
) -> np.ndarray:
    """[rows, points, 3] in the inks' own units: slanted, stretched, rotated, waved and jittered."""
    rows = len(points)

    def normal(deviation: float, *shape: int) -> np.ndarray:
        return strength * deviation * random.standard_normal((rows, *shape), np.float32)

    if mode == "symbol":
        points = _rewritten(points, strength, random)
    x, y = points[..., 0], points[..., 1]
    x = (x + normal(SLANT[mode], 1) * y) * np.exp(normal(STRETCH, 1))
    angle = normal(ROTATION[mode], 1)
    places = np.stack(
        [x * np.cos(angle) - y * np.sin(angle), x * np.sin(angle) + y * np.cos(angle)], -1
    )
    numbers = WAVE_NUMBER[mode] * random.standard_normal((rows, 2, 3), np.float32)
    phases = 2 * np.pi * random.random((rows, 1, 3), np.float32)
    places += np.sin(places @ numbers + phases) @ normal(WAVE[mode], 3, 2)
    places += normal(JITTER, points.shape[1], 2) * random.random((rows, 1, 1), np.float32) ** 2
    return np.concatenate([places, points[..., 2:]], axis=-1)


def errors(rows: int, mode: str, strength: float, random: np.random.Generator) -> np.ndarray:
    """Those of `model.Disturbed`. Normalising would undo them if they were put into the points."""
    drawn = strength * random.standard_normal((rows, 3)) * [SIZE[mode], SHIFT[mode], SHIFT[mode]]
    drawn[:, 0] = np.exp(drawn[:, 0])
    return drawn.astype(np.float32)


def gaps(
    rows: int, frames: int, mode: str, strength: float, random: np.random.Generator
) -> np.ndarray:
    """The frames to hide. The network learns to fill them from context, as for a slurred letter."""
    if mode == "symbol":
        return np.zeros((rows, frames), bool)
    begins = random.random((rows, frames + GAP_FRAMES - 1)) < strength * GAP
    return np.any([begins[:, x : x + frames] for x in range(GAP_FRAMES)], axis=0)


def _rewritten(points: np.ndarray, strength: float, random: np.random.Generator) -> np.ndarray:
    """Now and then, the same picture with its strokes in another order or direction."""
    rows, length, _ = points.shape
    ends, padding = points[..., 2] > 0, points[..., 2] < 0
    stroke: np.ndarray = np.cumsum(ends, axis=1) - ends
    keys, turns = np.take_along_axis(random.random((2, rows, stroke.max() + 1)), stroke[None], 2)
    rank = np.where(random.random((rows, 1)) < strength * REORDERED, keys, stroke)
    within = np.where(turns < strength * REVERSED, -1, 1) * np.arange(length)
    order = np.lexsort([within, rank, padding])
    stroke = np.take_along_axis(stroke, order, 1)
    pen = np.where(padding, points[..., 2], np.diff(stroke, append=-1) != 0)
    return np.dstack([np.take_along_axis(points[..., :2], order[..., None], 1), pen])
