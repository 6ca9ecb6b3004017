"""Training batches of raw values, with their augmentation."""

from collections.abc import Sequence

import numpy as np

from keras_seq.data.signals import Signals
from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
from keras_seq.tasks.signals.options import Options
from keras_seq.training.batches import Batch, Truncation

_CROP = 0.08  # the most that is cut off each end of a whole sequence
_OFFSET = 0.1  # of each channel, in its standard deviations


class SignalBatches(ShuffledBatches):
    def __init__(
        self,
        parts: list[Signals],
        targets: np.ndarray,
        options: Options,
        gains: Sequence[float] = (),
    ) -> None:
        """`targets` is [rows, outputs], with NaN. With the model's `gains`, it adds offsets."""
        values, each = [x for part in parts for x in part.values], list(targets)
        size, truncation = int(options.batch_size or 0), None
        if options.truncation:
            truncation = Truncation.from_option(options.truncation)
            each = np.split(targets, np.cumsum(list(map(len, values)))[:-1])
            if len(values) < size:  # cut the recordings, so that each row of a batch has a piece
                length = truncation.k1 * (truncation.count(len(targets)) // size + 1)
                values, each = (
                    [x[at : at + length] for x in sequences for at in range(0, len(x), length)]
                    for sequences in (values, each)
                )
        sequences = Sequences(0, [values], each, per_timestep=bool(truncation))
        super().__init__(sequences, size, options.seed, truncation)
        self._offsets = [_OFFSET / gain if gain else 0.0 for gain in gains]

    def batch(self, step: int) -> tuple[Batch, int]:
        batch, advance = super().batch(step)
        # The windows of one sequence get the same offset, since they share a state.
        window = self._epoch_steps[step % self.steps_per_epoch][1]
        values, rng = batch.inputs, np.random.default_rng([self._seed, step - window])
        if batch.mask is not None:
            values[~batch.mask] = np.nan
        if self._offsets:
            values += rng.normal(0, self._offsets, values[:, :1].shape)
        if not self._truncation:
            lengths = len(values[0]) if batch.mask is None else batch.mask.sum(axis=1)
            starts, ends = (_CROP * lengths * rng.random((2, len(values)))).astype(int)
            for row, start, stop in zip(values, starts, lengths - ends, strict=True):
                row[: stop - start], row[stop - start :] = row[start:stop], np.nan
        weights = batch.weights * ~np.isnan(batch.targets[..., 0])
        return Batch(values, np.nan_to_num(batch.targets), weights, batch.fresh), advance
