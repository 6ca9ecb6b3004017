"""Reads sketch-rnn's stroke-3 arrays, whose rows are dx, dy and 1 where the pen then lifts."""

from collections.abc import Iterator

import numpy as np

from keras_seq.data.ink.record import Ink, InkOrError, check_point_count, make_ink
from keras_seq.data.io.arrays import PickledError, read_arrays
from keras_seq.data.io.source import MAX_FILE
from keras_seq.data.records import try_read
from keras_seq.errors import InputError

_FORM = "Give rows of dx, dy and 0 or 1: [points, 3], or [drawings, points, 3] padded with zeros."


def read_stroke3(file: str, raw: bytes, y_up: bool | None) -> Iterator[InkOrError]:
    arrays = _load_arrays(file, raw)
    labels = arrays.pop("labels", None)
    places = {key: f"{file}, array {key}" if key else file for key in arrays}
    for key, array in arrays.items():
        if array.ndim not in (2, 3) or array.shape[-1] != 3 or array.dtype.kind not in "iuf":
            raise InputError(f"{places[key]} is {array.dtype} {list(array.shape)}. {_FORM}")
    count = sum(len(array) if array.ndim == 3 else 1 for array in arrays.values())
    if labels is not None and labels.shape != (count,):
        raise InputError(
            f"{file} has {count:,} drawings, and labels of the shape {list(labels.shape)}. "
            "Give one label for each."
        )
    names = iter(() if labels is None else labels)
    for key, array in arrays.items():
        for index, rows in enumerate(array if array.ndim == 3 else [array]):
            place = f"{places[key]}, drawing {index}" if array.ndim == 3 else places[key]
            yield try_read(_make_drawing, rows, next(names, None), place, y_up)


def _make_drawing(rows: np.ndarray, label: object, place: str, y_up: bool | None) -> Ink:
    filled = np.flatnonzero(rows.any(axis=1))
    rows = rows[: filled[-1] + 1 if len(filled) else 0]
    check_point_count(len(rows), place)
    if not ((rows[:, 2] == 0) | (rows[:, 2] == 1)).all():
        raise InputError(f"{place}: the third column is not just 0 and 1. {_FORM}")
    points = np.cumsum(rows[:, :2], axis=0, dtype=np.float64)  # int16 would wrap round
    return make_ink(np.split(points, np.flatnonzero(rows[:, 2]) + 1), label, None, place, y_up)


def _load_arrays(file: str, raw: bytes) -> dict[str, np.ndarray]:
    try:
        return read_arrays(file, raw, MAX_FILE)
    except PickledError as error:  # as sketch-rnn's own files are
        part = f"[{error.key!r}]" if error.key else ""
        raise InputError(
            f"{file} holds pickled objects, and reading those can run code. If you trust it, "
            f"convert each array in this way: numpy.savez('plain.npz', *numpy.load({file!r}, "
            f"allow_pickle=True, encoding='latin1'){part})"
        ) from error
