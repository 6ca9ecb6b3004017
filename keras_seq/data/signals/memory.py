"""Reads signals from arrays and lists."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_iterable, warn
from keras_seq.data.examples import ExampleForm
from keras_seq.data.signals.columns import match_channels, number_channels
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals
from keras_seq.data.signals.targets import assign_targets, parse_targets, require_targets
from keras_seq.data.signals.wide import drop_padding
from keras_seq.data.tables.cells import as_cells
from keras_seq.data.tables.header import MIN_STEPS
from keras_seq.errors import InputError

_FORMS = "Give a path, a DataFrame, (array, target) pairs, or a tuple (inputs, targets)."


def split_pairs(data: Any, labelled: bool) -> tuple[Any, Any]:
    """The inputs, and the targets or None."""
    check_iterable(data, "signals", _FORMS)
    if hasattr(data, "shape"):
        return data, None
    items = list(data)
    is_tuple = isinstance(data, tuple) and len(items) == 2
    # The inputs and the targets may also be paths.
    if labelled and is_tuple and (not all(map(is_sized, items)) or _EXAMPLE.is_two_columns(data)):
        return items[0], items[1]
    is_pair = [_is_pair(x, labelled) for x in items]
    if not any(is_pair):
        return items, None
    if not all(is_pair):
        raise InputError(f"the list, item {is_pair.index(False)}: this is no pair. {_FORMS}")
    return [x for x, _ in items], [y for _, y in items]


def _has_target(sequence: Any, target: Any) -> bool:
    """One target, or one for each step along either axis."""
    if not is_sized(sequence) or not is_sized(target):
        return is_sized(sequence)
    lengths = 1, len(sequence), *getattr(sequence, "shape", ())
    return len(target) in lengths and not any(map(is_sized, _list_targets(target)))


_EXAMPLE = ExampleForm(_has_target, types=(tuple,))


def _is_pair(item: Any, labelled: bool) -> bool:
    if not isinstance(item, tuple | list) or len(item) != 2 or not is_sized(item[0]):
        return False
    return labelled or not is_sized(item[1])  # two steps of two channels look alike


def is_sized(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0


def read_memory(
    name: str, inputs: Any, targets: Any, reading: SignalReading, channels: Sequence[str] | None
) -> Signals:
    if not is_sized(inputs) or not len(inputs) or not (targets is None or is_sized(targets)):
        raise InputError(f"{name} has no sequences. {_FORMS}")
    is_rectangular = hasattr(inputs, "shape")
    items = list(np.asanyarray(inputs)) if is_rectangular else inputs
    targets = None if targets is None else _list_targets(targets)
    if _is_one_sequence(name, items, targets, reading, channels):
        items, targets, is_rectangular = [inputs], targets and [targets], False
    places = [f"{name}, item {at}" for at in range(len(items))]
    if targets is not None and len(targets) != len(items):
        raise InputError(
            f"{name} has {len(items):,} sequences and {len(targets):,} targets. Give one for each."
        )
    names = _find_names(items[0])
    values = [_as_array(*x, names, reading) for x in zip(items, places, strict=True)]
    per_step = targets is not None and is_sized(targets[0])
    if reading.channels_first is None and not names:
        _check_axes(name, values, channels, len(targets[0]) if targets and per_step else None)
    numbers = number_channels(values[0].shape[1])
    for place, array in zip(places, values, strict=True):
        if array.shape[1] != len(numbers):
            match_channels(place, number_channels(array.shape[1]), False, numbers, False)
    if targets is not None:
        targets, per_step = _read_targets(name, targets, values, reading)
    is_padded = is_rectangular and not (per_step or reading.per_step)
    return Signals(
        name=name,
        channels=names or numbers,
        values=list(map(drop_padding, values)) if is_padded else values,
        targets=targets,
        per_step=per_step,
        ids=list(map(str, range(len(values)))),
        places=places,
        mode=reading.mode,
    )


def _list_targets(targets: Any) -> list[Any]:
    """A column of shape [n, 1] is a list of n."""
    rows = list(np.asarray(targets) if hasattr(targets, "shape") else targets)
    return (
        [np.ravel(x)[0] for x in rows] if all(is_sized(x) and len(x) == 1 for x in rows) else rows
    )


def _is_one_sequence(
    name: str, items: Any, targets: Any, reading: SignalReading, channels: Sequence[str] | None
) -> bool:
    """Two dimensions may be [time, channels] or [sequences, time]."""
    first = items[0]
    if not is_sized(first):
        return True
    is_flat = not isinstance(first, pd.DataFrame) and not any(map(is_sized, list(first[:1])))
    if not is_flat or any(not is_sized(x) or len(x) != len(first) for x in items):
        return False
    if targets is None:
        return len(first) == 1 or len(channels or ()) > 1
    if not targets or is_sized(targets[0]) or reading.wide:
        return False
    if reading.per_step is None and len(first) < MIN_STEPS and len(items) > 10 * MIN_STEPS:
        raise InputError(
            f"{name} may be {len(items):,} short sequences or one recording. Set per_step to False "
            "if each row is a sequence, or to True if each row is a step with its own target."
        )
    return bool(reading.per_step)


def _find_names(item: Any) -> list[str]:
    names = list(map(str, item.columns)) if isinstance(item, pd.DataFrame) else []
    return [] if names == number_channels(len(names)) else names


def _as_array(item: Any, place: str, names: list[str], reading: SignalReading) -> np.ndarray:
    if own := _find_names(item):
        order = match_channels(place, own, True, names or own, True)
        item = item.iloc[:, [own.index(x) for x in order]]
    try:
        if isinstance(item, pd.DataFrame | pd.Series):
            item = item.to_numpy(object, na_value=None)
        if np.asarray(item).dtype.kind not in "biufOU":
            raise ValueError(f"its type is {np.asarray(item).dtype}")
        is_masked = isinstance(item, np.ma.MaskedArray)
        array = item.astype(float).filled(np.nan) if is_masked else np.array(item, float)
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(f"its shape is {array.shape}")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"{place}: this is no sequence of numbers ({error!s:.100}). Give an array of shape "
            "[time, channels] or [time], with NaN for a missing value."
        ) from error
    if array.ndim == 1:
        return array[:, None]
    return array.T if reading.channels_first and not own else array


def _check_axes(
    name: str, values: list[np.ndarray], channels: Sequence[str] | None, steps: int | None
) -> None:
    """aeon and sktime put the channels first."""
    rows, width = (first := values[0]).shape
    if len({len(x) for x in values}) > 1 or width == len(channels or ()) or steps == rows:
        return
    message = (
        f"{name}: a sequence has the shape {first.shape}, which looks like [channels, time]. If "
        "it is, set channels_first to True. If it is [time, channels], set it to False."
    )
    is_ragged = len({x.shape[1] for x in values}) > 1
    if rows == len(channels) if channels else width > rows or (is_ragged and width >= MIN_STEPS):
        raise InputError(message)
    if not channels and min(rows, width) >= MIN_STEPS:
        down, across = (np.nansum(np.abs(np.diff(first, axis=x))) for x in (0, 1))
        if 2 * across < down:
            warn(message)


def _read_targets(
    name: str, targets: list[Any], values: list[np.ndarray], reading: SignalReading
) -> tuple[list[Any], bool]:
    has_steps = is_sized(targets[0])
    for at, (target, array) in enumerate(zip(targets, values, strict=True)):
        shape = np.array(target, object).shape
        if shape not in ([(len(array),), (len(array), 1)] if has_steps else [()]):
            raise InputError(
                f"{name}, item {at}: the sequence has {len(array):,} steps, and its target has the "
                f"shape {shape}. Give every sequence one label or number, or one for each step."
            )
    lengths = [len(x) if has_steps else 1 for x in values]
    flat = np.concatenate([np.array(x, object).ravel() for x in targets])
    flat[pd.isna(flat)] = None
    items = np.repeat(np.arange(len(values)), lengths)
    parsed = parse_targets(name, as_cells(flat).set_axis(items), "item", reading)
    if not has_steps:
        return require_targets(parsed, lambda at: f"{name}, item {at}"), False
    bounds = np.cumsum([0, *lengths])

    def place(row: int) -> str:
        return f"{name}, item {items[row]}, step {row - bounds[items[row]]}"

    return assign_targets(parsed, bounds, place, reading.per_step is not False)
