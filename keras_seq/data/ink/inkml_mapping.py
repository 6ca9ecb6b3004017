"""Reads an InkML canvas transform, as far as it moves X and Y."""

import numpy as np

from keras_seq.data.ink.xml_tree import Element
from keras_seq.errors import InputError

_AXES = ("X", "Y")


def affine_of(transform: Element, channels: list[str]) -> np.ndarray | None:
    """`[2, 3]`, which takes (x, y, 1) to the canvas. None if the transform leaves them alone.

    `channels` are the names of the trace's regular channels.
    """
    # The second mapping, if there is one, leads from the canvas back to the trace.
    for index, mapping in enumerate(transform.all("mapping")[:2]):
        if mapping.attributes.get("type", "unknown") == "unknown":
            continue
        rows = _rows(mapping, channels)
        matrix = np.array([rows.get("X", (1, 0, 0)), rows.get("Y", (0, 1, 0)), (0, 0, 1)], float)
        if np.array_equal(matrix, np.eye(3)):
            return None
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix[:2, :2]) < 2:
            raise _cannot_apply(mapping)
        return (np.linalg.inv(matrix) if index else matrix)[:2]
    return None


def _rows(mapping: Element, channels: list[str]) -> dict[str, list[float]]:
    """For each of X and Y that the mapping gives, its factors of x, y and 1."""
    kind = mapping.attributes.get("type", "unknown")
    sources, targets = _bound(mapping, "source"), _bound(mapping, "target")
    if kind == "product":
        parts = (_rows(part, channels) for part in mapping.all("mapping"))
        return {axis: row for part in parts for axis, row in part.items()}
    if kind == "unknown" or (targets and not set(targets) & set(_AXES)):
        return {}
    if kind == "identity":
        if len(sources) != len(targets) or sources == targets:
            return {}
        matrix = np.eye(len(sources), len(sources) + 1)
    elif kind == "affine":
        matrix = _matrix(mapping)
    else:
        raise _cannot_apply(mapping)
    inputs = matrix.shape[1] - 1
    sources = sources or (channels if inputs == len(channels) else list(_AXES))
    targets = targets or (sources if len(matrix) == len(sources) else list(_AXES))
    if matrix.shape != (len(targets), len(sources) + 1):
        raise _cannot_apply(mapping)
    rows = {}
    for target, (*factors, offset) in zip(targets, matrix, strict=True):
        if target in _AXES:
            by_source = dict(zip(sources, factors, strict=True))
            rows[target] = [by_source.pop("X", 0), by_source.pop("Y", 0), offset]
            if any(by_source.values()):
                raise _cannot_apply(mapping)
    return rows


def _bound(mapping: Element, side: str) -> list[str]:
    """The channels on one side of the mapping, in the order of their columns."""
    binds = [bind.attributes for bind in mapping.all("bind") if side in bind.attributes]
    binds.sort(key=lambda bind: bind.get("column", "").zfill(9))
    return [bind[side].upper() for bind in binds]


def _matrix(mapping: Element) -> np.ndarray:
    text = "".join(x.text for x in mapping.all("affine", "matrix"))  # drafts said matrix
    try:
        return np.array([row.split() for row in text.strip().removesuffix(",").split(",")], float)
    except ValueError as error:
        raise _cannot_apply(mapping) from error


def _cannot_apply(mapping: Element) -> InputError:
    return InputError(
        f"{mapping.place}: this mapping cannot be applied, as it is not an invertible affine map "
        "of X and Y. Mend it, or remove it to read the ink as the device recorded it."
    )
