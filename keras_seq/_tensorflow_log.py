"""Removes the lines of TensorFlow's C++ log that report no fault, and lets all others through."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from keras_seq._process import shared

# These come whatever the log level is, or at the level of errors.
_CHATTER = re.compile(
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
def stderr_into(file: IO[bytes]) -> Iterator[None]:
    """By its descriptor, which is what C++ code writes to."""
    original = os.dup(2)
    os.dup2(file.fileno(), 2)
    try:
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@shared
@contextmanager
def without_chatter() -> Iterator[None]:
    """The rest is written at the end. `TF_CPP_MIN_LOG_LEVEL=0` asks for everything."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "0":
        yield
        return
    with tempfile.TemporaryFile() as captured:
        try:
            with stderr_into(captured):
                yield
        finally:
            captured.seek(0)
            os.write(2, _CHATTER.sub(b"", captured.read()))


@functools.cache
def skip_onednn_notice() -> None:
    """The first time that oneDNN leaves an op to Eigen, it logs that as an error. So cause it here.

    This runs an op, so the devices must have been set up.
    """
    import tensorflow as tf

    from keras_seq._tracing import traced

    with without_chatter(), tf.init_scope(), tf.device("CPU:0"):
        traced(lambda values: tf.transpose(values))(tf.constant([[0, 0], [0, 0]]))
