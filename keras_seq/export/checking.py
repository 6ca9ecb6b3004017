"""Compares an export's outputs with its model's."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
import tensorflow as tf

from keras_seq._compat import all_layers
from keras_seq.errors import InputError

TOLERANCE = 1e-3
FROM_FLOAT64_TOLERANCE = 1e-2  # for LiteRT, if the model preprocesses raw values in float64
_LOW_PRECISION_TOLERANCE = 5e-2  # for 16-bit floats, or a GPU's TF32
_PERTURBATION = 1e-6  # relative to a weight; about ten times float32's rounding error

# Runs a signature of the export on named inputs. Its strings come back as `str`.
SignatureCaller: TypeAlias = Callable[..., dict[str, np.ndarray]]


class MismatchError(InputError):
    """An export's outputs differ from its model's."""


class Pair(NamedTuple):
    """One output of the export, and the model's output for the same input."""

    name: str
    actual: Any
    expected: Any
    unit: Any = 1.0  # differences are divided by this, so that 1 means completely wrong

    @property
    def differences(self) -> np.ndarray:
        actual, expected = np.atleast_1d(self.actual, self.expected)
        if actual.shape != expected.shape:
            return np.full(1, np.inf)
        if expected.dtype.kind != "f":
            return (actual != expected).astype(float)
        with np.errstate(all="ignore"):
            relative = np.where(actual == expected, 0, np.abs(actual - expected) / self.unit)
        # Ignore values that are not finite in the model itself, as after diverging.
        return np.where(np.isfinite(expected), np.where(np.isnan(relative), np.inf, relative), 0)


Comparison: TypeAlias = Callable[[SignatureCaller], Iterable[Pair]]


def compute_max_differences(pairs: Iterable[Pair]) -> dict[str, float]:
    differences: dict[str, float] = defaultdict(float)
    for pair in pairs:
        differences[pair.name] = max(differences[pair.name], float(pair.differences.max(initial=0)))
    return differences


def check_outputs(
    model: keras.Model,
    compare: Comparison,
    call: SignatureCaller,
    export_name: str,
    remedy: str,
    tolerance: float = TOLERANCE,
) -> float:
    """Return the largest difference, or raise `MismatchError` if rounding cannot explain it."""
    pairs = list(compare(call))
    differences = compute_max_differences(pairs)
    if _is_low_precision(model):
        tolerance = _LOW_PRECISION_TOLERANCE
    if too_large := [name for name, difference in differences.items() if difference > tolerance]:
        # A chaotic recurrence, or a readout whose terms cancel, magnifies any rounding.
        with _perturbed_weights(model):
            reruns = zip(pairs, compare(call), strict=False)
            sensitivity = compute_max_differences(
                old._replace(actual=new.expected) for old, new in reruns
            )
        for name in (x for x in too_large if differences[x] > tolerance + 3 * sensitivity[x]):
            raise MismatchError(
                f"{export_name} does not answer as its model does: {name} differs by "
                f"{differences[name]:.2g}, and {tolerance:g} is allowed. It has not been written. "
                f"The trained model and any earlier export are unchanged. {remedy}"
            )
        name = too_large[0]
        warnings.warn(
            f"{export_name} differs from its model by {differences[name]:.2g} in {name}, but the "
            "model moves as far when its weights are rounded. Expect other answers on other "
            "machines.",
            stacklevel=2,
        )
    return min(max(differences.values()), float(np.finfo("f").max))  # JSON has no infinity


def has_clear_argmax(probabilities: np.ndarray) -> np.ndarray:
    """True where the top probability leads by enough that rounding cannot change the argmax."""
    ordered = np.sort(np.insert(probabilities, 0, 0, axis=-1), axis=-1)
    return ordered[..., -1] - ordered[..., -2] > 1e-5


def _is_low_precision(model: keras.Model) -> bool:
    has_16_bits = any(x.compute_dtype in ("float16", "bfloat16") for x in all_layers(model))
    return has_16_bits or bool(tf.config.get_visible_devices("GPU"))


@contextmanager
def _perturbed_weights(model: keras.Model) -> Iterator[None]:
    rng = np.random.default_rng(0)
    originals = [(weight, weight.numpy()) for weight in model.weights if weight.dtype == "float32"]
    try:
        for weight, values in originals:
            weight.assign(values * rng.normal(1, _PERTURBATION, values.shape))
        yield
    finally:
        for weight, values in originals:
            weight.assign(values)
