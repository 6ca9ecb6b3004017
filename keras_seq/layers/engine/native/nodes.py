"""The expression graph of one step. A node stands for `width` float32 values in each row.

Equal expressions are the same object. The constructors keep a normal form: `concat` appears only at
the root of an elementwise expression, and `slice` only at its leaves. So each part of a `concat`
compiles to one vector loop, however the cell splits and joins its values.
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
    """Create nodes with `make_node`. Integers and booleans are held as floats."""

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
_intern_lock = threading.Lock()


def make_node(op: str, args: Sequence[Node], width: int, data: Any = None) -> Node:
    """Return the one node for this expression, and create it if it is new."""
    key = op, tuple(args), int(width), data
    with _intern_lock:
        return _interned.setdefault(key, Node(*key))


def input_node(kind: str, index: int, width: int) -> Node:
    return make_node("input", (), width, (kind, index))


def constant(value: float, width: int) -> Node:
    return make_node("constant", (), width, repr(float(value)))  # as text, because NaN != NaN


def is_constant(values: Node, number: float) -> bool:
    return values.op == "constant" and float(values.data) == number


def is_elementwise(values: Node) -> bool:
    return values.op not in _NOT_ELEMENTWISE


def concat_parts(values: Node) -> list[tuple[int, Node]]:
    """The parts of a `concat`, each with its first column. Any other node is one part."""
    pieces = values.args if values.op == "concat" else (values,)
    return list(zip(accumulate((x.width for x in pieces), initial=0), pieces, strict=False))


def concat(values: Iterable[Node]) -> Node:
    flat = [part for x in values for _, part in concat_parts(x) if part.width]
    return flat[0] if len(flat) == 1 else make_node("concat", flat, sum(x.width for x in flat))


def slice_columns(values: Node, start: int, stop: int) -> Node:
    """`values[:, start:stop]`, with the slice pushed down to the leaves."""
    width = stop - start
    if width == values.width:
        return values
    if values.op == "concat":
        return concat(
            slice_columns(part, max(start - first, 0), min(stop - first, part.width))
            for first, part in concat_parts(values)
            if first < stop and start < first + part.width
        )
    cache: dict[Node, Node] = {}

    def slice_node(x: Node) -> Node:
        if x not in cache:
            if is_elementwise(x):
                cache[x] = make_node(x.op, [slice_node(arg) for arg in x.args], width)
            elif x.op == "constant":
                cache[x] = make_node(x.op, (), width, x.data)
            elif x.op == "broadcast":
                cache[x] = broadcast(x.args[0], width)
            elif x.op == "slice":
                cache[x] = make_node("slice", x.args, width, x.data + start)
            else:
                cache[x] = make_node("slice", [x], width, start)
        return cache[x]

    return slice_node(values)


def broadcast(values: Operand, width: int) -> Node:
    """Repeat a number or a single column."""
    if not isinstance(values, Node):
        return constant(values, width)
    if values.width == width:
        return values
    assert values.width == 1
    if values.op == "constant":
        return constant(values.data, width)
    return make_node("broadcast", [values], width)


def apply(op: str, *operands: Operand) -> Node:
    """Apply an elementwise op, part by part if an operand is a `concat`."""
    width = max(x.width for x in operands if isinstance(x, Node))
    args = [broadcast(x, width) for x in operands]
    boundaries = sorted({width, *(first for x in args for first, _ in concat_parts(x))})
    if len(boundaries) > 2:
        return concat(
            apply(op, *(slice_columns(x, *bounds) for x in args)) for bounds in pairwise(boundaries)
        )
    if op in ("add", "multiply"):
        neutral = 0 if op == "add" else 1
        for one, other in args, args[::-1]:
            if is_constant(one, neutral):
                return other
    return make_node(op, args, width)


def select(condition: Node, if_true: Operand, if_false: Operand) -> Node:
    return apply("select", condition, if_true, if_false)


def reduce(op: str, values: Node) -> Node:
    """The "sum" or the "max" of each row."""
    return values if values.width == 1 else make_node(op, [values], 1)


def take(values: Node, indices: Node) -> Node:
    """`values[row, indices[row]]` in each row."""
    return make_node("take", [concat([values, indices])], indices.width, values.width)


def topological_sort(roots: Iterable[Node], leaves: Container[Node] = ()) -> list[Node]:
    """List `roots` and their ancestors, arguments first. The search stops at `leaves`."""
    order: dict[Node, None] = {}
    stack = [(x, False) for x in roots][::-1]
    while stack:
        values, expanded = stack.pop()
        if expanded or values in leaves:
            order[values] = None
        elif values not in order:
            stack += [(values, True), *((x, False) for x in reversed(values.args))]
    return list(order)
