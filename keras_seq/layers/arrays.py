"""Checks the arrays of a closed-form fit, which may be one series, a batch or a list of series."""

from typing import Any

import numpy as np

from keras_seq.errors import InputError

_ACCEPTED_SHAPES = (
    "Give one series as [time] or [time, features], or several as [series, time, features] or as "
    "a list of arrays."
)


def is_batch(data: Any) -> bool:
    """Whether `data` holds several series."""
    if isinstance(data, list | tuple) and len(data) and len(getattr(data[0], "shape", ())):
        return True
    return np.ndim(data) == 3


def as_series(name: str, data: Any, width: int | None = None) -> list[np.ndarray]:
    """Return finite arrays of [time, width]. They are views, so a memory map stays on disk."""
    try:
        arrays = [np.asarray(array) for array in (data if is_batch(data) else [data])]
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length. {_ACCEPTED_SHAPES}") from error
    if not arrays or any(x.ndim not in (1, 2) or x.dtype.kind not in "biuf" for x in arrays):
        raise InputError(f"{name} must hold numbers. {_ACCEPTED_SHAPES}")
    arrays = [array[:, None] if array.ndim == 1 else array for array in arrays]
    width = arrays[0].shape[1] if width is None else width
    for index, array in enumerate(arrays):
        place = f"series {index} of {name}" if len(arrays) > 1 else name
        if array.shape[1] != width:
            message = (
                f"There are {array.shape[1]} values a row in {place}, and {width} are needed. "
                f"{_ACCEPTED_SHAPES}"
            )
            if name == "targets":
                message += " A model's number of outputs is set when it is made."
            raise InputError(message)
        if array.size and not np.isfinite([array.min(), array.max()]).all():
            row, column = np.argwhere(~np.isfinite(array))[0]
            raise InputError(
                f"Row {row}, column {column} of {place} is {array[row, column]}. Fill it in, or "
                "split the series there."
            )
    return arrays


def pair_series(
    inputs: Any, targets: Any, features: int | None, outputs: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Pair each series' inputs with its targets. `inputs=None` gives inputs of width 0."""
    target_series = as_series("targets", targets, outputs)
    if inputs is None:
        inputs = [y[:, :0] for y in target_series]
    input_series = as_series("inputs", inputs, features)
    if len(input_series) != len(target_series):
        raise InputError(
            f"There are {len(input_series)} series of inputs and {len(target_series)} of targets. "
            f"{_ACCEPTED_SHAPES}"
        )
    for index, (x, y) in enumerate(zip(input_series, target_series, strict=True)):
        if len(x) != len(y):
            raise InputError(
                f"Series {index} has {len(x)} rows of inputs and {len(y)} of targets. Give one "
                "target for each row."
            )
    return list(zip(input_series, target_series, strict=True))


def unpack_validation(validation: Any) -> tuple[Any, Any]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be a pair, (inputs, targets).")
    return validation[0], validation[1]
