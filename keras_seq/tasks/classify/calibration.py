"""The blend of the network and the n-grams before any validation text is seen."""

import numpy as np


def make_default_blend(has_ngrams: bool, multi_label: bool) -> np.ndarray:
    return np.array([0.5, 3.0 if multi_label else 1.5, 0.0] if has_ngrams else [1.0, 0.0, 0.0])
