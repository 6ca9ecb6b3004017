"""The protocol of training batches, and the windows of truncated back-propagation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from keras_seq._types import Nest, Tensor

# (targets, outputs) -> one loss for each weight of the batch
Loss = Callable[[Nest, Nest], Tensor]


class Batch(NamedTuple):
    inputs: Nest  # [rows, time, ...]
    targets: Nest
    weights: Tensor  # [rows, time] or [rows]; zero where there is no loss
    fresh: Tensor  # [rows], true where the state resets, as a new sequence starts
    mask: Tensor = None  # [rows, time], false in padding
    # Like `weights`, but it scales each loss and not their count, as in Keras.
    sample_weight: Tensor = None


class Batches(Protocol):
    """Training data as a pure function of the step, so that resuming needs only the step."""

    steps_per_epoch: int
    fixed_length: bool  # every batch has the same number of timesteps
    overlapping: bool  # a batch starts before the last one ended

    def batch(self, step: int) -> tuple[Batch, int]:
        """The step's batch, and the offset in time from its start to the next batch's start."""


class Window(NamedTuple):
    start: int
    loss_start: int  # only the losses from here to `stop` count
    stop: int
    advance: int  # the next window starts this much later


@dataclass(frozen=True)
class Truncation:
    """TBPTT(k1, k2): every k1 timesteps, back-propagate the last k1 losses through k2."""

    k1: int
    k2: int

    @classmethod
    def from_option(cls, option: int | tuple[int, int]) -> "Truncation":
        return cls(*option) if isinstance(option, tuple) else cls(option, option)

    def count(self, length: int) -> int:
        return -(-length // self.k1)

    def window(self, index: int) -> Window:
        stop = (index + 1) * self.k1
        start = max(0, stop - self.k2)
        return Window(start, stop - self.k1, stop, max(0, stop + self.k1 - self.k2) - start)
