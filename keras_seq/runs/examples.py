"""The few inputs that a run keeps, so that a later export can be checked on them."""

import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias, TypeVar

import numpy as np

from keras_seq.data.storage import replacing
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder

KEPT, GIVEN = 4, 64  # how many are taken from a run's data, and from data given for the purpose
MADE_UP_TEXTS = ["The first of 3 examples.", "Übrigens: кот, 猫 & café!", "a"]

Example: TypeAlias = dict[str, np.ndarray]  # one input, without a batch axis or a label
Item = TypeVar("Item")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` of them, from the first to the last."""
    places = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[round(place)] for place in places]


def with_texts(texts: Sequence[str], count: int, longest: int) -> list[Example]:
    return [
        {"text": np.array(x[:longest].encode(errors="replace").decode())}
        for x in spread(texts, count)
    ]


def texts_of(examples: Sequence[Example]) -> list[str]:
    return [str(example["text"]) for example in examples]


def keep(examples: Sequence[Example], folder: RunFolder) -> None:
    arrays = {f"{row}/{x}": y for row, example in enumerate(examples) for x, y in example.items()}
    with replacing(_path(folder)) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)  # type: ignore[arg-type]


def kept(folder: RunFolder) -> list[Example]:
    if not (path := _path(folder)).exists():
        return []
    found: dict[str, Example] = {}
    try:
        with np.load(path, allow_pickle=False) as arrays:
            for key in arrays:
                row, _, name = key.partition("/")
                found.setdefault(row, {})[name] = arrays[key]
    except (EOFError, NotImplementedError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path}: {error}. Delete it, or give examples.") from error
    return list(found.values())


def _path(folder: RunFolder) -> Path:
    return folder.logs / "examples.npz"  # with all else that shows the user's data
