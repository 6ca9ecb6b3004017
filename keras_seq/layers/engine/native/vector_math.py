"""The elementwise ops of `nodes` as vector instructions, accurate to a few ULPs."""

import math
import operator
from collections.abc import Callable

from keras_seq.layers.engine.native.builder import F32, I32, Value

_ROUNDER = 1.5 * 2**23  # adding it rounds to an integer, and leaves that in the low bits
_LN2_HIGH = 355 / 512  # few bits, so that its product with an exponent is exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_SQRT_HALF_BITS = 0x3F3504F3


def _polynomial(x: Value, highest_first: list[float]) -> Value:
    total = x.coerce(highest_first[0])
    for coefficient in highest_first[1:]:
        total = total * x + coefficient
    return total


def _reduce_exp_range(x: Value) -> tuple[Value, Value]:
    """Return a power of two and a small p with exp(x) = power (1 + p), for x in [-88, 89]."""
    shifted = x * (1 / math.log(2)) + (_ROUNDER + _EXPONENT_BIAS)
    exponent = shifted - (_ROUNDER + _EXPONENT_BIAS)
    remainder = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    taylor = _polynomial(remainder, [1 / math.factorial(n) for n in range(7, 0, -1)])
    return (shifted.cast("bitcast", I32) << _MANTISSA_BITS).cast("bitcast", F32), remainder * taylor


def exp(x: Value) -> Value:
    power, p = _reduce_exp_range(x.clamp(-88, 89))  # these give 0 and infinity
    return power * (p + 1)


def _bounded_expm1(x: Value, bound: float) -> Value:
    power, p = _reduce_exp_range(x.clamp(-bound, bound))
    return power * p + (power - 1)


def expm1(x: Value) -> Value:
    return (x > 80).select(exp(x), _bounded_expm1(x, 80))


def tanh(x: Value) -> Value:
    growth = _bounded_expm1(x + x, 20)
    return growth / (growth + 2)


def log(x: Value) -> Value:
    """With x = m 2^e and m near 1, log m = 2 artanh((m - 1) / (m + 1))."""
    bits = x.cast("bitcast", I32)
    exponent = (bits - _SQRT_HALF_BITS) >> _MANTISSA_BITS
    m = (bits - (exponent << _MANTISSA_BITS)).cast("bitcast", F32)
    s = (m - 1) / (m + 1)
    series = s * _polynomial(s * s, [2 / n for n in (9, 7, 5, 3, 1)])
    result = (x < math.inf).select(exponent.cast("sitofp", F32) * math.log(2) + series, x)
    return (x > 0).select(result, x.equals(0).select(x.coerce(-math.inf), math.nan))


def maximum(x: Value, y: Value) -> Value:
    """The result is NaN if either argument is."""
    return (x < y).select(y, y.equals(y).select(x, y))


def _intrinsic(name: str) -> Callable[..., Value]:
    return lambda *args: args[0].builder.math(name, *args)


def _as_float(compare: Callable[[Value, Value], Value]) -> Callable[..., Value]:
    return lambda x, y: compare(x, y).select(x.coerce(1), 0)


INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "less": _as_float(operator.lt),
    "less_equal": _as_float(operator.le),
    "equal": _as_float(Value.equals),
    "select": lambda condition, x, y: (condition > 0).select(x, y),
    "stop_gradient": lambda x: x,
    "exp": exp,
    "expm1": expm1,
    "log": log,
    "tanh": tanh,
    "sigmoid": lambda x: 1 / (1 + exp(0 - x)),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "sin": _intrinsic("sin"),
    "cos": _intrinsic("cos"),
    "power": _intrinsic("pow"),
}
