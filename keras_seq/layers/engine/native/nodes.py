"""The expression graph of one step. A node stands for `width` float32 values in each row.

Equal expressions are the same object. The constructors keep a normal form, with `concat` only at
the top of an elementwise expression and `slice` only at its leaves. Each part of a `concat` is
thus one vector loop, however the cell splits and joins its values.
"""

import threading
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any
from weakref import WeakValueDictionary

# These read a whole row of their argument, which therefore has to be in memory first.
ROW_OPS = frozenset({"product", "lookup", "sum", "max", "cumsum", "argsort", "take", "put"})
_NOT_ELEMENTWISE = ROW_OPS | {"input", "constant", "slice", "concat", "broadcast"}


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """Make one with `node`. Whole numbers and booleans are floats too."""

    op: str
    args: tuple["Node", ...]
    width: int
    data: Any  # an input's name, a constant's text, a slice's start, or a row op's settings

    def __add__(self, other: "Operand") -> "Node":
        return apply("add", self, other)

    def __sub__(self, other: "Operand") -> "Node":
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> "Node":
        return apply("subtract", other, self)

    def __mul__(self, other: "Operand") -> "Node":
        return apply("multiply", self, other)

    def __truediv__(self, other: "Operand") -> "Node":
        return apply("divide", self, other)

    def __rtruediv__(self, other: float) -> "Node":
        return apply("divide", other, self)

    def __neg__(self) -> "Node":
        return self * -1

    def __lt__(self, other: "Operand") -> "Node":
        return apply("less", self, other)

    def __le__(self, other: "Operand") -> "Node":
        return apply("less_equal", self, other)

    def __gt__(self, other: "Operand") -> "Node":
        return apply("less", other, self)

    def __ge__(self, other: "Operand") -> "Node":
        return apply("less_equal", other, self)

    __radd__, __rmul__ = __add__, __mul__


Operand = Node | float
Name = tuple[str, int]  # the kind of an input, and its position among those of that kind

_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()
_interning = threading.Lock()


def node(op: str, args: Sequence[Node], width: int, data: Any = None) -> Node:
    key = op, tuple(args), int(width), data
    with _interning:
        return _interned.setdefault(key, Node(*key))


def input_node(kind: str, index: int, width: int) -> Node:
    return node("input", (), width, (kind, index))


def constant(value: float, width: int) -> Node:
    return node("constant", (), width, repr(float(value)))  # as text, since NaN equals nothing


def is_constant(values: Node, number: float) -> bool:
    return values.op == "constant" and float(values.data) == number


def is_elementwise(values: Node) -> bool:
    return values.op not in _NOT_ELEMENTWISE


def parts(values: Node) -> list[tuple[int, Node]]:
    """The first column and the expression of each part."""
    found = values.args if values.op == "concat" else (values,)
    return list(zip(accumulate((x.width for x in found), initial=0), found, strict=False))


def concat(values: Iterable[Node]) -> Node:
    flat = [part for x in values for _, part in parts(x) if part.width]
    return flat[0] if len(flat) == 1 else node("concat", flat, sum(x.width for x in flat))


def columns(values: Node, start: int, stop: int) -> Node:
    """`values[:, start:stop]`."""
    width = stop - start
    if width == values.width:
        return values
    if values.op == "concat":
        return concat(
            columns(part, max(start - first, 0), min(stop - first, part.width))
            for first, part in parts(values)
            if first < stop and start < first + part.width
        )
    done: dict[Node, Node] = {}

    def sliced(x: Node) -> Node:
        if x not in done:
            if is_elementwise(x):
                done[x] = node(x.op, [sliced(arg) for arg in x.args], width)
            elif x.op == "constant":
                done[x] = node(x.op, (), width, x.data)
            elif x.op == "broadcast":
                done[x] = broadcast(x.args[0], width)
            elif x.op == "slice":
                done[x] = node("slice", x.args, width, x.data + start)
            else:
                done[x] = node("slice", [x], width, start)
        return done[x]

    return sliced(values)


def broadcast(values: Operand, width: int) -> Node:
    """Repeat a number or a single column."""
    if not isinstance(values, Node):
        return constant(values, width)
    if values.width == width:
        return values
    assert values.width == 1
    if values.op == "constant":
        return constant(values.data, width)
    return node("broadcast", [values], width)


def apply(op: str, *operands: Operand) -> Node:
    """An elementwise op."""
    width = max(x.width for x in operands if isinstance(x, Node))
    args = [broadcast(x, width) for x in operands]
    cuts = sorted({width, *(first for x in args for first, _ in parts(x))})
    if len(cuts) > 2:
        return concat(apply(op, *(columns(x, *cut) for x in args)) for cut in pairwise(cuts))
    if op in ("add", "multiply"):
        neutral = 0 if op == "add" else 1
        for one, other in args, args[::-1]:
            if is_constant(one, neutral):
                return other
    return node(op, args, width)


def select(condition: Node, chosen: Operand, otherwise: Operand) -> Node:
    return apply("select", condition, chosen, otherwise)


def reduce(op: str, values: Node) -> Node:
    """The "sum" or the "max" of each row."""
    return values if values.width == 1 else node(op, [values], 1)


def take(values: Node, indices: Node) -> Node:
    """`values[row, indices[row]]` in each row."""
    return node("take", [concat([values, indices])], indices.width, values.width)


def topological(roots: Iterable[Node], leaves: Container[Node] = ()) -> list[Node]:
    """All that `roots` are computed from, arguments first, without looking behind `leaves`."""
    order: dict[Node, None] = {}
    waiting = [(x, False) for x in roots][::-1]
    while waiting:
        values, expanded = waiting.pop()
        if expanded or values in leaves:
            order[values] = None
        elif values not in order:
            waiting += [(values, True), *((x, False) for x in reversed(values.args))]
    return list(order)
