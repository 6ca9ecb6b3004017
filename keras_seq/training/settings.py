"""The learning-rate schedule and the optimiser's settings, with all defaults resolved."""

from dataclasses import dataclass

_WARMUP_STEPS = 30


@dataclass(frozen=True)
class Schedule:
    steps: int | None  # the budget: training ends when either this or `seconds` is reached
    seconds: float | None
    learning_rate: float
    patience: int | None = None
    constant: bool = False  # no warm-up and no decay

    def compute_progress(self, step: int, seconds: float) -> float:
        """The fraction of the budget that has been used."""
        fractions = [0.0]
        if self.steps is not None:
            fractions.append(step / self.steps)
        if self.seconds is not None:
            fractions.append(seconds / self.seconds)
        return min(1.0, max(fractions))

    def compute_learning_rate(self, step: int, progress: float) -> float:
        """A short linear warm-up, then a linear decay to zero at the end of the budget."""
        if self.constant:
            return self.learning_rate
        warm_up = max((step + 1) / _WARMUP_STEPS, 10 * progress)
        return self.learning_rate * min(warm_up, 1 - progress)


@dataclass(frozen=True)
class Settings:
    """The settings of gradient descent on a network."""

    learning_rate: float
    weight_decay: float
    clip_norm: float
    optimizer: str
    bfloat16: bool = False
    recompute: bool = False
    # If set, AdaGrad tunes the lookup tables. It is against the gradient of one sequence's loss.
    adagrad_epsilon: float = 0.0
