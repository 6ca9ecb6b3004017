"""The few inputs on which an export is checked. They are never stored."""

from collections.abc import Sequence
from typing import TypeAlias, TypeVar

import numpy as np

MAX_RUN_EXAMPLES = 4  # from a run's own data
MAX_USER_EXAMPLES = 64  # from the data that a user gives as `examples`
SYNTHETIC_TEXTS = ["The first of 3 examples.", "Übrigens: кот, 猫 & café!", "a"]

Example: TypeAlias = dict[str, np.ndarray]  # one input, without a batch axis or a label
Item = TypeVar("Item")


def sample_evenly(items: Sequence[Item], count: int) -> list[Item]:
    """Up to `count` items, evenly spaced from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(count, len(items)))
    return [items[round(position)] for position in positions]


def texts_to_examples(texts: Sequence[str], count: int, max_length: int) -> list[Example]:
    return [
        {"text": np.array(x[:max_length].encode(errors="replace").decode())}
        for x in sample_evenly(texts, count)
    ]


def examples_to_texts(examples: Sequence[Example]) -> list[str]:
    return [str(example["text"]) for example in examples]
