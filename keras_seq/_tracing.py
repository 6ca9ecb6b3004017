"""`tf.function` as this package uses it."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq._compat import disable_retracing_warning


def tf_function(function: Callable[..., Any], signature: Any = None, **options: Any) -> Any:
    """`tf.function` without AutoGraph, and without the warning about frequent retracing."""
    graph = tf.function(function, signature, autograph=False, **options)
    disable_retracing_warning(graph)
    return graph
