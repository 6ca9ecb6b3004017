"""One layer's forward and backward pass as a user writes it, in TensorFlow and in PyTorch."""

import re
from collections.abc import Callable
from pathlib import Path

import task_settings  # noqa: F401

# isort: split
import keras
import numpy as np
import tensorflow as tf

STEPS = 128
SIZES = ((32, 64, 64), (64, 64, 256), (64, 128, 512))  # batch, inputs, units

tf.get_logger().setLevel("ERROR")


def random_inputs(batch: int, features: int, steps: int = STEPS) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((batch, steps, features), np.float32)


def tensorflow_pass(layer: keras.Layer, values: np.ndarray, xla: bool = False) -> Callable:
    """The gradients of the outputs' sum, for the weights and the inputs."""
    inputs = tf.constant(values)
    layer.build(inputs.shape)

    @tf.function(jit_compile=xla)
    def gradients(inputs: tf.Tensor) -> list[tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            loss = tf.reduce_sum(layer(inputs))
        return tape.gradient(loss, [inputs, *layer.trainable_weights])

    return finished(lambda: gradients(inputs))


def finished(run: Callable) -> Callable:
    """`run`, and then a wait for the GPU if there is one."""
    if not tf.config.get_visible_devices("GPU"):
        return run
    return lambda: (run(), tf.test.experimental.sync_devices())


def docs_cell() -> type:
    """The cell of docs/own-cell.md, as it stands there."""
    page = (Path(__file__).parents[1] / "docs/own-cell.md").read_text(encoding="utf-8")
    names = {"__name__": "page"}
    exec(re.findall(r"^```python\n(.*?)^```", page, re.DOTALL | re.MULTILINE)[0], names)
    return names["PeepholeCell"]
