"""What a task hands to the loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np

from keras_seq.training.batches import Batches
from keras_seq.training.settings import Schedule
from keras_seq.training.team import Team


class Taken(NamedTuple):
    loss: float | None  # a closed-form fit has none before its end
    items: float  # how many of the job's unit the step has learned from
    norms: np.ndarray  # of each learned weight's gradient, or none


class Learner(Protocol):
    """Takes a run's steps: `Stepper`, `RidgeLearner`, or one of GloVe's optimisers."""

    model: keras.Model
    steps_per_epoch: int
    states: list[np.ndarray]  # with `variables`, all that a checkpoint has to hold

    @property
    def variables(self) -> Sequence[keras.Variable]: ...

    def take(self, step: int, rate: float, team: Team) -> Taken: ...

    def publish(self) -> None:
        """Bring the model's weights up to date, if the steps change a copy of them."""


@dataclass(frozen=True)
class Job:
    model: keras.Model  # built
    learner: Callable[[], Learner]  # the loop makes it, and times its tracing
    # From the learner to a loss, or to None if there is nothing that the model can be scored on.
    validation: Callable[[Any], float | None] | None
    schedule: Schedule
    unit: str  # what a weight of the loss counts, for the throughput
    data: Batches | None = None  # of a network
    lags: Callable[[], Mapping[int, float]] = dict  # the gradient's norm by lag, if it is causal
    samples: Callable[[], Mapping[str, str]] = dict  # texts to show as training goes
    pictures: Callable[[], Mapping[str, np.ndarray]] = dict  # to show with them
    scores: Callable[[], Mapping[str, float]] = dict  # to log at each validation, beside its loss
    chance: Callable[[], float] = float  # how far the latest validation may be off by luck
    save_seconds: float = 0.0  # the least time between saves, for a model that is slow to write
    closed_form: bool = False  # publishing solves for the weights, so it waits for the end
