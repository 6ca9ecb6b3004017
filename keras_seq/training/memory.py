"""Checks that a step fits in memory, since Linux would overcommit and kill the process later."""

import math
import os
from contextlib import closing
from pathlib import Path

import keras
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq.errors import InputError
from keras_seq.layers.engine import on_gpu
from keras_seq.layers.engine.recurrence import BLOCK

_DEVICE_COPIES = 4  # of a weight: itself, its gradient and two moments
_HOST_COPIES = 2  # the best weights and the tail average
_ARRAYS_PER_STATE = 3  # the state, the activations and their gradients
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(model: keras.Model, state_bytes: int, recompute: bool) -> None:
    """`state_bytes` is the size of all states at all timesteps of one batch."""
    recompute = recompute or any(getattr(x, "recompute", False) for x in all_layers(model))
    gpu = on_gpu()
    copies = _DEVICE_COPIES if gpu else _DEVICE_COPIES + _HOST_COPIES
    weight_bytes = copies * 4 * sum(math.prod(x.shape) for x in model.trainable_weights)
    activation_bytes = state_bytes / BLOCK if recompute else state_bytes * _ARRAYS_PER_STATE
    if weight_bytes > activation_bytes:
        remedy = "Most is for the weights, so lower units or layers."
    else:
        remedy = f"{'Lower' if recompute else 'Set recompute, or lower'} batch_size or truncation."
    check_memory_available(weight_bytes + activation_bytes, remedy, gpu)


def check_memory_available(needed_bytes: float, remedy: str, gpu: bool = False) -> None:
    if needed_bytes > (limit := _gpu_limit() if gpu else _host_limit()):
        kind = "GPU memory" if gpu else "memory"
        raise InputError(
            f"A training step would need {needed_bytes / 1e9:,.1f} GB of {kind} "
            f"or more, and there is {limit / 1e9:,.1f} GB. {remedy}"
        )


def _gpu_limit() -> float:
    """The bytes that TensorFlow may use on the largest GPU. Only a v1 session reports this."""
    with closing(tf.compat.v1.Session(graph=tf.Graph())) as session:
        devices = session.list_devices()
    return max((x.memory_limit_bytes for x in devices if x.device_type == "GPU"), default=math.inf)


def _host_limit() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(machine, int(container)) if container.isdigit() else machine
