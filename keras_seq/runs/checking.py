"""Measures how far an export's answers lie from its model's."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from keras_seq.errors import InputError

TOLERANCE = 1e-3
FROM_FLOAT64_TOLERANCE = 1e-2  # for LiteRT, where the model works on raw values in float64
_NARROW_TOLERANCE = 5e-2  # for a model that multiplies in 16 bits, or in a GPU's 19
_NUDGE = 1e-6  # of a weight: some ten times float32's rounding

# Runs a signature of the export on named inputs. Its strings come back as `str`.
Call: TypeAlias = Callable[..., dict[str, np.ndarray]]


class MismatchError(InputError):
    """An export does not answer as its model does."""


class Pair(NamedTuple):
    """One output of the export, and what the model says."""

    name: str
    found: Any
    expected: Any
    unit: Any = 1.0  # a difference of this size is a wholly wrong answer

    @property
    def differences(self) -> np.ndarray:
        found, expected = np.atleast_1d(self.found, self.expected)
        if found.shape != expected.shape:
            return np.full(1, np.inf)
        if expected.dtype.kind != "f":
            return (found != expected).astype(float)
        with np.errstate(all="ignore"):
            apart = np.where(found == expected, 0, np.abs(found - expected) / self.unit)
        # Where the model itself has no number, as after diverging, there is nothing to miss.
        return np.where(np.isfinite(expected), np.where(np.isnan(apart), np.inf, apart), 0)


Comparison: TypeAlias = Callable[[Call], Iterable[Pair]]


def largest(pairs: Iterable[Pair]) -> dict[str, float]:
    found: dict[str, float] = defaultdict(float)
    for pair in pairs:
        found[pair.name] = max(found[pair.name], float(pair.differences.max(initial=0)))
    return found


def check(
    model: keras.Model,
    compared: Comparison,
    call: Call,
    what: str,
    remedy: str,
    tolerance: float = TOLERANCE,
) -> float:
    """The largest difference, if rounding explains it. `what` names the export in the error."""
    pairs = list(compared(call))
    found, tolerance = largest(pairs), _NARROW_TOLERANCE if _narrow(model) else tolerance
    if far := [name for name, difference in found.items() if difference > tolerance]:
        # A chaotic recurrence, or a readout whose terms cancel, magnifies any rounding.
        with _nudged(model):
            again = zip(pairs, compared(call), strict=False)
            own = largest(old._replace(found=new.expected) for old, new in again)
        for name in (x for x in far if found[x] > tolerance + 3 * own[x]):
            raise MismatchError(
                f"{what} does not answer as its model does: {name} differs by {found[name]:.2g}, "
                f"and {tolerance:g} is allowed. It has not been written. The trained model and "
                f"any earlier export are whole. {remedy}"
            )
        warnings.warn(
            f"{what} differs from its model by {found[far[0]]:.2g} in {far[0]}, but the model "
            "moves as far when its weights are rounded. Expect other answers on other machines.",
            stacklevel=2,
        )
    return min(max(found.values()), float(np.finfo("f").max))  # JSON has no infinity


def decided(probabilities: np.ndarray) -> np.ndarray:
    """Where the best along the last axis leads by so much that rounding cannot change it."""
    ordered = np.sort(np.insert(probabilities, 0, 0, axis=-1), axis=-1)
    return ordered[..., -1] - ordered[..., -2] > 1e-5


def _narrow(model: keras.Model) -> bool:
    halved = any(x.compute_dtype in ("float16", "bfloat16") for x in model._flatten_layers())
    return halved or bool(tf.config.get_visible_devices("GPU"))


@contextmanager
def _nudged(model: keras.Model) -> Iterator[None]:
    random = np.random.default_rng(0)
    kept = [(weight, weight.numpy()) for weight in model.weights if weight.dtype == "float32"]
    try:
        for weight, values in kept:
            weight.assign(values * random.normal(1, _NUDGE, values.shape))
        yield
    finally:
        for weight, values in kept:
            weight.assign(values)
