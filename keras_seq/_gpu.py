"""TensorFlow's settings for GPUs, which hold for the whole process."""

from contextlib import suppress


def grow_memory() -> None:
    """Take GPU memory as it is needed, and not nearly all at once. Call it before the first op."""
    import tensorflow as tf

    for gpu in tf.config.get_visible_devices("GPU"):
        with suppress(RuntimeError, ValueError):  # the user's program has set the GPU up already
            tf.config.experimental.set_memory_growth(gpu, True)


def disable_tf32() -> None:
    """Multiply float32 in full. By default a GPU rounds the operands to ten bits."""
    import tensorflow as tf

    if tf.config.get_visible_devices("GPU"):
        tf.config.experimental.enable_tensor_float_32_execution(False)
