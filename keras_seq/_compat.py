"""The private TensorFlow names that the engine needs. tests/test_compat.py checks each."""

import tensorflow as tf

# Writes in place inside an XLA loop, where a `TensorArray` is stacked on one axis only.
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_dynamic_update_slice

# Tells whether a tape is watching, so that inference keeps no activations.
from tensorflow.python.eager.record import should_record_backprop

# Lets the XLA loops replace an activation with its saved value while a step is traced.
from tensorflow.python.framework import op_callbacks

__all__ = ["op_callbacks", "should_record_backprop", "tracing_for_xla", "xla_dynamic_update_slice"]


def tracing_for_xla() -> bool:
    """Whether this is inside a function with `jit_compile=True`."""
    return tf.inside_function() and tf.__internal__.get_enclosing_xla_context() is not None
