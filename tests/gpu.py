"""What can be checked of a GPU's code path without a GPU."""

import tensorflow as tf


def host_waits(function, *arguments):
    """How many ops of an XLA function would make a GPU wait for the host inside a loop.

    XLA copies to the host the condition of each loop whose trip count it does not know, and the
    choice of each branch.
    """
    program = function.experimental_get_compiler_ir(*arguments)(stage="optimized_hlo")
    called, entry = program.split("\nENTRY ")
    loops = [line for line in (called + entry).splitlines() if " while(" in line]
    assert loops
    return sum("known_trip_count" not in loop for loop in loops) + called.count(" conditional(")


def pretend_gpu(monkeypatch):
    """TensorFlow lists a GPU, and still runs everything on the CPU.

    Returns the list that each request for memory growth is added to.
    """
    growing = []
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: ["pretended"])
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {})
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", lambda *x: growing.append(x))
    return growing


def pretend_tf32(monkeypatch):
    """`tf.matmul` rounds float32 operands to ten bits, as on a GPU, unless that is turned off."""
    matmul, enabled = tf.matmul, tf.config.experimental.tensor_float_32_execution_enabled

    def rounded(values):
        values = tf.convert_to_tensor(values)
        if values.dtype != tf.float32 or not enabled():
            return values
        bits = tf.bitwise.bitwise_and(tf.bitcast(values, tf.int32) + 0x1000, -0x2000)
        return tf.bitcast(bits, tf.float32)

    monkeypatch.setattr(tf, "matmul", lambda a, b, *x, **y: matmul(rounded(a), rounded(b), *x, **y))
