"""Frees the graphs and the weights that TensorFlow would keep of a run that has ended."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from keras_seq._startup import load_keras


@contextmanager
def released() -> Iterator[None]:
    """Nothing that is traced inside may be differentiated afterwards."""
    load_keras()
    from tensorflow.python.framework.ops import _gradient_registry

    # Each traced custom gradient stays in here for good, and holds all that its graph refers to.
    gradients = _gradient_registry._registry
    before = set(gradients)
    try:
        yield
    finally:
        for name in gradients.keys() - before:
            if name.startswith("CustomGradient"):
                del gradients[name]
        gc.collect()
