"""Isolates a run's use of the global random generators from the caller's.

Keras's initialisers draw their seeds from Python's global generator, and a user's cell may draw
from any, so a run cannot simply pass a generator around.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from keras_seq import _compat
from keras_seq._process import preserve_random_state


@contextmanager
def forked_generators() -> Iterator[None]:
    """Restore the generators of Python, NumPy, TensorFlow and Keras on exit."""
    with (
        preserve_random_state(),
        _compat.forked_tensorflow_generator(),
        _compat.forked_keras_generator(),
    ):
        yield


def seed_generators(seed: int) -> None:
    """`keras.utils.set_random_seed`, for use inside `forked_generators`."""
    random.seed(seed := int(seed))
    np.random.seed(seed)
    _compat.seed_tensorflow(seed)
    _compat.reset_keras_generator()
