"""The options of a task that trains a network by gradient descent."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from keras_seq.errors import InputError, check_number
from keras_seq.tasks.base.flags import Flag, unwrap_single
from keras_seq.tasks.base.options import RunOptions
from keras_seq.training.settings import Schedule, Settings

if TYPE_CHECKING:
    from keras_seq.training.batches import Batch, Batches, Loss
    from keras_seq.training.job import Job

SAVE_SECONDS = 30.0  # the `save_seconds` of a job whose model is slow to write


def can_validate(unknown: int, total: int, unit: str) -> bool:
    """The loss of what a model cannot give only rises as it learns, so the first weights win."""
    if unknown <= total / 2:
        return True
    warnings.warn(
        f"{unknown:,} of the {total:,} {unit} to validate on are not in the training data, so "
        "validation cannot choose the weights, and the last are kept. Give data like the training "
        "data.",
        stacklevel=2,
    )
    return False


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(RunOptions):
    weight_decay: float | None = None
    """Weight decay of the matrices, as in AdamW."""
    clip_norm: float = 1.0
    """Gradients are scaled down to this global norm."""
    optimizer: Literal["soap", "adamw"] = "soap"
    """soap is AdamW with a preconditioner for each matrix, and usually needs fewer steps."""
    patience: int | None = 6
    """Stop after this many validations in a row without a new best. None never stops early."""
    precision: Literal["float32", "bfloat16"] | None = None
    """The type of the recurrent matrix products in training. Weights and states stay float32."""
    recompute: bool = False
    """Compute activations again in the backward pass, so that long sequences fit in memory."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("patience", at_least=1, whole=True)
        self._check("weight_decay", at_least=0)
        check_number("clip_norm", self.clip_norm, above=0)

    def settings(self) -> Settings:
        if self.learning_rate is None or self.weight_decay is None:
            raise InputError(
                "Training needs learning_rate and weight_decay. Set them, or give them defaults in "
                "the task's plan."
            )
        return Settings(
            learning_rate=float(self.learning_rate),
            weight_decay=float(self.weight_decay),
            clip_norm=float(self.clip_norm),
            optimizer=self.optimizer,
            bfloat16=self.precision == "bfloat16",
            recompute=self.recompute,
        )

    def job(
        self,
        model: Any,
        loss: "Loss",
        data: "Batches",
        validation: Callable[[], Iterable["Batch"]] | None = None,
        lag_batch: "Batch | None" = None,
        **rest: Any,
    ) -> "Job":
        """The loop's job for these options, whose defaults must be filled in."""
        from keras_seq.training.job import Job
        from keras_seq.training.lag import measure_gradient_by_lag
        from keras_seq.training.train_step import TrainStep

        if not callable(loss):
            raise InputError(
                f"The loss {loss!r} must be a function of the targets and the outputs."
            )
        if not self.has_budget:
            raise InputError(
                "Training needs epochs, steps or minutes. Set one, or give one a default in the "
                "task's plan."
            )
        settings, steps = self.settings(), self.max_steps(data.steps_per_epoch)
        return Job(
            model=model,
            data=data,
            loss=loss,
            learner=partial(TrainStep, model, loss, data, settings),
            validation=(lambda learner: learner.evaluate(validation())) if validation else None,
            schedule=Schedule(steps, self.seconds, settings.learning_rate, self.patience),
            lags=partial(measure_gradient_by_lag, model, loss, lag_batch) if lag_batch else dict,
            **rest,
        )


@dataclass(frozen=True, kw_only=True)
class TruncationOptions(TrainingOptions):
    """For a model with an output at each timestep, which can learn from a sequence in pieces."""

    FLAGS: ClassVar = {"truncation": Flag(list[int] | None, "K1 [K2]", parse=unwrap_single)}

    truncation: int | tuple[int, int] | None = None
    """k or (k1, k2), for truncated back-propagation: update every k1 timesteps, through k2."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.truncation, list | tuple):
            self._check("truncation", at_least=1, whole=True)
            return
        object.__setattr__(self, "truncation", pair := tuple(self.truncation))
        for value in pair:
            check_number("truncation", value, at_least=1, whole=True)
        if len(pair) != 2 or pair[0] > pair[1]:
            raise InputError(
                f"truncation={pair} cannot be used. Give k, or (k1, k2) with k1 <= k2."
            )
