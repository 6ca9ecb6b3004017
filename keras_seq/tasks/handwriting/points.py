"""Inks as the rows of points that the model reads."""

from collections.abc import Iterable, Sequence

import numpy as np

PADDING = -1.0


class Points:
    """All inks in one array of (x, y, pen), each within 1 of the origin.

    They are moved there in float64, so that no coordinate is too large or too fine for float32.
    """

    def __init__(self, inks: Iterable[Sequence[np.ndarray]]) -> None:
        rows = [_rows(strokes) for strokes in inks]
        self.lengths = np.array(list(map(len, rows)), int)
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._rows = np.concatenate([*rows, np.array([[0, 0, PADDING]], np.float32)])

    def __len__(self) -> int:
        return len(self.lengths)

    def padded(self, inks: np.ndarray) -> np.ndarray:
        steps = np.arange(self.lengths[inks].max())
        places = np.where(steps < self.lengths[inks, None], self._starts[inks, None] + steps, -1)
        return self._rows[places]


def _rows(strokes: Sequence[np.ndarray]) -> np.ndarray:
    places = np.concatenate(strokes, dtype=np.float64) / 2  # so that no difference overflows
    places -= places[0]
    rows = np.zeros((len(places), 3), np.float32)
    rows[:, :2] = places / (np.abs(places).max() or 1)
    rows[np.cumsum(list(map(len, strokes))) - 1, 2] = 1
    return rows
