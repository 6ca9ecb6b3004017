"""Training and validation batches of `irregular`, from segments of its series."""

from collections.abc import Iterator

import numpy as np

from keras_seq.tasks.irregular.graphs import Graphs
from keras_seq.tasks.irregular.observations import Observations
from keras_seq.training.batches import Batch
from keras_seq.training.bucketing import BucketSampler

# This share of the segments lose a run of rows, which teaches longer gaps than the data has.
_GAP_AUGMENTATION_RATE = 0.25
_MAX_VALIDATION_SEGMENTS = 4096


class RandomSegments:
    """An epoch has each short series once, and as many random segments of a long one as fill it."""

    fixed_length = overlapping = False

    def __init__(
        self, train: Observations, graphs: Graphs, max_length: int, batch_size: int, seed: int
    ) -> None:
        self._train, self._graphs, self._max_length, self._seed = train, graphs, max_length, seed
        self._series = np.repeat(np.arange(len(train.ids)), -(-train.lengths // max_length))
        lengths = np.minimum(train.lengths, max_length)[self._series]
        self._order = BucketSampler(lengths, batch_size, seed)
        self.steps_per_epoch = self._order.steps_per_epoch

    def batch(self, step: int) -> tuple[Batch, int]:
        random = np.random.default_rng([self._seed, step, 1])
        segments = [self._draw(series, random) for series in self._series[self._order.rows(step)]]
        return _make_batch(self._train, self._graphs, segments, np.zeros(1, int)), 0

    def _draw(self, series: int, random: np.random.Generator) -> np.ndarray:
        (start, stop), length = self._train.bounds[series : series + 2], self._max_length
        if stop - start > length:
            # Drawn past both ends and then clipped, or the rows there would seldom be seen.
            drawn = random.integers(start - length // 2, stop - length // 2)
            start = np.clip(drawn, start, stop - length)
        rows = np.arange(start, min(stop, start + length))
        if len(rows) > 2 and random.random() < _GAP_AUGMENTATION_RATE:
            first, last = np.sort(random.integers(1, len(rows), 2))
            return np.delete(rows, slice(first, last))
        return rows


def make_validation_batches(
    part: Observations, graphs: Graphs, max_length: int, batch_size: int
) -> Iterator[Batch]:
    """The scored rows in segments of up to `max_length`, each after as many rows of history."""
    firsts_scored = part.bounds[1:] - np.bincount(part.series, part.scored).astype(int)
    spans = [
        (max(begin, start - max_length), start, min(start + max_length, end))
        for begin, first, end in zip(part.bounds, firsts_scored, part.bounds[1:], strict=False)
        for start in range(first, end, max_length)
    ]
    spans = spans[:: -(-len(spans) // _MAX_VALIDATION_SEGMENTS)]
    spans.sort(key=lambda span: span[2] - span[0])
    spans += [(0, 0, 0)] * (-len(spans) % batch_size)
    for begins, starts, stops in np.reshape(spans, (-1, batch_size, 3)).transpose(0, 2, 1):
        yield _make_batch(part, graphs, list(map(np.arange, begins, stops)), starts)


def _make_batch(
    part: Observations, graphs: Graphs, segments: list[np.ndarray], first_scored: np.ndarray
) -> Batch:
    """A row's weight is its number of targets, or 0 before its segment's row `first_scored`."""
    rows, raw = part.pad(segments)
    inputs = graphs.encode(*raw).numpy()
    targets = inputs[..., 1 : 1 + len(part.schema.targets)]
    weights = (~np.isnan(targets)).sum(axis=-1) * (rows >= first_scored[:, None])
    return Batch(inputs, targets, weights.astype("float32"), np.ones(len(rows), bool))
