"""Checks what a caller gives."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np


def check_sentences(
    sentences: Any, *kinds: type, noun: str = "sentence", error: type[Exception] = ValueError
) -> list[Any]:
    """Each must be of one of `kinds`: `str` for raw text, or `list` for tokens."""
    wanted = " or ".join("a string" if kind is str else "a list of tokens" for kind in kinds)
    is_table = isinstance(sentences, Mapping) or hasattr(sentences, "columns")
    if is_table or isinstance(sentences, str | bytes) or not isinstance(sentences, Iterable):
        raise error(f"Give a list of {noun}s, each {wanted}. One is [{noun}].")
    items = [
        x if isinstance(x, str | bytes) or not isinstance(x, Iterable) else list(x)
        for x in sentences
    ]
    for index, item in enumerate(items):
        if not isinstance(item, kinds):
            raise error(f"{noun.title()} {index} is {item!r:.60}. Give {wanted}.")
        for token in item if isinstance(item, list) else ():
            if not isinstance(token, str) or not token:
                raise error(
                    f"{noun.title()} {index} has the token {token!r:.60}. "
                    "A token must be a string, and not empty."
                )
    return items


def resolve_state(state: np.ndarray | None, rows: int, size: int) -> np.ndarray:
    """The given state, or that of new sequences."""
    if state is None:
        return np.zeros((rows, size), np.float32)
    if np.shape(state) != (rows, size):
        raise ValueError(f"state is {np.shape(state)}. Give a row for each input: {rows, size}.")
    return state


def replace_surrogates(text: str) -> str:
    """A lone surrogate, which UTF-8 cannot encode, becomes a question mark and keeps its place."""
    return text if text.isascii() else text.encode(errors="replace").decode()
