"""Reverse-mode differentiation of a step, and the choice of what its backward pass keeps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from keras_seq.layers.engine.native.elementwise import cos, equal, log, sin
from keras_seq.layers.engine.native.nodes import (
    ROW_OPS,
    Name,
    Node,
    apply,
    broadcast,
    columns,
    concat,
    constant,
    node,
    parts,
    reduce,
    select,
    topological,
)

# (the result's gradient, the result, the arguments) -> each argument's gradient
_RULES: dict[str, Callable[..., Sequence[Node | None]]] = {
    "add": lambda d, y, a, b: (d, d),
    "subtract": lambda d, y, a, b: (d, -d),
    "multiply": lambda d, y, a, b: (d * b, d * a),
    "divide": lambda d, y, a, b: (d / b, -d * y / b),
    "select": lambda d, y, which, a, b: (None, select(which, d, 0), select(which, 0, d)),
    "exp": lambda d, y, x: [d * y],
    "expm1": lambda d, y, x: [d * (y + 1)],
    "log": lambda d, y, x: [d / x],
    "sqrt": lambda d, y, x: [d * 0.5 / y],
    "tanh": lambda d, y, x: [d * (1 - y * y)],
    "sigmoid": lambda d, y, x: [d * y * (1 - y)],
    "sin": lambda d, y, x: [d * cos(x)],
    "cos": lambda d, y, x: [-d * sin(x)],
    "power": lambda d, y, a, b: (
        d * b * apply("power", a, b - 1),
        d * y * log(select(a > 0, a, 1)),
    ),
    "broadcast": lambda d, y, x: [reduce("sum", d)],
    "slice": lambda d, y, x: [
        concat([constant(0, y.data), d, constant(0, x.width - y.data - y.width)])
    ],
    "concat": lambda d, y, *_: [columns(d, first, first + x.width) for first, x in parts(y)],
    "sum": lambda d, y, x: [broadcast(d, x.width)],
    "max": lambda d, y, x: [equal(x, y) * (d / reduce("sum", equal(x, y)))],
    "cumsum": lambda d, y, x: [node("cumsum", [d], d.width, not y.data)],
    "take": lambda d, y, x: [_put(d, columns(x, y.data, x.width), y.data)],
    "product": lambda d, y, x: [node("product", [d], x.width, (y.data[0], True))],
    "lookup": lambda d, y, x: [None],
}


class Gradients(NamedTuple):
    inputs: dict[Node, Node]
    # For each use of a learned matrix: its position, the op's argument and its result's gradient.
    products: list[tuple[int, Node, Node]]
    lookups: list[tuple[int, Node, Node]]

    def nodes(self) -> list[Node]:
        uses = [x for _, *pair in self.products + self.lookups for x in pair]
        return [*self.inputs.values(), *uses]


def differentiate(seeds: Sequence[tuple[Node, Node]], wanted: Collection[Name]) -> Gradients:
    """`seeds` pairs each result with its gradient. `wanted` names inputs and matrices."""
    order = topological(result for result, _ in seeds)
    needed: set[Node] = set()
    for x in order:
        if _name(x) in wanted or (x.op in _RULES and not needed.isdisjoint(x.args)):
            needed.add(x)

    totals: dict[Node, Node] = {}

    def accumulate(pairs: Iterable[tuple[Node, Node | None]]) -> None:
        for x, gradient in pairs:
            if gradient is not None and x in needed:
                totals[x] = totals[x] + gradient if x in totals else gradient

    accumulate(seeds)
    found = Gradients({}, [], [])
    for x in filter(totals.__contains__, reversed(order)):
        if x.op == "input":
            found.inputs[x] = totals[x]
            continue
        if _name(x) in wanted:
            uses = found.products if x.op == "product" else found.lookups
            uses.append((x.data[0], x.args[0], totals[x]))
        accumulate(zip(x.args, _RULES[x.op](totals[x], x, *x.args), strict=True))
    return found


def saved_activations(results: Sequence[Node], gradients: Gradients) -> list[Node]:
    """The forward values to keep: those that the gradients read and cannot cheaply compute again.

    Elementwise work on kept values is cheaper than the memory traffic of keeping its result too.
    """
    forward = topological(results)
    read = set(topological(gradients.nodes(), leaves=set(forward)))
    for x in reversed(forward):  # keep the parts of a `concat`, since some may be at hand
        if x in read and x.op == "concat":
            read.update(x.args)
    saved: list[Node] = []
    at_hand: set[Node] = set()
    for x in forward:
        is_state = x.op == "input" and x.data[0] == "state"
        if not is_state and x.op not in ROW_OPS and at_hand.issuperset(x.args):
            at_hand.add(x)
        elif x in read:
            saved.append(x)
            at_hand.add(x)
    return saved


def _put(gradient: Node, indices: Node, width: int) -> Node:
    sums = node("put", [concat([gradient, indices])], width, gradient.width)
    return concat([sums, constant(0, indices.width)])


def _name(values: Node) -> Name | None:
    if values.op in ("product", "lookup"):
        return "matrix", values.data[0]
    return values.data if values.op == "input" else None
