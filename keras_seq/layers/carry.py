"""Threads state through the recurrent layers of any model, without changing the model.

    with carry_states(states) as carry:
        outputs = model(chunk)
    states = carry.after

Truncated back-propagation, scoring, generation and the streaming export all use this.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from keras import ops

from keras_seq._types import Tensor


@dataclass
class Carry:
    """The states of all recurrent layers, as flat lists in the order of the layers' calls."""

    states_in: Sequence[Tensor] | None
    fresh: Tensor
    mask: Tensor
    before: list[Tensor] = field(default_factory=list)  # the states that the layers started from
    after: list[Tensor] = field(default_factory=list)  # the states that they ended with

    def take(self, initial: list[Tensor]) -> list[Tensor]:
        """Return the next layer's states. `initial` is its state at the start of a sequence."""
        states = initial
        if self.states_in is not None:
            start = len(self.before)
            states = list(self.states_in[start : start + len(initial)])
        if self.fresh is not None:
            fresh = self.fresh[:, None]
            states = [ops.where(fresh, new, old) for new, old in zip(initial, states, strict=True)]
        self.before += states
        return states


active: ContextVar[Carry | None] = ContextVar("carry", default=None)


@contextmanager
def carry_states(
    states: Sequence[Tensor] | None = None, fresh: Tensor = None, mask: Tensor = None
) -> Iterator[Carry]:
    """Start the layers inside from `states`, and collect their last states.

    Layers start from their initial state if `states` is None, and in the rows where `fresh` is
    true. `mask` is for layers that receive none because an earlier layer, such as a convolution,
    dropped it.
    """
    carry = Carry(states, fresh, mask)
    token = active.set(carry)
    try:
        yield carry
    finally:
        active.reset(token)
