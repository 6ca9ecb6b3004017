"""A text classifier's classes, and the weight of each text."""

from typing import TYPE_CHECKING

import numpy as np

from keras_seq.tasks.base import classes
from keras_seq.tasks.base.classes import chunk_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Classes(classes.Classes):
    UNIT = "texts"
    CHECK = "See that texts and labels are not swapped. Check label_column and format"
    TOO_MANY = "set label_separator if a cell holds several labels"


def compute_sample_weights(truth: "csr_array", class_weights: np.ndarray) -> np.ndarray:
    """The mean weight of each text's labels."""
    # A sparse product would round differently, and a stored run would not resume exactly.
    chunks = (truth[rows].toarray()[:, :-1] for rows in chunk_rows(*truth.shape))
    totals = np.concatenate([np.einsum("tc,c->t", x, class_weights.astype("f")) for x in chunks])
    counts = truth[:, :-1].sum(axis=1)
    return np.where(counts, totals / np.maximum(counts, 1), 1).astype("f")
