"""Reverse-mode differentiation of a step, and the choice of the activations to save."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from keras_seq.layers.engine.native.elementwise import cos, equal, log, sin
from keras_seq.layers.engine.native.nodes import (
    ROW_OPS,
    Name,
    Node,
    apply,
    broadcast,
    concat,
    concat_parts,
    constant,
    make_node,
    reduce,
    select,
    slice_columns,
    topological_sort,
)

# (the result's gradient, the result, the arguments) -> each argument's gradient
_RULES: dict[str, Callable[..., Sequence[Node | None]]] = {
    "add": lambda d, y, a, b: (d, d),
    "subtract": lambda d, y, a, b: (d, -d),
    "multiply": lambda d, y, a, b: (d * b, d * a),
    "divide": lambda d, y, a, b: (d / b, -d * y / b),
    "select": lambda d, y, mask, a, b: (None, select(mask, d, 0), select(mask, 0, d)),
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
    "concat": lambda d, y, *_: [
        slice_columns(d, first, first + x.width) for first, x in concat_parts(y)
    ],
    "sum": lambda d, y, x: [broadcast(d, x.width)],
    "max": lambda d, y, x: [equal(x, y) * (d / reduce("sum", equal(x, y)))],
    "cumsum": lambda d, y, x: [make_node("cumsum", [d], d.width, not y.data)],
    "take": lambda d, y, x: [_take_gradient(d, slice_columns(x, y.data, x.width), y.data)],
    "product": lambda d, y, x: [make_node("product", [d], x.width, (y.data[0], True))],
    "lookup": lambda d, y, x: [None],
}


class Gradients(NamedTuple):
    inputs: dict[Node, Node]
    # For each use of a trainable matrix: its position, the op's argument and its result's gradient.
    products: list[tuple[int, Node, Node]]
    lookups: list[tuple[int, Node, Node]]

    def nodes(self) -> list[Node]:
        uses = [x for _, *pair in self.products + self.lookups for x in pair]
        return [*self.inputs.values(), *uses]


def differentiate(seeds: Sequence[tuple[Node, Node]], sources: Collection[Name]) -> Gradients:
    """Differentiate with respect to `sources`, which names inputs and matrices.

    `seeds` pairs each result with its upstream gradient.
    """
    order = topological_sort(result for result, _ in seeds)
    needed: set[Node] = set()
    for x in order:
        if _source_name(x) in sources or (x.op in _RULES and not needed.isdisjoint(x.args)):
            needed.add(x)

    totals: dict[Node, Node] = {}

    def accumulate(pairs: Iterable[tuple[Node, Node | None]]) -> None:
        for x, gradient in pairs:
            if gradient is not None and x in needed:
                totals[x] = totals[x] + gradient if x in totals else gradient

    accumulate(seeds)
    gradients = Gradients({}, [], [])
    for x in filter(totals.__contains__, reversed(order)):
        if x.op == "input":
            gradients.inputs[x] = totals[x]
            continue
        if _source_name(x) in sources:
            uses = gradients.products if x.op == "product" else gradients.lookups
            uses.append((x.data[0], x.args[0], totals[x]))
        accumulate(zip(x.args, _RULES[x.op](totals[x], x, *x.args), strict=True))
    return gradients


def choose_saved_activations(results: Sequence[Node], gradients: Gradients) -> list[Node]:
    """Choose the forward values that the gradients read and that are costly to recompute.

    An elementwise function of saved values is recomputed, which is faster than storing and loading
    its result.
    """
    forward = topological_sort(results)
    read = set(topological_sort(gradients.nodes(), leaves=set(forward)))
    for x in reversed(forward):  # save a `concat` by its parts, as some may be available
        if x in read and x.op == "concat":
            read.update(x.args)
    saved: list[Node] = []
    available: set[Node] = set()
    for x in forward:
        is_state = x.op == "input" and x.data[0] == "state"
        if not is_state and x.op not in ROW_OPS and available.issuperset(x.args):
            available.add(x)
        elif x in read:
            saved.append(x)
            available.add(x)
    return saved


def _take_gradient(gradient: Node, indices: Node, width: int) -> Node:
    sums = make_node("put", [concat([gradient, indices])], width, gradient.width)
    return concat([sums, constant(0, indices.width)])


def _source_name(values: Node) -> Name | None:
    """The name of the input or matrix that this node reads directly, if there is one."""
    if values.op in ("product", "lookup"):
        return "matrix", values.data[0]
    return values.data if values.op == "input" else None
