"""What the network learns from: each step's features, and the ridge window's errors from there."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from keras_seq._types import Tensor
from keras_seq.tasks.forecast import front
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.ridge_window import CALM
from keras_seq.tasks.forecast.series import Series, deviation, following
from keras_seq.tasks.forecast.stream import Stream, left_padded
from keras_seq.training.batches import Batch
from keras_seq.training.memory import check_room

_SHORT_SHARE = 0.1  # of the steps are repeated as the start of a series
_MOST_DIRECTION = 1000.0  # within float16


class Span(NamedTuple):
    start: int
    scored: int  # the steps before this one only warm the state up
    stop: int


class Targets(NamedTuple):
    """Each [rows, time, group, ...], in a unit that follows the local scale."""

    errors: Tensor  # [..., block], NaN where nothing is scored
    directions: Tensor  # [..., directions, block]
    units: Tensor  # [..., 1], that unit over the series' deviation


class Steps:
    """All rows of the network, end to end. The last step is padding."""

    def __init__(self, stream: Stream, series: Sequence[Series], pace: float) -> None:
        """`pace` is the size of the ridge window's errors, which the network's outputs count in."""
        self._stream, self._pace, design = stream, pace, stream.design
        total = 1 + design.rows * sum(one.parts["val"].stop for one in series)
        step_bytes = 4 * design.width + design.group * design.block * (4 + 2 * design.directions)
        check_room(total * step_bytes, "Lower horizon, or set strategy to recursive.")
        self.features = np.zeros((total, design.width), np.float32)
        self.targets = Targets(
            np.zeros((total, design.group, design.block), np.float32),
            np.zeros((total, design.group, design.directions, design.block), np.float16),
            np.zeros((total, design.group, 1), np.float32),
        )
        self.spans: dict[str, list[Span]] = {"train": [], "val": []}
        self._used = 0
        for some, at_once in stream.groups([one.parts["val"].stop for one in series]):
            self._add([series[index] for index in some], at_once)

    def batch(self, spans: np.ndarray, length: int, fresh: bool = True) -> Batch:
        """`spans` are [rows, 3]."""
        places = spans[:, :1] + np.arange(length)
        places[places >= spans[:, 2:]] = -1
        targets = Targets(*(table[places] for table in self.targets))
        targets.errors[places < spans[:, 1:2]] = np.nan
        weights = np.isfinite(targets.errors).any(axis=(2, 3)).astype(np.float32)
        return Batch(self.features[places], targets, weights, np.full(len(spans), fresh))

    def _reserved(self, series: list[Series]) -> np.ndarray:
        """Where each of their rows starts and ends, [2, rows, 1]."""
        bounds = []
        for one in series:
            for _ in range(self._stream.design.rows):
                start, split = self._used, self._used + one.parts["train"].stop - 1
                self._used += one.parts["val"].stop
                self.spans["train"].append(Span(start, start, split))
                self.spans["val"].append(Span(start, split, self._used - 1))
                bounds.append((start, self._used))
        return np.transpose(bounds)[..., None]

    def _add(self, series: list[Series], at_once: int) -> None:
        stream, design = self._stream, self._stream.design
        readings = left_padded([one.values[: one.parts["val"].stop] for one in series])
        values, length = readings[..., design.targets], readings.shape[1]
        splits = [length - one.parts["val"].stop + one.parts["train"].stop for one in series]
        trained = [one[:split].T for one, split in zip(values, splits, strict=True)]
        deviations = np.array([list(map(deviation, one)) for one in trained])[..., None, None]
        starts, ends = self._reserved(series)
        state = stream.start(len(series))
        for start in range(0, length, at_once):
            described, state = stream.describe(readings[:, start : start + at_once], state)
            now = front.Described(*(x.numpy() for x in described))
            times = np.arange(start, min(start + at_once, length))
            truth = [_truth(*x, times, design.block) for x in zip(values, splits, strict=True)]
            units = np.sqrt(now.scale[..., None] ** 2 + CALM * deviations**2)
            units[(now.seen[..., None] <= design.washout) | (deviations == 0)] = np.nan
            directions = np.nan_to_num(now.directions / units[..., None])
            targets = Targets(
                (truth - now.window[..., : design.block]) / units / self._pace,
                np.clip(directions, -_MOST_DIRECTION, _MOST_DIRECTION),
                np.nan_to_num(units / deviations),
            )
            places = ends + times - length
            kept = places >= starts
            self.features[places[kept]] = now.features[kept]
            for table, part in zip(self.targets, targets, strict=True):
                by_row = part.reshape(-1, design.group, *part.shape[2:]).swapaxes(1, 2)
                table[places[kept]] = by_row[kept]


def _truth(values: np.ndarray, split: int, origins: np.ndarray, block: int) -> np.ndarray:
    """[targets, origins, block]. From an origin in the training steps, nothing after them."""
    training = origins < split - 1
    parts = (values[:split], origins[training]), (values, origins[~training])
    return np.concatenate([following(*part, block) for part in parts]).swapaxes(0, 1)


def with_short_copies(series: Sequence[Series], design: Design, seed: int) -> list[Series]:
    """The series, and stretches of their training steps, so that short histories are learned."""
    random, size, copies = np.random.default_rng(seed), design.reach + design.block, []
    parts = {"train": range(size), "val": range(size, size)}
    for one in series:
        if (room := len(one.parts["train"]) - size) > 0:
            starts = random.integers(room, size=round(_SHORT_SHARE * room / size))
            copies += [replace(one, values=one.values[x : x + size], parts=parts) for x in starts]
    return [*series, *copies]
