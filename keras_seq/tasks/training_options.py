"""The options of a task that trains a network by gradient descent."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from keras_seq.errors import InputError, check_choice, check_number
from keras_seq.tasks.options import RunOptions
from keras_seq.tasks.trials import current_trial
from keras_seq.training.settings import Schedule, Settings

if TYPE_CHECKING:
    from keras_seq.training.batches import Batch, Batches, Loss
    from keras_seq.training.job import Job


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
    truncation: int | tuple[int, int] | None = None
    """k, or (k1, k2): every k1 steps, propagate the last k1 losses back through k2 steps."""
    weight_decay: float | None = None
    """Decoupled decay of the matrices, as in AdamW."""
    clip_norm: float = 1.0
    """Gradients are scaled down to this global norm."""
    optimizer: Literal["soap", "adamw"] = "soap"
    """SOAP is AdamW with each matrix's gradient decorrelated first."""
    patience: int | None = 6
    """Stop after this many validations in a row without a new best. None never stops early."""
    precision: Literal["float32", "bfloat16"] | None = None
    """Of the recurrent products in training. Weights, states and the saved model stay float32."""
    recompute: bool = False
    """Compute activations again in the backward pass, so that long sequences fit in memory."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check("patience", least=1, whole=True)
        self._check("weight_decay", least=0)
        check_number("clip_norm", self.clip_norm, above=0)
        check_choice("optimizer", self.optimizer, ("soap", "adamw"))
        check_choice("precision", self.precision, ("float32", "bfloat16", None))
        self._check_truncation()

    def _check_truncation(self) -> None:
        if not isinstance(self.truncation, list | tuple):
            self._check("truncation", least=1, whole=True)
            return
        object.__setattr__(self, "truncation", pair := tuple(self.truncation))
        for value in pair:
            check_number("truncation", value, least=1, whole=True)
        if len(pair) != 2 or pair[0] > pair[1]:
            raise InputError(
                f"truncation={pair} cannot be used. Give k, or (k1, k2) with k1 <= k2."
            )

    def settings(self) -> Settings:
        assert self.learning_rate is not None and self.weight_decay is not None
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
        validation: Callable[[], Iterable["Batch"]] | None,
        lag_batch: "Batch | None" = None,
        **rest: Any,
    ) -> "Job":
        """The loop's job for these options, whose defaults must be filled in."""
        from keras_seq.training.job import Job
        from keras_seq.training.lag import gradient_by_lag
        from keras_seq.training.stepper import Stepper

        current_trial().observe(loss, data)
        settings, steps = self.settings(), self.most_steps(data.steps_per_epoch)
        return Job(
            model=model,
            data=data,
            learner=partial(Stepper, model, loss, data, settings),
            validation=(lambda stepper: stepper.evaluate(validation())) if validation else None,
            schedule=Schedule(steps, self.seconds, settings.learning_rate, self.patience),
            lags=partial(gradient_by_lag, model, loss, lag_batch) if lag_batch else dict,
            **rest,
        )
