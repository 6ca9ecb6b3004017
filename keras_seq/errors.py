"""The errors that a user can mend."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """Bad data, a bad option or a bad folder. The message names the cause and the remedy."""


class DivergedError(InputError):
    """Training stopped because the loss was not finite. The run holds the last good weights."""


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        listed = ", ".join(repr(choice) for choice in choices)
        raise InputError(f"{name}={value!r} is not known. Choose one of {listed}.")


def check_number(
    name: str,
    value: object,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
    whole: bool = False,
) -> None:
    """Raise `InputError` unless `value` is a finite number inside the given bounds."""
    if (
        isinstance(value, Integral if whole else Real)
        and not isinstance(value, bool)
        and math.isfinite(number := float(value))
        and (at_least is None or number >= at_least)
        and (above is None or number > above)
        and (at_most is None or number <= at_most)
        and (below is None or number < below)
    ):
        return
    bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
    wanted = " and ".join(
        f"{word} {bound:,}" for word, bound in bounds.items() if bound is not None
    )
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{name}={value!r} cannot be used. Give {kind} that is {wanted or 'finite'}.")
