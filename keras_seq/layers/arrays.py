"""Reads the arrays that a closed-form fit is given: one series, a batch, or a list of series."""

from typing import Any

import numpy as np

from keras_seq.errors import InputError

_FORMS = (
    "Give one series as [time] or [time, features], or several as [series, time, features] or as "
    "a list of arrays."
)


def is_several(given: Any) -> bool:
    if isinstance(given, list | tuple) and len(given) and len(getattr(given[0], "shape", ())):
        return True
    return np.ndim(given) == 3


def as_series(name: str, given: Any, width: int | None = None) -> list[np.ndarray]:
    """Finite arrays [time, width]. They are views, so a memory-mapped series stays on disk."""
    try:
        found = [np.asarray(one) for one in (given if is_several(given) else [given])]
    except ValueError as error:
        raise InputError(f"The rows of {name} differ in length. {_FORMS}") from error
    if not found or any(x.ndim not in (1, 2) or x.dtype.kind not in "biuf" for x in found):
        raise InputError(f"{name} must hold numbers. {_FORMS}")
    found = [one[:, None] if one.ndim == 1 else one for one in found]
    width = found[0].shape[1] if width is None else width
    for number, one in enumerate(found):
        place = f"series {number} of {name}" if len(found) > 1 else name
        if one.shape[1] != width:
            raise InputError(
                f"There are {one.shape[1]} values a step in {place}, and {width} are needed. "
                + _FORMS
                + " A model's number of outputs is set when it is made." * (name == "targets")
            )
        if one.size and not np.isfinite([one.min(), one.max()]).all():
            step, column = np.argwhere(~np.isfinite(one))[0]
            raise InputError(
                f"Step {step}, column {column} of {place} is {one[step, column]}. Fill it in, or "
                "split the series there."
            )
    return found


def paired(
    inputs: Any, targets: Any, features: int | None, outputs: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The inputs and the targets of each series. None stands for inputs of no width."""
    wanted = as_series("targets", targets, outputs)
    given = as_series("inputs", [y[:, :0] for y in wanted] if inputs is None else inputs, features)
    if len(given) != len(wanted):
        raise InputError(
            f"There are {len(given)} series of inputs and {len(wanted)} of targets. {_FORMS}"
        )
    for number, (x, y) in enumerate(zip(given, wanted, strict=True)):
        if len(x) != len(y):
            raise InputError(
                f"Series {number} has {len(x)} steps of inputs and {len(y)} of targets. Give one "
                "target for each step."
            )
    return list(zip(given, wanted, strict=True))


def validation_pair(validation: Any) -> tuple[Any, Any]:
    if not isinstance(validation, tuple | list) or len(validation) != 2:
        raise InputError("validation must be a pair, (inputs, targets).")
    return validation[0], validation[1]
