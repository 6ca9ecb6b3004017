"""Users' arrays as checked sequences, their splits, and their padded batches."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from keras_seq._types import Nest
from keras_seq.data.duplicates import array_key, draw_held_out, drawn_groups
from keras_seq.errors import InputError
from keras_seq.training.batches import Batch, Truncation

_BUCKET = 16  # sequences within this many steps of each other share batches


@dataclass(frozen=True)
class Examples:
    layout: Nest  # the model's inputs, with each one's position in `columns` in its place
    columns: list[list[np.ndarray]]  # for each input, every sequence
    targets: list[np.ndarray] | None = None
    per_step: bool = False

    @classmethod
    def of_inputs(cls, inputs: Any, name: str) -> "Examples":
        layout: Nest = 0
        parts = [inputs]
        if isinstance(inputs, dict):
            layout, parts = {x: i for i, x in enumerate(inputs)}, list(inputs.values())
        elif isinstance(inputs, tuple):
            layout, parts = list(range(len(inputs))), list(inputs)
        columns = [_arrays(part, f"{name}: input") for part in parts]
        for column in columns:
            if any(sequence.ndim == 0 for sequence in column):
                raise InputError(
                    f"{name}: each input must be a sequence [time, ...]. For one long series x, "
                    "pass x[None]."
                )
            _check_shapes(column, 1, f"{name}: input")
            if list(map(len, column)) != list(map(len, columns[0])):
                raise InputError(
                    f"{name}: the inputs differ in their sequences' number or lengths."
                )
        return cls(layout, columns)

    @classmethod
    def of(cls, data: Any, name: str) -> "Examples":
        if isinstance(data, list) and all(isinstance(x, tuple) and len(x) == 2 for x in data):
            data = [pair[0] for pair in data], [pair[1] for pair in data]
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError(
                f"{name} must be a tuple (inputs, targets) or a list of (input, target) tuples."
            )
        examples, targets = cls.of_inputs(data[0], name), _arrays(data[1], f"{name}: target")
        if len(targets) != len(examples):
            raise InputError(
                f"{name} has {len(examples)} inputs and {len(targets)} targets. Give one of each."
            )
        return replace(examples, targets=targets)

    def labelled(self, per_step: bool, name: str) -> "Examples":
        """These examples, checked against a model with one output a step, or one a sequence."""
        assert self.targets is not None
        for index, (target, length) in enumerate(zip(self.targets, self.lengths, strict=True)):
            if per_step and target.shape[:1] != (length,):
                raise InputError(
                    f"{name}: sequence {index} has {length} steps and a target of shape "
                    f"{target.shape}, but the model gives one output a step. Give one target a "
                    "step, or end the model with return_sequences=False."
                )
        _check_shapes(self.targets, int(per_step), f"{name}: target")
        return replace(self, per_step=per_step)

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(sequence) for sequence in self.columns[0]])

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for column in (*self.columns, self.targets or []):
            for values in column:
                digest.update(str(values.shape).encode() + values.tobytes())
        return digest.hexdigest()

    @property
    def keys(self) -> list[bytes]:
        return [array_key(*inputs) for inputs in zip(*self.columns, strict=True)]

    def split_off(self, count: float, seed: int, grouped: bool) -> tuple["Examples", "Examples"]:
        """All but `count` random sequences, and those. For less than one, the end of each."""
        if count < 1 and self.per_step:
            cuts = self.lengths - np.ceil(self.lengths * count / len(self)).astype(int)
            head, tail = [slice(0, cut) for cut in cuts], [slice(cut, None) for cut in cuts]
            return self._cut(range(len(self)), head), self._cut(range(len(self)), tail)
        size = max(1, round(count))
        held = draw_held_out(lambda firsts: drawn_groups(firsts, size, seed), self.keys, grouped)
        held |= size >= len(self)
        return self._cut(np.flatnonzero(~held)), self._cut(np.flatnonzero(held))

    def _cut(self, rows: Any, spans: Sequence[slice] | None = None) -> "Examples":
        def cut(column: list[np.ndarray]) -> list[np.ndarray]:
            return [column[row][spans[row]] if spans else column[row] for row in rows]

        return replace(self, columns=list(map(cut, self.columns)), targets=cut(self.targets or []))

    def batch(self, rows: np.ndarray, size: int, start: int, stop: int, masked: bool) -> Batch:
        """Steps `start` to `stop` of these rows, padded in time and up to `size` rows."""
        real = np.arange(size) < len(rows)
        rows = np.resize(rows, size)  # repeats, so that a spare row is as well-behaved as any

        def padded(column: list[np.ndarray]) -> np.ndarray:
            block = np.zeros((size, stop - start, *column[0].shape[1:]), column[0].dtype)
            for target, row in zip(block, rows, strict=True):
                piece = column[row][start:stop]
                target[: len(piece)] = piece
            return block

        inputs = keras.tree.map_structure(lambda index: padded(self.columns[index]), self.layout)
        mask = np.arange(start, stop) < np.array([[len(self.columns[0][row])] for row in rows])
        targets = None
        if self.targets:
            one_each = not self.per_step
            targets = (
                np.stack([self.targets[x] for x in rows]) if one_each else padded(self.targets)
            )
        weights = (mask & real[:, None] if self.per_step else real).astype(np.float32)
        return Batch(inputs, targets, weights, np.full(size, not start), mask if masked else None)

    def in_order(self, size: int, piece: int | None = None) -> Iterator[tuple[np.ndarray, Batch]]:
        """Every sequence once, with its rows, whole or in pieces of time that follow each other."""
        lengths = self.lengths
        order, masked = np.argsort(lengths, kind="stable"), bool(np.ptp(lengths))
        for first in range(0, len(self), size):
            rows = order[first : first + size]
            longest = int(lengths[rows].max())
            for start in range(0, longest, piece or longest):
                stop = min(longest, start + (piece or longest))
                yield rows, self.batch(rows, size, start, stop, masked)


class Shuffled:
    """The training batches: sequences of like length, in a new order in each epoch."""

    def __init__(
        self, examples: Examples, size: int, truncation: Truncation | None, seed: int
    ) -> None:
        self._examples = examples
        self._size = size
        self._truncation = truncation
        self._seed = seed
        self._lengths = examples.lengths
        self._masked = bool(np.ptp(self._lengths))
        self._buckets = -(-self._lengths // (truncation.k1 if truncation else _BUCKET))
        self._epoch, self._steps = 0, self._plan(0)
        # The same in every epoch, since shuffling moves sequences only within a bucket.
        self.steps_per_epoch = len(self._steps)
        self.overlapping = truncation is not None and truncation.k2 > truncation.k1
        self.fixed_length = not self._masked and truncation is None

    def _plan(self, epoch: int) -> list[tuple[np.ndarray, int]]:
        random = np.random.default_rng([self._seed, epoch])
        order = np.lexsort([random.random(len(self._buckets)), self._buckets])
        groups = [order[first : first + self._size] for first in range(0, len(order), self._size)]
        return [
            (groups[group], window)
            for group in random.permutation(len(groups))
            for window in range(self._buckets[groups[group]].max() if self._truncation else 1)
        ]

    def batch(self, step: int) -> tuple[Batch, int]:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._steps = epoch, self._plan(epoch)
        rows, number = self._steps[index]
        longest = int(self._lengths[rows].max())
        if self._truncation is None:
            return self._examples.batch(rows, self._size, 0, longest, self._masked), longest
        start, scored, stop, advance = self._truncation.window(number)
        batch = self._examples.batch(rows, self._size, start, min(stop, longest), self._masked)
        batch.weights[:, : scored - start] = 0
        return batch, advance


def _arrays(values: Any, name: str) -> list[np.ndarray]:
    """One array for each example, all of one type: int32 if all are whole, or else float32."""
    try:
        arrays = [np.asarray(value) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}s must be an array, or a list of arrays: {error}") from error
    if not arrays:
        raise InputError(f"{name}s are missing. Give at least one sequence.")
    for index, array in enumerate(arrays):
        if array.dtype.kind not in "biuf":
            raise InputError(f"{name} {index} holds {array.dtype} values. Turn them into numbers.")
        if not array.size or not np.isfinite(array).all():
            problem = "holds NaN or infinity" if array.size else "is empty"
            raise InputError(f"{name} {index} {problem}. Fill it in, or leave that sequence out.")
    whole = all(x.dtype.kind in "iu" and np.abs(x).max() < 2**31 for x in arrays)
    return [array.astype(np.int32 if whole else np.float32, copy=False) for array in arrays]


def _check_shapes(arrays: list[np.ndarray], skipped: int, name: str) -> None:
    for index, array in enumerate(arrays):
        if array.shape[skipped:] != arrays[0].shape[skipped:]:
            raise InputError(
                f"{name} {index} has the shape {array.shape}, and the first {arrays[0].shape}. "
                "Make them agree in all but the number of steps."
            )
