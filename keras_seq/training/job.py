"""What a task gives the training loop: a model, a learner, a schedule and what to log."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import keras
import numpy as np

from keras_seq.training.batches import Batches, Loss
from keras_seq.training.settings import Schedule
from keras_seq.training.workers import Workers

if TYPE_CHECKING:
    from keras_seq.training.checkpoint import Position


class StepResult(NamedTuple):
    loss: float | None  # a closed-form fit has none before its end
    items: float  # how much data the step used, in `Job.unit`
    norms: np.ndarray  # of each trainable weight's gradient; empty without gradients


class Learner(Protocol):
    """Performs training steps: `TrainStep`, `RidgeLearner`, or one of GloVe's optimisers."""

    model: keras.Model
    steps_per_epoch: int
    states: list[np.ndarray]  # with `variables`, all that a checkpoint has to hold

    @property
    def variables(self) -> Sequence[keras.Variable]: ...

    def run_step(self, step: int, learning_rate: float, workers: Workers) -> StepResult: ...

    def sync_model_weights(self) -> None:
        """Copy the latest weights into the model, if the steps update a copy of them."""


class Callbacks(Protocol):
    """A user's code around the steps. It may set the learning rate, stop, or choose weights."""

    stopped: bool  # it has asked to stop

    def attach(self, learner: Any, position: "Position") -> AbstractContextManager[None]:
        """Begin training. The loop keeps `position` up to date."""

    def begin_step(self, learning_rate: float) -> float:
        """Take the schedule's learning rate, and return the one to use."""

    def end_step(self, finite: bool) -> None:
        """Follows each step. If the step or its validation diverged, `finite` is False."""

    def end_epoch(self) -> None:
        """End an epoch that training has cut short, if there is one."""

    def end_training(self) -> int | None:
        """The model has the best weights. If others are put in, return the step they are from."""


@dataclass(frozen=True)
class Job:
    model: keras.Model  # built
    learner: Callable[[], Learner]  # a factory, so that the loop can time the tracing
    # Takes the learner. Returns the validation loss, or None if nothing could be scored.
    validation: Callable[[Any], float | None] | None
    schedule: Schedule
    unit: str = "sequences"  # what the loss weights count, for showing the throughput
    data: Batches | None = None  # None unless a network is trained
    loss: Loss | None = None  # None unless a network is trained
    lags: Callable[[], Mapping[int, float]] = dict  # a causal model's gradient norm by lag
    samples: Callable[[], Mapping[str, str]] = dict  # texts to preview in TensorBoard
    pictures: Callable[[], Mapping[str, np.ndarray]] = dict  # images to preview in TensorBoard
    scores: Callable[[], Mapping[str, float]] = dict  # to log at each validation, beside its loss
    validation_noise: Callable[[], float] = float  # the noise in the latest validation loss
    save_seconds: float = 0.0  # the minimum time between saves, for a model that is slow to write
    closed_form: bool = False  # the weights are solved for at the end, so validate only then
    callbacks: Callbacks | None = None
    pretrained: bool = False  # the starting weights stay unless training finds better ones
