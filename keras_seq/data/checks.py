"""What every reader uses to refuse data, to warn about it, and to judge it from a sample."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from keras_seq.errors import InputError


def warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def check_limit(
    place: str, count: int, limit: int, unit: str, remedy: str = "Use a part of it."
) -> None:
    if count > limit:
        raise InputError(f"{place}: the data is past the limit of {limit:,} {unit}. {remedy}")


def check_bytes(name: str, size: int, limit: int, remedy: str) -> None:
    if size > limit:
        raise InputError(f"{name} is past the limit of {limit >> 20:,} MiB. {remedy}")


def check_iterable(data: object, noun: str, remedy: str) -> None:
    if not isinstance(data, Iterable) or isinstance(data, bytes | Mapping):
        kind = "nothing" if data is None else f"the type {type(data).__name__}"
        raise InputError(f"Cannot read {noun} from {kind}. {remedy}")


def mostly(test: Callable[[Any], object], values: Iterable[Any]) -> bool:
    """Whether more than half of the values pass the test."""
    passed = [bool(test(value)) for value in values]
    return 2 * sum(passed) > len(passed)
