"""Training and validation batches of `irregular`, from pieces of its series."""

from collections.abc import Iterator

import numpy as np

from keras_seq.tasks.irregular.graphs import Graphs
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.training.batches import Batch
from keras_seq.training.grouping import Shuffled

_THINNED = 0.25  # of the pieces lose a stretch of rows, which teaches longer gaps than the data has
_MOST_VALIDATION_PIECES = 4096


class Pieces:
    """Each series once an epoch. A long one is that many pieces, each from anywhere in it."""

    fixed_length = overlapping = False

    def __init__(
        self, train: Observations, graphs: Graphs, most: int, size: int, seed: int
    ) -> None:
        self._train, self._graphs, self._most, self._seed = train, graphs, most, seed
        self._owners = np.repeat(np.arange(len(train.ids)), -(-train.lengths // most))
        self._order = Shuffled(np.minimum(train.lengths, most)[self._owners], size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        random = np.random.default_rng([self._seed, step, 1])
        pieces = [self._drawn(series, random) for series in self._owners[self._order.rows(step)]]
        return _batch(self._train, self._graphs, pieces, self._train.bounds[:1]), 0

    def _drawn(self, series: int, random: np.random.Generator) -> np.ndarray:
        start, stop = self._train.bounds[series : series + 2]
        if stop - start > self._most:  # overhanging, or the ends would seldom be drawn
            drawn = random.integers(start - self._most // 2, stop - self._most // 2)
            start = np.clip(drawn, start, stop - self._most)
        rows = np.arange(start, min(stop, start + self._most))
        if len(rows) > 2 and random.random() < _THINNED:
            first, last = np.sort(random.integers(1, len(rows), 2))
            return np.delete(rows, slice(first, last))
        return rows


def validation_batches(part: Observations, graphs: Graphs, most: int, size: int) -> Iterator[Batch]:
    """The scored rows in pieces of up to `most`, each after as many rows of history."""
    firsts = part.bounds[1:] - np.bincount(part.series, part.scored).astype(int)
    spans = [
        (max(begin, start - most), start, min(start + most, end))
        for begin, first, end in zip(part.bounds, firsts, part.bounds[1:], strict=False)
        for start in range(first, end, most)
    ]
    spans = spans[:: -(-len(spans) // _MOST_VALIDATION_PIECES)]
    spans.sort(key=lambda span: span[2] - span[0])
    spans += [(0, 0, 0)] * (-len(spans) % size)
    for begins, starts, stops in np.reshape(spans, (-1, size, 3)).transpose(0, 2, 1):
        yield _batch(part, graphs, list(map(np.arange, begins, stops)), starts)


def _batch(
    part: Observations, graphs: Graphs, pieces: list[np.ndarray], first: np.ndarray
) -> Batch:
    """Each piece is scored from its row `first` on. A row weighs as many values as it has."""
    rows, raw = part.padded(pieces)
    inputs = graphs.rows(*raw).numpy()
    targets = inputs[..., 1 : 1 + len(part.schema.targets)]
    weights = (~np.isnan(targets)).sum(axis=-1) * (rows >= first[:, None])
    return Batch(inputs, targets, weights.astype("float32"), np.ones(len(rows), bool))
