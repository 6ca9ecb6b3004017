"""Refuses a step that cannot fit. Linux would hand the memory out, and kill the process later."""

import math
import os
from contextlib import closing
from pathlib import Path

import keras
import tensorflow as tf

from keras_seq.errors import InputError
from keras_seq.layers.engine.recurrence import BLOCK
from keras_seq.layers.placement import on_gpu

_DEVICE_COPIES = 4  # of a weight: itself, its gradient and two moments
_HOST_COPIES = 2  # the best so far and the mean
_ARRAYS_A_STATE = 3  # the state, the activations and their gradients
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(model: keras.Model, state_bytes: int, recompute: bool) -> None:
    """`state_bytes` is the size of every state at every step of one batch."""
    recompute = recompute or any(getattr(x, "recompute", False) for x in model._flatten_layers())
    gpu = on_gpu()
    copies = _DEVICE_COPIES if gpu else _DEVICE_COPIES + _HOST_COPIES
    weights = copies * 4 * sum(math.prod(x.shape) for x in model.trainable_weights)
    states = state_bytes / BLOCK if recompute else state_bytes * _ARRAYS_A_STATE
    if weights > states:
        remedy = "Most is for the weights, so lower units or layers."
    else:
        remedy = f"{'Lower' if recompute else 'Set recompute, or lower'} batch_size or truncation."
    check_room(weights + states, remedy, gpu)


def check_room(needed: float, remedy: str, gpu: bool = False) -> None:
    if needed > (limit := _gpu_limit() if gpu else _host_limit()):
        raise InputError(
            f"A training step would need {needed / 1e9:,.1f} GB of {'GPU ' if gpu else ''}memory "
            f"or more, and there is {limit / 1e9:,.1f} GB. {remedy}"
        )


def _gpu_limit() -> float:
    """What TensorFlow may take of the largest GPU. Only a session tells."""
    with closing(tf.compat.v1.Session(graph=tf.Graph())) as session:
        devices = session.list_devices()
    return max((x.memory_limit_bytes for x in devices if x.device_type == "GPU"), default=math.inf)


def _host_limit() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(machine, int(container)) if container.isdigit() else machine
