"""Refuses a step that cannot fit. Linux would hand the memory out, and kill the process later."""

import math
import os
from pathlib import Path

import keras

from keras_seq.errors import InputError
from keras_seq.layers.engine.timeline import CHAINED_BLOCK

_COPIES_OF_A_WEIGHT = 6  # itself, its gradient, two moments, the best so far and the mean
_ARRAYS_A_STATE = 3  # the state, the activations and their gradients
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_fits(model: keras.Model, state_bytes: int, recompute: bool) -> None:
    """`state_bytes` is the size of every state at every step of one batch."""
    recompute = recompute or any(getattr(x, "recompute", False) for x in model._flatten_layers())
    weights = _COPIES_OF_A_WEIGHT * 4 * sum(math.prod(x.shape) for x in model.trainable_weights)
    states = state_bytes / CHAINED_BLOCK if recompute else state_bytes * _ARRAYS_A_STATE
    if weights > states:
        remedy = "Most is for the weights, so lower units or layers."
    else:
        remedy = f"{'Lower' if recompute else 'Set recompute, or lower'} batch_size or truncation."
    check_room(weights + states, remedy)


def check_room(needed: float, remedy: str) -> None:
    if needed > (limit := _limit()):
        raise InputError(
            f"A training step would need {needed / 1e9:,.1f} GB of memory or more, and there is "
            f"{limit / 1e9:,.1f} GB. {remedy}"
        )


def _limit() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    container = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    return min(machine, int(container)) if container.isdigit() else machine
