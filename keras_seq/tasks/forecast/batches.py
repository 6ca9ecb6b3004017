"""What the network learns from: each step's features, and the ridge window's errors from there."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq.tasks.forecast import front
from keras_seq.tasks.forecast.model import Design
from keras_seq.tasks.forecast.ridge_window import CALM
from keras_seq.tasks.forecast.series import Series, deviation, following
from keras_seq.tasks.forecast.stream import Stream, left_padded
from keras_seq.training.batches import Batch, Truncation
from keras_seq.training.memory import check_room

_MOST_WINDOWS = 4  # that a row of the batch goes on for, with its state carried
_SHORT_SHARE = 0.1  # of the steps are repeated as the start of a series
_PIECE = 512
_MOST_TARGET = 30.0


class Span(NamedTuple):
    start: int
    scored: int  # the steps before this one only warm the state up
    stop: int


class Steps:
    """All rows of the network, end to end. The last step is padding."""

    def __init__(self, stream: Stream, series: Sequence[Series], pace: float) -> None:
        """`pace` is the size of the ridge window's errors, which the network's outputs count in."""
        design = self._design = stream.design
        rows = len(design.targets) // design.group
        total = 1 + rows * sum(one.parts["val"].stop for one in series)
        width = design.group * design.block
        remedy = "Lower horizon, name fewer targets, or set strategy to recursive."
        check_room(4 * total * (design.width + width), remedy)
        self.features = np.zeros((total, design.width), np.float32)
        self.errors = np.full((total, design.group, design.block), np.nan, np.float32)
        self.gains = np.zeros((total, design.group, 1), np.float32)  # an output's effect on those
        self.spans: dict[str, list[Span]] = {"train": [], "val": []}
        self._pace, offset = pace, 0
        for some, steps in stream.groups([one.parts["val"].stop for one in series]):
            offset = self._add(stream, [series[index] for index in some], steps, offset)

    def _add(self, stream: Stream, series: list[Series], at_once: int, offset: int) -> int:
        design = self._design
        rows = len(design.targets) // design.group
        readings = left_padded([one.values[: one.parts["val"].stop] for one in series])
        values, length = readings[..., design.targets], readings.shape[1]
        stops = np.array([one.parts["val"].stop for one in series])
        held = np.array([len(one.parts["val"]) for one in series])
        units = np.array(
            [[deviation(x) for x in y[: length - z].T] for y, z in zip(values, held, strict=True)]
        )
        ends = offset + np.repeat(stops, rows).cumsum()
        state = stream.start(len(series))
        for start in range(0, length, at_once):
            now, state = stream.describe(readings[:, start : start + at_once], state)
            times = np.arange(start, min(start + at_once, length))
            truth = np.stack([following(one, times, design.block) for one in values]).swapaxes(1, 2)
            # An origin in the training steps must not learn from those after them.
            split = (length - held)[:, None, None, None]
            ahead = times[:, None] + np.arange(1, design.block + 1)
            truth[np.broadcast_to((times[:, None] < split - 1) & (ahead >= split), truth.shape)] = (
                np.nan
            )
            scale = now.scale.numpy()[..., None]
            unit = np.sqrt(scale**2 + CALM * units[..., None, None] ** 2)
            unit = np.where(
                (now.seen.numpy()[..., None] > design.washout) & (unit > 0), unit, np.nan
            )
            errors = (truth - now.window.numpy()[..., : design.block]) / unit / self._pace
            places = ends[:, None] + times - length
            kept = places >= (ends - np.repeat(stops, rows))[:, None]
            self.features[places[kept]] = now.features.numpy()[kept]
            for table, part in ((self.errors, errors), (self.gains, np.nan_to_num(scale / unit))):
                grouped = front.to_rows(design, tf.constant(part)).numpy()[kept]
                table[places[kept]] = grouped.reshape(len(grouped), *table.shape[1:])
        for end, stop, size in zip(
            ends, np.repeat(stops, rows), np.repeat(held, rows), strict=True
        ):
            self.spans["train"].append(Span(end - stop, end - stop, end - size - 1))
            self.spans["val"].append(Span(end - stop, end - size - 1, end - 1))
        return int(ends[-1])

    def batch(self, spans: np.ndarray, length: int, fresh: bool = True) -> Batch:
        """`spans` are [rows, 3]. The targets are the errors, or zero, and their gains, or zero."""
        places = spans[:, :1] + np.arange(length)
        places[places >= spans[:, 2:]] = -1
        errors = self.errors[places]
        known = np.isfinite(errors) & (places >= spans[:, 1:2])[..., None, None]
        errors, gains = (
            np.where(known, x, 0).reshape(*places.shape, -1) for x in (errors, self.gains[places])
        )
        weights = known.any(axis=(2, 3)).astype(np.float32)
        return Batch(self.features[places], (errors, gains), weights, np.full(len(spans), fresh))


def with_short_copies(series: Sequence[Series], design: Design, seed: int) -> list[Series]:
    """The series, and stretches of their training steps, so that short histories are learned."""
    random, size, copies = np.random.default_rng(seed), design.reach + design.block, []
    for one in series:
        room = len(one.parts["train"]) - size
        for start in (
            random.integers(room, size=round(_SHORT_SHARE * room / size)) if room > 0 else ()
        ):
            parts = {"train": range(size), "val": range(size, size)}
            copies.append(replace(one, values=one.values[start : start + size], parts=parts))
    return [*series, *copies]


class Stretches:
    """Random stretches for gradient descent, each read in a few windows with the state carried."""

    fixed_length = True

    def __init__(self, steps: Steps, rows: int, truncation: Truncation, seed: int) -> None:
        self._steps, self._rows, self._truncation, self._seed = steps, rows, truncation, seed
        self._spans = np.array(steps.spans["train"])
        self._lengths = np.maximum(self._spans[:, 2] - self._spans[:, 0], 0)
        usual = np.average(self._lengths, weights=self._lengths)
        self._windows = max(_MOST_WINDOWS, truncation.count(2 * truncation.k2))
        self._windows = int(np.clip(usual // truncation.k1, 1, self._windows))
        self.overlapping = truncation.k2 > truncation.k1
        self.steps_per_epoch = -(-int(self._lengths.sum()) // (rows * truncation.k1))
        self.fixed_length = not self.overlapping
        self._drawn = lru_cache(1)(self._draw)

    def batch(self, step: int) -> tuple[Batch, int]:
        starts, stops = self._drawn(step // self._windows)
        window = self._truncation.window(index := step % self._windows)
        spans = np.stack([starts + window.start, starts + window.scored, stops], axis=1)
        return self._steps.batch(spans, window.stop - window.start, not index), window.advance

    def _draw(self, turn: int) -> tuple[np.ndarray, np.ndarray]:
        random, size = (
            np.random.default_rng([self._seed, turn]),
            self._windows * self._truncation.k1,
        )
        chosen = random.choice(len(self._spans), self._rows, p=self._lengths / self._lengths.sum())
        # Around a random step, so that those at either end get their share.
        starts = random.integers(self._lengths[chosen]) - random.integers(size, size=self._rows)
        starts = np.clip(starts, 0, np.maximum(self._lengths[chosen] - size, 0))
        return self._spans[chosen, 0] + starts, self._spans[chosen, 2]


class Pieces:
    """Every step of a part once, or of an even sample of it, each piece after a warm-up."""

    fixed_length, overlapping = True, False

    def __init__(
        self, steps: Steps, part: str, rows: int, warm_up: int, most: float = np.inf
    ) -> None:
        pieces = np.array(
            [
                (max(span.start, scored - warm_up), scored, min(scored + _PIECE, span.stop))
                for span in steps.spans[part]
                for scored in range(span.scored, span.stop, _PIECE)
            ]
        )
        self._steps, self._length = steps, int(np.ptp(pieces, axis=1).max())
        self._pieces = pieces[:: 1 + int(len(pieces) * self._length // most)]
        self._rows = rows
        self.steps_per_epoch = -(-len(self._pieces) // rows)

    def batch(self, step: int) -> tuple[Batch, int]:
        some = self._pieces[step % self.steps_per_epoch * self._rows :][: self._rows]
        return self._steps.batch(
            np.pad(some, ((0, self._rows - len(some)), (0, 0))), self._length
        ), 0

    def __iter__(self) -> Iterator[Batch]:
        return (self.batch(step)[0] for step in range(self.steps_per_epoch))


class RidgePieces(Pieces):
    """With the outputs themselves as targets, as a ridge readout takes them."""

    def batch(self, step: int) -> tuple[Batch, int]:
        batch, _ = super().batch(step)
        errors, gains = batch.targets
        targets = np.clip(errors / np.where(gains > 0, gains, np.inf), -_MOST_TARGET, _MOST_TARGET)
        weights = np.mean(gains**2, axis=2) * (np.mean(gains > 0, axis=2) >= 0.5)
        return batch._replace(targets=targets, weights=weights), 0
