"""TensorFlow's settings for GPUs, which hold for the whole process."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from keras_seq._process import reference_counted


def grow_memory() -> None:
    """Allocate GPU memory as needed, not nearly all at once. Call this before the first op."""
    import tensorflow as tf

    for gpu in tf.config.get_visible_devices("GPU"):
        with suppress(RuntimeError, ValueError):  # the user's program has set the GPU up already
            tf.config.experimental.set_memory_growth(gpu, True)


def rounds_to_tf32() -> bool:
    """Whether there is a GPU that may round the operands of float32 products to ten bits."""
    import tensorflow as tf

    enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    return enabled and bool(tf.config.get_visible_devices("GPU"))


@reference_counted
@contextmanager
def without_tf32() -> Iterator[None]:
    """Use full float32 products in everything that runs or is compiled inside."""
    import tensorflow as tf

    enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(enabled)


def exact_matmul_dtype(dtype: str) -> str:
    """A dtype whose products are at least as exact as `dtype`'s, even on a GPU with TF32."""
    import keras

    on_tensorflow = keras.backend.backend() == "tensorflow"
    return "float64" if dtype == "float32" and on_tensorflow and rounds_to_tf32() else dtype
