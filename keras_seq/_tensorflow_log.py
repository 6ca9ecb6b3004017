"""Filters the harmless lines out of TensorFlow's C++ log."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from keras_seq._process import reference_counted

# The log level cannot hide these: they ignore it, or are logged as errors.
_HARMLESS_LINES = re.compile(
    rb"""^(
        WARNING:\ All\ log\ messages\ before\ absl
      | I\d{4}\ \d\d:\d\d:
      | To\ enable\ the\ following\ instructions:
      | E\d{4}\ .*oneDNN\ supports\ \w+\ only\ on\ platforms\ with
      # The machine has no NVIDIA driver, or no visible GPU.
      | E\d{4}\ .*cuInit:\ (UNKNOWN\ ERROR\ \(303\)|CUDA_ERROR_NO_DEVICE)
    ).*\n(===\ Source\ Location\ Trace.*\n(\S+:\d+\r?\n)*(\r?\n)?)?""",
    re.MULTILINE | re.VERBOSE,
)


@contextmanager
def redirect_stderr_fd(file: IO[bytes]) -> Iterator[None]:
    """Redirect file descriptor 2, which C++ code writes to directly, into `file`."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@reference_counted
@contextmanager
def filter_tensorflow_log() -> Iterator[None]:
    """Capture stderr, and write it at the end without the harmless lines.

    `TF_CPP_MIN_LOG_LEVEL=0` turns the filter off.
    """
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
        yield
        return
    with tempfile.TemporaryFile() as captured:
        try:
            with redirect_stderr_fd(captured):
                yield
        finally:
            captured.seek(0)
            os.write(2, _HARMLESS_LINES.sub(b"", captured.read()))


@functools.cache
def skip_onednn_notice() -> None:
    """Trigger and hide the error that oneDNN logs the first time it leaves an op to Eigen.

    This runs an op, so the devices must have been set up.
    """
    import tensorflow as tf

    from keras_seq._tracing import tf_function

    with filter_tensorflow_log(), tf.init_scope(), tf.device("CPU:0"):
        tf_function(lambda values: tf.transpose(values))(tf.constant([[0, 0], [0, 0]]))
