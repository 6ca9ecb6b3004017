"""Training batches of raw values."""

import numpy as np

from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
from keras_seq.tasks.signals.options import Options
from keras_seq.training.batches import Batch, Truncation

_CROP = 0.08  # the most that is cut off each end of a whole sequence


class SignalBatches(ShuffledBatches):
    def __init__(self, values: list[np.ndarray], targets: np.ndarray, options: Options) -> None:
        """`targets` [rows, outputs] has NaN in a row without one."""
        size, truncation = int(options.batch_size or 0), None
        each = list(targets)
        if options.truncation:
            truncation = Truncation.from_option(options.truncation)
            each = np.split(targets, np.cumsum(list(map(len, values)))[:-1])
            if len(values) < size:  # cut the recordings, so that each row of a batch has a piece
                length = truncation.k1 * max(1, truncation.count(len(targets)) // size + 1)
                values, each = (
                    [x[at : at + length] for x in sequences for at in range(0, len(x), length)]
                    for sequences in (values, each)
                )
        sequences = Sequences(0, [values], each, bool(truncation))
        super().__init__(sequences, size, options.seed, truncation)
        self.fixed_length = False

    def batch(self, step: int) -> tuple[Batch, int]:
        batch, advance = super().batch(step)
        values = batch.inputs
        if batch.mask is not None:
            values[~batch.mask] = np.nan
        if not self._truncation:
            rng = np.random.default_rng([self._seed, step])
            lengths = len(values[0]) if batch.mask is None else batch.mask.sum(axis=1)
            starts, ends = (_CROP * lengths * rng.random((2, len(values)))).astype(int)
            for row, start, stop in zip(values, starts, lengths - ends, strict=True):
                row[: stop - start], row[stop - start :] = row[start:stop], np.nan
        weights = batch.weights * ~np.isnan(batch.targets[..., 0])
        return Batch(values, np.nan_to_num(batch.targets), weights, batch.fresh), advance
