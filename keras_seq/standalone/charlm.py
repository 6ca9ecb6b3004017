"""Turns texts into the inputs of a character model's model.onnx. It needs only NumPy.

(scores,) = session.run(["log_probability"], encode(["The cat"]))
"""

from collections.abc import Iterable

import numpy as np

from .inputs import check_sentences, resolve_state
from .tables import load_tables
from .unicode import to_nfc

PADDING = -1


def encode(texts: Iterable[str], state: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """The inputs for a batch of texts, which go on from an earlier call's `next_state` if given."""
    tables = load_tables()
    texts = check_sentences(texts, str, noun="text")
    rows = [text.replace("\r\n", "\n").replace("\r", "\n") for text in texts]
    rows = list(map(to_nfc, rows)) if tables["normalize_unicode"] else rows
    code_points = np.full((len(rows), max(map(len, rows), default=0)), PADDING, np.int64)
    for padded, text in zip(code_points, rows, strict=True):
        padded[: len(text)] = list(map(ord, text))
    return {
        "code_points": code_points,
        "state": resolve_state(state, len(rows), tables["state_size"]),
    }
