"""The settings of one training run, with nothing left open, and its schedule."""

from dataclasses import dataclass

_WARMUP_STEPS = 30


@dataclass(frozen=True)
class Schedule:
    steps: int | None  # the run ends at the first of these two that is set and reached
    seconds: float | None
    learning_rate: float
    patience: int | None = None
    constant: bool = False  # the rate neither warms up nor falls

    def spent(self, step: int, seconds: float) -> float:
        """The share of the budget that is used up."""
        shares = [0.0]
        if self.steps is not None:
            shares.append(step / self.steps)
        if self.seconds is not None:
            shares.append(seconds / self.seconds)
        return min(1.0, max(shares))

    def rate(self, step: int, spent: float) -> float:
        """A short linear warm-up, and a linear fall to zero at the end of the budget."""
        if self.constant:
            return self.learning_rate
        warmed = max((step + 1) / _WARMUP_STEPS, 10 * spent)
        return self.learning_rate * min(warmed, 1 - spent)


@dataclass(frozen=True)
class Settings:
    """Of gradient descent on a network."""

    learning_rate: float
    weight_decay: float
    clip_norm: float
    optimizer: str
    bfloat16: bool = False
    recompute: bool = False
