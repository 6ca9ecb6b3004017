"""The few inputs on which an export is checked. They are never stored."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

OF_A_RUN, GIVEN = 4, 64  # how many are taken from a run's data, and from data given for the purpose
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
