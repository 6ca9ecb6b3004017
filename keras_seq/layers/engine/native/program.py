"""One step of a recurrence, in the form that is compiled."""

from dataclasses import dataclass
from functools import cached_property

from keras_seq.layers.engine.native.gradients import (
    Gradients,
    choose_saved_activations,
    differentiate,
)
from keras_seq.layers.engine.native.nodes import Name, Node, input_node, topological_sort


@dataclass(frozen=True)
class Program:
    """A step's expression graph and shapes. Equal programs share their machine code.

    Batch size and length are not part of a program. Its input nodes are of four kinds:

        "series"  a value for each row and timestep, such as the inputs
        "state"   a value that is carried from one timestep to the next
        "fixed"   a value for each row that is constant over time, such as a dropout mask
        "vector"  a value that all rows share, such as a bias
    """

    series: tuple[int, ...]  # the width of each; also for `fixed` and `vectors`
    fixed: tuple[int, ...]
    vectors: tuple[int, ...]
    matrices: tuple[tuple[int, int], ...]
    states: tuple[Node, ...]  # the expressions for the next states
    output: Node | None
    differentiated: frozenset[Name] = frozenset()  # the states are always differentiated too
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
        """The activations that the forward pass saves for the backward pass."""
        return choose_saved_activations(self.results, self.gradients)

    @cached_property
    def multiply_adds(self) -> int:
        """An estimate of the cost of one forward step for one row."""
        nodes = topological_sort(self.results)
        return sum(x.width * (x.args[0].width if x.op == "product" else 4) for x in nodes)

    def packed_matrices(self, backward: bool) -> list[int]:
        """The positions of the matrices that a pass multiplies by, transposed if `backward`."""
        roots = self.gradients.nodes() if backward else self.results
        nodes = topological_sort(roots, leaves=set(self.saved) if backward else ())
        return sorted({x.data[0] for x in nodes if x.op == "product" and x.data[1] == backward})
