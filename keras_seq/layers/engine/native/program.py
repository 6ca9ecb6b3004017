"""One step of a recurrence, in the form that is compiled."""

from dataclasses import dataclass
from functools import cached_property

from keras_seq.layers.engine.native.gradients import Gradients, differentiate, saved_activations
from keras_seq.layers.engine.native.nodes import Name, Node, input_node, topological


@dataclass(frozen=True)
class Program:
    """Equal programs share their machine code. Batch size and length are no part of one.

    Its input nodes are of four kinds: a "series" has a value for each row and step, a "state" is
    carried, a "fixed" value is a row's own for all steps, and a "vector" is the same for all rows.
    """

    series: tuple[int, ...]  # the widths, here and below
    fixed: tuple[int, ...]
    vectors: tuple[int, ...]
    matrices: tuple[tuple[int, int], ...]
    states: tuple[Node, ...]  # the next ones
    output: Node | None
    differentiated: frozenset[Name] = frozenset()  # besides the states, which always are
    bfloat16: bool = False

    @property
    def results(self) -> list[Node]:
        return [*self.states, *filter(None, [self.output])]

    @cached_property
    def gradients(self) -> Gradients:
        seeds = [(x, input_node("d_state", i, x.width)) for i, x in enumerate(self.states)]
        if self.output:
            seeds.append((self.output, input_node("d_output", 0, self.output.width)))
        states = {("state", index) for index in range(len(self.states))}
        return differentiate(seeds, self.differentiated | states)

    @cached_property
    def saved(self) -> list[Node]:
        return saved_activations(self.results, self.gradients)

    @cached_property
    def multiply_adds(self) -> int:
        """A rough cost of one row's step forward."""
        nodes = topological(self.results)
        return sum(x.width * (x.args[0].width if x.op == "product" else 4) for x in nodes)

    def packed_matrices(self, backward: bool) -> list[int]:
        """The positions of the matrices that a pass multiplies by, transposed if `backward`."""
        roots = self.gradients.nodes() if backward else self.results
        nodes = topological(roots, leaves=set(self.saved) if backward else ())
        return sorted({x.data[0] for x in nodes if x.op == "product" and x.data[1] == backward})
