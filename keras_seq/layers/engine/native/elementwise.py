"""TensorFlow's elementwise ops, built from the few primitives that the compiler knows."""

import math
from collections.abc import Callable
from functools import partial

from keras_seq.layers.engine.native.nodes import Node, Operand, apply, constant, select

exp, expm1, log, sqrt, tanh, sigmoid, floor, equal, sin, cos, stop_gradient = (
    partial(apply, op)
    for op in "exp expm1 log sqrt tanh sigmoid floor equal sin cos stop_gradient".split()  # noqa: SIM905
)
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
# Formula 7.1.26 of Abramowitz and Stegun, whose error is below 1.5e-7.
_ERFC_P, _ERFC_TERMS = (
    0.3275911,
    (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592),
)
_MAX_MULTIPLIED_POWER = 8  # integer powers up to this become repeated multiplications


# Every comparison with NaN is false, so the false branches below propagate NaN.


def maximum(x: Node, y: Node) -> Node:
    return select(x < y, y, select(equal(y, y), x, y))


def minimum(x: Node, y: Node) -> Node:
    return select(x > y, y, select(equal(y, y), x, y))


def sign(x: Node) -> Node:
    return select(x < 0, -1, select(x > 0, 1, stop_gradient(x)))


def absolute(x: Node) -> Node:
    return x * sign(x)


def truncate(x: Node) -> Node:
    return stop_gradient(sign(x) * floor(absolute(x)))


def relu(x: Node) -> Node:
    return select(x <= 0, 0, x)


def relu6(x: Node) -> Node:
    # One condition, so that the backward pass has one array to save.
    return select((x <= 0) + (x >= 6), select(x >= 6, 6, 0), x)


def elu(x: Node, alpha: float = 1.0) -> Node:
    return select(x < 0, alpha * expm1(select(x < 0, x, 0)), x)


def log1p(x: Node) -> Node:
    """The second term restores what rounding took from 1 + x."""
    total = x + 1
    return log(total) + stop_gradient(select(absolute(x) < 1, (x - (total - 1)) / total, 0))


def softplus(x: Node) -> Node:
    return select(x < 0, 0, x) + log1p(exp(select(x < 0, x, -x)))


def erfc(x: Node) -> Node:
    size = select(x < 0, -x, x)
    t = 1 / (1 + _ERFC_P * size)
    series: Operand = 0.0
    for term in _ERFC_TERMS:
        series = t * (series + term)
    tail = series * exp(-size * size)
    return select(x < 0, 2 - tail, tail)


def power(x: Node, y: Node) -> Node:
    exponent = float(y.data) if y.op == "constant" else math.nan
    if exponent in range(1, _MAX_MULTIPLIED_POWER + 1):
        return math.prod([x] * (int(exponent) - 1), start=x)
    return apply("power", x, y)


ELEMENTWISE: dict[str, Callable[..., Node]] = {
    "Abs": absolute,
    "Add": Node.__add__,
    "AddN": lambda first, *rest: sum(rest, first),
    "AddV2": Node.__add__,
    "BiasAdd": Node.__add__,
    "Ceil": lambda x: -floor(-x),
    "Cos": cos,
    "Cosh": lambda x: (exp(x) + exp(-x)) * 0.5,
    "DivNoNan": lambda x, y: select(equal(y, 0), 0, x / select(equal(y, 0), 1, y)),
    "Elu": elu,
    "Equal": equal,
    "Erf": lambda x: 1 - erfc(x),
    "Erfc": erfc,
    "Exp": exp,
    "Expm1": expm1,
    "Floor": floor,
    "Greater": Node.__gt__,
    "GreaterEqual": Node.__ge__,
    "IsFinite": lambda x: absolute(x) < math.inf,
    "IsInf": lambda x: equal(absolute(x), math.inf),
    "IsNan": lambda x: equal(equal(x, x), 0),
    "Less": Node.__lt__,
    "LessEqual": Node.__le__,
    "Log": log,
    "Log1p": log1p,
    "LogicalAnd": Node.__mul__,
    "LogicalNot": lambda x: equal(x, 0),
    "LogicalOr": lambda x, y: x + y > 0,
    "Maximum": maximum,
    "Minimum": minimum,
    "Mul": Node.__mul__,
    "Neg": Node.__neg__,
    "NotEqual": lambda x, y: equal(equal(x, y), 0),
    "OnesLike": lambda x: constant(1, x.width),
    "Pow": power,
    "RealDiv": Node.__truediv__,
    "Reciprocal": lambda x: 1 / x,
    "Relu": relu,
    "Relu6": relu6,
    "Rsqrt": lambda x: 1 / sqrt(x),
    "SelectV2": select,
    "Selu": lambda x: _SELU_SCALE * elu(x, _SELU_ALPHA),
    "Sigmoid": sigmoid,
    "Sign": sign,
    "Sin": sin,
    "Sinh": lambda x: (expm1(x) - expm1(-x)) * 0.5,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + absolute(x)),
    "Sqrt": sqrt,
    "Square": lambda x: x * x,
    "SquaredDifference": lambda x, y: (x - y) * (x - y),
    "StopGradient": stop_gradient,
    "Sub": Node.__sub__,
    "Tanh": tanh,
    "ZerosLike": lambda x: constant(0, x.width),
}
