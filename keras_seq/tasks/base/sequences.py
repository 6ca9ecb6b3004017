"""Numeric sequences with their targets: validation, splitting and padded batches."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import keras
import numpy as np

from keras_seq._types import Nest
from keras_seq.data.splits import array_key, draw_groups, draw_held_out
from keras_seq.errors import InputError, check_number
from keras_seq.training.batches import Batch, Truncation

_BUCKET_WIDTH = 16  # sequences whose lengths differ by less can share a batch


@dataclass(frozen=True)
class Sequences:
    layout: Nest  # the structure of the model's inputs; each leaf is an index into `columns`
    columns: list[list[np.ndarray]]  # for each input, every sequence
    targets: list[np.ndarray] | None = None
    per_timestep: bool = False
    sample_weight: list[np.ndarray] | None = None  # one number for each target

    @classmethod
    def from_inputs(cls, inputs: Any, name: str) -> "Sequences":
        layout: Nest = 0
        parts = [inputs]
        if isinstance(inputs, dict):
            layout, parts = {x: i for i, x in enumerate(inputs)}, list(inputs.values())
        elif isinstance(inputs, tuple):
            layout, parts = list(range(len(inputs))), list(inputs)
        columns = [_to_arrays(part, f"{name}: input") for part in parts]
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
    def from_data(
        cls, data: Any, name: str = "data", per_timestep: bool | None = False
    ) -> "Sequences":
        """From `(inputs, targets)`, or a list of `(input, target)`. `name` is for messages.

        With `per_timestep`, each timestep has a target. None leaves that to `with_checked_targets`.
        """
        if isinstance(data, list) and all(isinstance(x, tuple) and len(x) == 2 for x in data):
            data = [pair[0] for pair in data], [pair[1] for pair in data]
        if not isinstance(data, tuple) or len(data) != 2:
            raise InputError(
                f"{name} must be a tuple (inputs, targets) or a list of (input, target) tuples."
            )
        examples, targets = cls.from_inputs(data[0], name), _to_arrays(data[1], f"{name}: target")
        if len(targets) != len(examples):
            raise InputError(
                f"{name} has {len(examples)} inputs and {len(targets)} targets. Give one of each."
            )
        examples = replace(examples, targets=targets)
        if per_timestep is None:
            return examples
        if not per_timestep and len({target.shape for target in targets}) > 1:
            raise InputError(
                f"{name}: the targets differ in shape. For a target at each timestep, set "
                "per_timestep=True."
            )
        return examples.with_checked_targets(per_timestep, name)

    def with_checked_targets(self, per_timestep: bool, name: str) -> "Sequences":
        """Check the targets against a model with one output per timestep, or per sequence."""
        assert self.targets is not None
        for index, (target, length) in enumerate(zip(self.targets, self.lengths, strict=True)):
            if per_timestep and target.shape[:1] != (length,):
                raise InputError(
                    f"{name}: sequence {index} has length {length} and a target of shape "
                    f"{target.shape}, but the model gives one output per timestep. Give one "
                    "target per timestep, or end the model with return_sequences=False."
                )
        _check_shapes(self.targets, int(per_timestep), f"{name}: target")
        return replace(self, per_timestep=per_timestep)

    def with_sample_weight(self, sample_weight: Any, name: str) -> "Sequences":
        """Add a weight for each sequence or, if each timestep has a target, for each timestep."""
        if isinstance(sample_weight, Mapping):
            raise InputError(f"{name}: sample weights must be an array. A dict is a class_weight.")
        weights = _to_arrays(sample_weight, f"{name}: sample weight")
        if len(weights) != len(self):
            raise InputError(
                f"{name} has {len(self)} inputs and {len(weights)} weights. Give one of each."
            )
        for index, (weight, length) in enumerate(zip(weights, self.lengths.tolist(), strict=True)):
            shape = (length,) if self.per_timestep else ()
            if weight.shape not in ((), (1,), shape, (*shape, 1)):
                raise InputError(
                    f"{name}: sample weight {index} has the shape {weight.shape}. Give one number"
                    + (f", or one for each of the {length} timesteps." if shape else ".")
                )
            if weight.min() < 0:
                raise InputError(f"{name}: sample weight {index} is negative. Give 0 or more.")
            weights[index] = np.full(shape, weight.squeeze(), np.float32)
        return replace(self, sample_weight=weights)

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(sequence) for sequence in self.columns[0]])

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for column in (*self.columns, self.targets or [], self.sample_weight or []):
            for values in column:
                digest.update(str(values.shape).encode() + values.tobytes())
        return digest.hexdigest()

    @property
    def keys(self) -> list[bytes]:
        return [array_key(*inputs) for inputs in zip(*self.columns, strict=True)]

    def split_off(
        self,
        count: float,
        seed: int,
        grouped: bool,
        release: Callable[[np.ndarray, list[bytes]], np.ndarray] = lambda held_out, keys: held_out,
    ) -> tuple["Sequences", "Sequences"]:
        """Return (rest, `count` random sequences). If `count` < 1, split off each one's end.

        `release` may take sequences out of the mask of those that are split off.
        """
        if count < 1 and self.per_timestep:
            cuts = self.lengths - np.ceil(self.lengths * count / len(self)).astype(int)
            head, tail = [slice(0, cut) for cut in cuts], [slice(cut, None) for cut in cuts]
            return self._select(range(len(self)), head), self._select(range(len(self)), tail)
        size = max(1, round(count))
        held_out = draw_held_out(lambda firsts: draw_groups(firsts, size, seed), self.keys, grouped)
        held_out = release(held_out, self.keys) | (size >= len(self))
        return self._select(np.flatnonzero(~held_out)), self._select(np.flatnonzero(held_out))

    def _select(self, rows: Any, spans: Sequence[slice] | None = None) -> "Sequences":
        def cut(column: list[np.ndarray]) -> list[np.ndarray]:
            return [column[row][spans[row]] if spans else column[row] for row in rows]

        return replace(
            self,
            columns=list(map(cut, self.columns)),
            targets=cut(self.targets or []),
            sample_weight=self.sample_weight and cut(self.sample_weight),
        )

    def batch(
        self, rows: np.ndarray, batch_size: int, start: int, stop: int, masked: bool
    ) -> Batch:
        """Slice these rows from `start` to `stop`, and pad in time and to `batch_size` rows."""
        is_real = np.arange(batch_size) < len(rows)
        rows = np.resize(rows, batch_size)  # fill with repeats, which are valid inputs

        def pad(column: list[np.ndarray]) -> np.ndarray:
            block = np.zeros((batch_size, stop - start, *column[0].shape[1:]), column[0].dtype)
            for target, row in zip(block, rows, strict=True):
                values = column[row][start:stop]
                target[: len(values)] = values
            return block

        def take(column: list[np.ndarray] | None) -> np.ndarray | None:
            if not column:
                return None
            return pad(column) if self.per_timestep else np.stack([column[x] for x in rows])

        inputs = keras.tree.map_structure(lambda index: pad(self.columns[index]), self.layout)
        mask = np.arange(start, stop) < np.array([[len(self.columns[0][row])] for row in rows])
        weights = (mask & is_real[:, None] if self.per_timestep else is_real).astype(np.float32)
        return Batch(
            inputs,
            take(self.targets),
            weights,
            np.full(batch_size, not start),
            mask if masked else None,
            take(self.sample_weight),
        )

    def indexed_batches(
        self, batch_size: int, chunk_length: int | None = None
    ) -> Iterator[tuple[np.ndarray, Batch]]:
        """Yield (row indices, batch) over every sequence, whole or in consecutive chunks."""
        lengths = self.lengths
        order, masked = np.argsort(lengths, kind="stable"), bool(np.ptp(lengths))
        for first in range(0, len(self), batch_size):
            rows = order[first : first + batch_size]
            longest = int(lengths[rows].max())
            for start in range(0, longest, chunk_length or longest):
                stop = min(longest, start + (chunk_length or longest))
                yield rows, self.batch(rows, batch_size, start, stop, masked)

    def batches_in_order(self, batch_size: int, chunk_length: int | None = None) -> Iterator[Batch]:
        """Every sequence once, for validation. `chunk_length` cuts them along time."""
        return (batch for _, batch in self.indexed_batches(batch_size, chunk_length))


class ShuffledBatches:
    """Training batches of sequences of similar length, reshuffled in each epoch."""

    def __init__(
        self, examples: Sequences, batch_size: int, seed: int, truncation: Truncation | None = None
    ) -> None:
        check_number("batch_size", batch_size, at_least=1, whole=True)
        self._examples = examples
        self._batch_size = batch_size
        self._truncation = truncation
        self._seed = seed
        self._lengths = examples.lengths
        self._masked = bool(np.ptp(self._lengths))
        self._buckets = -(-self._lengths // (truncation.k1 if truncation else _BUCKET_WIDTH))
        self._epoch, self._epoch_steps = 0, self._plan_epoch(0)
        # The same in every epoch, since shuffling moves sequences only within a bucket.
        self.steps_per_epoch = len(self._epoch_steps)
        self.overlapping = truncation is not None and truncation.k2 > truncation.k1
        self.fixed_length = not self._masked and truncation is None

    def _plan_epoch(self, epoch: int) -> list[tuple[np.ndarray, int]]:
        rng = np.random.default_rng([self._seed, epoch])
        order = np.lexsort([rng.random(len(self._buckets)), self._buckets])
        groups = [
            order[first : first + self._batch_size]
            for first in range(0, len(order), self._batch_size)
        ]
        return [
            (groups[group], window)
            for group in rng.permutation(len(groups))
            for window in range(self._buckets[groups[group]].max() if self._truncation else 1)
        ]

    def batch(self, step: int) -> tuple[Batch, int]:
        epoch, index = divmod(step, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._epoch_steps = epoch, self._plan_epoch(epoch)
        rows, window_index = self._epoch_steps[index]
        longest = int(self._lengths[rows].max())
        if self._truncation is None:
            return self._examples.batch(rows, self._batch_size, 0, longest, self._masked), longest
        start, scored, stop, advance = self._truncation.window(window_index)
        batch = self._examples.batch(
            rows, self._batch_size, start, min(stop, longest), self._masked
        )
        batch.weights[:, : scored - start] = 0
        return batch, advance


def _to_arrays(values: Any, name: str) -> list[np.ndarray]:
    """One array per example: all int32 if every value is an integer, or else all float32."""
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
    all_integers = all(x.dtype.kind in "iu" and np.abs(x).max() < 2**31 for x in arrays)
    return [array.astype(np.int32 if all_integers else np.float32, copy=False) for array in arrays]


def _check_shapes(arrays: list[np.ndarray], first_axis: int, name: str) -> None:
    for index, array in enumerate(arrays):
        if array.shape[first_axis:] != arrays[0].shape[first_axis:]:
            raise InputError(
                f"{name} {index} has the shape {array.shape}, and the first {arrays[0].shape}. "
                "Make them agree in all but their length."
            )
