"""What a task gives the training loop: a model, a learner, a schedule and what to log."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import keras
import numpy as np

from keras_seq.training.batches import Batches, Loss
from keras_seq.training.settings import Schedule
from keras_seq.training.workers import Workers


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
