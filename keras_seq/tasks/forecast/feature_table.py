"""What the network learns from: the features at each row, and the ridge window's errors there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_seq._types import Tensor
from keras_seq.tasks.forecast.graphs import Graphs, pad_left, pad_right
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.preprocessing import Preprocessed
from keras_seq.tasks.forecast.ridge_window import MIN_VARIANCE
from keras_seq.tasks.forecast.series import NaiveForecaster, Series, compute_std, gather_future
from keras_seq.training.batches import Batch
from keras_seq.training.memory import check_memory_available

_SHORT_HISTORY_SHARE = 0.1  # of the training rows
_MAX_DIRECTION = 1000.0  # within float16


class Span(NamedTuple):
    start: int
    scored: int  # the rows before this one only warm the state up
    stop: int


class Targets(NamedTuple):
    """Each is [sequences, time, targets_per_sequence, ...], divided by the scale of the loss."""

    errors: Tensor  # [..., output_length], the ridge window's, and NaN where nothing is scored
    directions: Tensor  # [..., num_directions, output_length]
    scales: Tensor  # [..., 1], the factor on an error in validation
    sizes: Tensor  # [..., output_length], how large an error is expected to be, before the spread
    indices: Tensor  # [..., 1], which target it is
    to_mase: Tensor  # [..., 1], a further factor that gives MASE's unit, or NaN
    future: Tensor  # [sequences, time, lookahead, future_width]


class FeatureTable:
    """All the network's sequences end to end, without their test rows. The last row is padding."""

    def __init__(
        self, graphs: Graphs, series: Sequence[Series], errors: np.ndarray, by_mase: bool
    ) -> None:
        """`errors` is the ridge window's training RMSE, [targets, horizon]."""
        self._graphs, self._by_mase, design = graphs, by_mase, graphs.design
        errors = errors[:, : design.output_length]
        # The errors are divided by this too, so that the network's outputs are near 1.
        self.error_scales = np.sqrt(np.mean(errors**2, axis=1))
        self._growth = (errors / errors[:, :1]).astype(np.float32)
        directions = design.num_directions + bool(design.lookahead)
        lengths = [one.parts["val"].stop for one in series]
        rows = 1 + design.sequences_per_series * sum(lengths)
        targets, outputs = design.targets_per_sequence, design.output_length
        row_bytes = 4 * design.width + targets * outputs * (4 + 2 * directions)
        check_memory_available(rows * row_bytes, "Lower horizon, or set strategy to recursive.")
        self.features = np.zeros((rows, design.width), np.float32)
        self.targets = Targets(
            np.zeros((rows, targets, outputs), np.float32),
            np.zeros((rows, targets, directions, outputs), np.float16),
            np.zeros((rows, targets, 1), np.float32),
            np.zeros((rows, targets, 1), np.float32),
            np.zeros((rows, targets, 1), np.int32),
            np.zeros((rows, targets, 1), np.float32),
            np.zeros((rows, design.future_width), np.float32),
        )
        self.spans: dict[str, list[Span]] = {"train": [], "val": []}
        self._used = 0
        for group, chunk_length in graphs.group_series(lengths):
            self._add([series[index] for index in group], chunk_length)

    def gather(self, spans: np.ndarray, length: int, fresh: bool = True) -> Batch:
        """`spans` are [batch, 3], with the fields of `Span`."""
        rows = spans[:, :1] + np.arange(length)
        rows[rows >= spans[:, 2:]] = -1
        targets = Targets(*(table[rows] for table in self.targets))
        ahead = rows[..., None] + 1 + np.arange(self._graphs.design.lookahead)
        targets = targets._replace(
            sizes=targets.sizes * self._growth[targets.indices[..., 0]],
            future=self.targets.future[np.minimum(ahead, len(self.features) - 1)],
        )
        targets.errors[rows < spans[:, 1:2]] = np.nan
        weights = np.isfinite(targets.errors).any(axis=(2, 3)).astype(np.float32)
        return Batch(self.features[rows], targets, weights, np.full(len(spans), fresh))

    def _reserve(self, series: list[Series]) -> np.ndarray:
        """Where each of their sequences starts and ends in the table, [2, sequences, 1]."""
        bounds = []
        for one in series:
            for _ in range(self._graphs.design.sequences_per_series):
                start, split = self._used, self._used + one.parts["train"].stop - 1
                self._used += one.parts["val"].stop
                self.spans["train"].append(Span(start, start, split))
                self.spans["val"].append(Span(start, split, self._used - 1))
                bounds.append((start, self._used))
        return np.transpose(bounds)[..., None]

    def _add(self, series: list[Series], chunk_length: int) -> None:
        graphs, design = self._graphs, self._graphs.design
        readings = pad_left([one.values[: one.parts["val"].stop] for one in series])
        length = readings.shape[1]
        splits = [length - one.parts["val"].stop + one.parts["train"].stop for one in series]
        by_series = list(zip(readings[..., design.target_indices], splits, strict=True))
        naive = ((NaiveForecaster(x, design.season), split) for x, split in by_series)
        units = mase_units = np.array([x.compute_mase_scale(split) for x, split in naive])
        if not self._by_mase:
            units = np.array([list(map(compute_std, x[:split].T)) for x, split in by_series])
        to_mase = (units / np.where(mase_units > 0, mase_units, np.nan))[..., None, None]
        readings = pad_right(readings, design.lookahead)
        starts, ends = self._reserve(series)
        state = graphs.initial_state(len(series))
        for start in range(0, length, chunk_length):
            tensors, state = graphs.preprocess(
                readings[:, start : start + chunk_length + design.lookahead], state
            )
            chunk = Preprocessed(*(x.numpy() for x in tensors))
            times = np.arange(start, min(start + chunk_length, length))
            truth = np.array([_gather_truth(*x, times, design.output_length) for x in by_series])
            targets = self._make_targets(chunk, truth, units[..., None, None])
            targets.append(np.broadcast_to(to_mase, targets[-1].shape))
            rows = ends + times - length
            kept = rows >= starts  # the others are padding
            self.features[rows[kept]] = chunk.features[kept]
            self.targets.future[rows[kept]] = chunk.future[:, : len(times)][kept]
            for table, values in zip(self.targets, targets, strict=False):
                by_sequence = values.reshape(-1, design.targets_per_sequence, *values.shape[2:])
                table[rows[kept]] = by_sequence.swapaxes(1, 2)[kept]

    def _make_targets(
        self, chunk: Preprocessed, truth: np.ndarray, units: np.ndarray
    ) -> list[np.ndarray]:
        """The first five fields of `Targets`. Each is [series, targets, time, ...] as yet."""
        design, error_scales = self._graphs.design, self.error_scales[:, None, None]
        scales = np.sqrt(chunk.scale[..., None] ** 2 + MIN_VARIANCE * units**2)
        scales = units + 0 * scales if self._by_mase else scales
        scales[(chunk.seen[..., None] <= design.washout) | (units == 0)] = np.nan
        directions = np.nan_to_num(chunk.directions / scales[..., None])
        return [
            (truth - chunk.ridge[..., : design.output_length]) / scales / error_scales,
            np.clip(directions, -_MAX_DIRECTION, _MAX_DIRECTION),
            np.nan_to_num(scales / units),
            np.nan_to_num(chunk.volatility[..., None] / scales / error_scales),
            np.broadcast_to(np.arange(len(error_scales))[:, None, None], scales.shape),
        ]


def _gather_truth(values: np.ndarray, split: int, origins: np.ndarray, horizon: int) -> np.ndarray:
    """[targets, origins, horizon]. A training origin gets NaN in place of validation values."""
    is_training = origins < split - 1
    training = gather_future(values[:split], origins[is_training], horizon)
    validation = gather_future(values, origins[~is_training], horizon)
    return np.concatenate([training, validation]).swapaxes(0, 1)


def add_short_histories(series: Sequence[Series], design: Design, seed: int) -> list[Series]:
    """Add segments of the training rows as series of their own, which teach short histories."""
    random, length = np.random.default_rng(seed), design.history_length + design.output_length
    parts, segments = {"train": range(length), "val": range(length, length)}, []
    for one in series:
        if (room := len(one.parts["train"]) - length) > 0:
            for start in random.integers(room, size=round(_SHORT_HISTORY_SHARE * room / length)):
                values = one.values[start : start + length]
                segments.append(replace(one, values=values, parts=parts))
    return [*series, *segments]
