"""TensorFlow's settings for GPUs, which hold for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from keras_seq._process import shared


def grow_memory() -> None:
    """Take GPU memory as it is needed, and not nearly all at once. Call it before the first op."""
    import tensorflow as tf

    for gpu in tf.config.get_visible_devices("GPU"):
        with suppress(RuntimeError, ValueError):  # the user's program has set the GPU up already
            tf.config.experimental.set_memory_growth(gpu, True)


def rounds_to_tf32() -> bool:
    """Whether there is a GPU that may round the operands of float32 products to ten bits."""
    import tensorflow as tf

    enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    return enabled and bool(tf.config.get_visible_devices("GPU"))


@shared
@contextmanager
def without_tf32() -> Iterator[None]:
    """Multiply float32 in full, in all that runs or is compiled inside."""
    import tensorflow as tf

    enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(enabled)


def unrounded_dtype(dtype: str) -> str:
    """The dtype in which a product is at least as exact as `dtype`, whatever the GPU's settings."""
    import keras

    on_tensorflow = keras.backend.backend() == "tensorflow"
    return "float64" if dtype == "float32" and on_tensorflow and rounds_to_tf32() else dtype
