"""The training loop that all tasks share: budget, validation, best weights and checkpoints."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from keras_seq.data.io.storage import atomic_write
from keras_seq.errors import InputError
from keras_seq.training import checkpoint
from keras_seq.training.job import Callbacks, Job
from keras_seq.training.monitor import Monitor
from keras_seq.training.progress import deferred_interrupt, progress_bar
from keras_seq.training.summary_writer import SummaryWriter
from keras_seq.training.weight_averaging import TailAverage
from keras_seq.training.workers import Workers

Ending = Literal["finished", "stopped early", "interrupted", "diverged"]

# Validate after each twelfth of the budget and after each epoch, but keep within these gaps.
_VALIDATIONS = 12
_MIN_GAP, _MAX_GAP = 20, 2000  # steps
_CHECKPOINT_SECONDS = 60.0  # besides one at each validation


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    steps: int
    seconds: float
    best_step: int
    start_up_seconds: float  # until the first step ended
    stepping_seconds: float  # in the steps after it


class Loop:
    """Trains `job.model`, and leaves the best weights in it."""

    def __init__(self, job: Job, workers: Workers, resume_from: Path | None) -> None:
        """Resume from the checkpoint `resume_from` if it exists. Nothing is written until `run`."""
        self._start_time = time.perf_counter()
        self._job = job
        self._workers = workers
        self._callbacks = job.callbacks
        self._learner = job.learner()
        use_average = job.validation and not job.closed_form
        self._average = TailAverage(job.model.trainable_weights if use_average else [])
        self._position, self._best_weights = checkpoint.Position(), self._get_weights()
        if resume_from and resume_from.exists():
            self._position, self._best_weights = checkpoint.restore(
                resume_from, self._learner, self._average
            )
            if self._position.step > (job.schedule.steps or math.inf):
                raise InputError(
                    f"The run has already taken {self._position.step:,} steps, and a budget "
                    "counts from its start. Give a larger budget, or none."
                )
            self._start_time -= self._position.seconds
            # The budget may have grown.
            self._position.checked_share = min(self._position.checked_share, self._progress())
        self._saved_seconds = self._position.seconds
        self._saved_weights: list[np.ndarray] | None = None
        self._interrupted = False
        self._has_compiled = self._has_validated = False  # in this process
        self._uncounted_seconds = 0.0  # since the last step, and not charged to the budget

    @property
    def step(self) -> int:
        return self._position.step

    def run(
        self,
        model_path: Path | None = None,
        checkpoint_path: Path | None = None,
        writer: SummaryWriter | None = None,
        verbose: bool = False,
        on_step: Callable[[float], None] = lambda progress: None,
    ) -> Outcome:
        """The model, the checkpoint and the logs are each written only if they have a place."""
        self._model_path, self._checkpoint_path = model_path, checkpoint_path
        if not self._position.step:
            if self._job.pretrained:
                self._keep_if_best(self._compute_validation_loss(), self._get_weights())
            self._save_model()  # a model that cannot be saved fails now, not after training
        position, callbacks = self._position, self._callbacks
        with callbacks.attach(self._learner, position) if callbacks else nullcontext():
            with progress_bar(verbose) as show, deferred_interrupt() as interrupted:
                monitor = Monitor(self._job, writer, show)
                while not (ending := self._get_ending()):
                    on_step(self._progress())
                    if not self._step(monitor, interrupted):
                        ending = "diverged"
                        break
            if ending == "interrupted":
                self._save_checkpoint()
                # Keep this validation out of the checkpoint, so that resuming stays exact.
                self._keep_if_best(self._compute_validation_loss(), self._get_weights())
            if callbacks:
                ending = self._end_callbacks(callbacks, ending)
        self._job.model.set_weights(self._best_weights)
        self._save_model()
        if ending != "diverged":
            monitor.log_previews(position.step)
        return Outcome(
            ending,
            position.step,
            position.seconds,
            position.best_step,
            position.start_up,
            position.stepping,
        )

    def _end_callbacks(self, callbacks: Callbacks, ending: Ending) -> Ending:
        """Let the callbacks have the last word on the best weights."""
        model, last_weights = self._job.model, self._get_weights()
        if ending == "diverged":
            callbacks.end_step(finite=False)
        elif ending != "interrupted":
            callbacks.end_epoch()
        model.set_weights(self._best_weights)
        if (step := callbacks.end_training()) is not None:
            self._keep_if_best(self._compute_validation_loss(), self._get_weights(), math.inf)
            self._position.best_step = step
            if ending in ("finished", "stopped early"):
                model.set_weights(last_weights)  # a resumed run continues from these
                self._save_checkpoint()
        return "stopped early" if ending == "diverged" and callbacks.stopped else ending

    def _progress(self) -> float:
        return self._job.schedule.compute_progress(
            self._position.step, self._position.seconds - self._position.uncounted
        )

    def _get_ending(self) -> Ending | None:
        if self._progress() >= 1:
            return "finished"
        stale = self._position.stale_checks >= (self._job.schedule.patience or math.inf)
        if stale or (self._callbacks and self._callbacks.stopped):
            return "stopped early"
        return "interrupted" if self._interrupted else None

    def _step(self, monitor: Monitor, interrupted: threading.Event) -> bool:
        """Take a step, then validate or save if due. Return False if a value was not finite."""
        position, callbacks = self._position, self._callbacks
        learning_rate = self._job.schedule.compute_learning_rate(position.step, self._progress())
        if callbacks:
            learning_rate = callbacks.begin_step(learning_rate)
        start = time.perf_counter()
        result = self._learner.run_step(position.step, learning_rate, self._workers)
        position.step += 1
        now = time.perf_counter()
        # All workers use the chief's clock, and all stop if one is interrupted.
        own_times = [now - self._start_time, self._uncounted_seconds]
        times = own_times if self._workers.chief else [0.0, 0.0]
        totals = self._workers.all_reduce_sum([*times, interrupted.is_set()])
        seconds, uncounted, stop = map(float, totals)
        position.uncounted += uncounted if self._has_compiled else seconds - position.seconds
        position.stepping += now - start if self._has_compiled else 0
        position.seconds, self._interrupted = seconds, bool(stop)
        self._has_compiled, self._uncounted_seconds = True, 0.0
        position.start_up = position.start_up or position.seconds
        if not math.isfinite((result.loss or 0.0) + float(np.linalg.norm(result.norms))):
            return False
        progress = self._progress()
        self._average.update(position.step, progress)
        monitor.log_step(position.step, progress, learning_rate, result)
        if callbacks:
            callbacks.end_step(finite=True)

        gap = position.step - position.checked_step
        new_period = int(progress * _VALIDATIONS) > int(position.checked_share * _VALIDATIONS)
        due = new_period or gap >= min(self._learner.steps_per_epoch, _MAX_GAP)
        last = progress >= 1 or (callbacks and callbacks.stopped)
        if last or (due and gap >= _MIN_GAP and not self._job.closed_form):
            return self._validate_and_save(monitor, progress)
        if position.seconds - self._saved_seconds > _CHECKPOINT_SECONDS:
            self._save_checkpoint()
        return True

    def _validate_and_save(self, monitor: Monitor, progress: float) -> bool:
        start = time.perf_counter()
        position, loss = self._position, self._compute_validation_loss()
        weights = self._get_weights()
        if not math.isfinite(loss or 0.0) or not all(np.isfinite(x).all() for x in weights):
            return False
        monitor.log_validation(position.step, loss)
        position.checked_step, position.checked_share = position.step, progress
        position.stale_checks += 1
        # The minimum of many noisy losses is partly luck, so prefer the final weights unless
        # they are clearly worse.
        margin = (
            self._workers.broadcast([self._job.validation_noise()])[0] if progress >= 1 else 0.0
        )
        self._keep_if_best(loss, weights, float(margin))
        if progress >= 1 and loss is not None and self._average.means and self._average.count > 1:
            self._job.model.set_weights(self._average.weights(self._job.model))
            self._keep_if_best(self._compute_validation_loss(), self._get_weights())
            self._job.model.set_weights(weights)  # a resumed run continues from these
        if self._get_ending() or position.seconds - self._saved_seconds >= self._job.save_seconds:
            self._save_checkpoint()
        # The first validation and the previews are mostly compilation, which is not charged.
        if self._has_validated:
            start = time.perf_counter()
        self._has_validated = True
        monitor.log_previews_if_due(position.step, progress)
        self._uncounted_seconds = time.perf_counter() - start
        return True

    def _keep_if_best(
        self, loss: float | None, weights: list[np.ndarray], margin: float = 0.0
    ) -> None:
        position = self._position
        if self._is_best(loss, margin):
            self._best_weights = weights
            position.best_step, position.stale_checks = position.step, 0
            position.best_loss = math.inf if loss is None else loss

    def _compute_validation_loss(self) -> float | None:
        if not self._job.validation:
            return None
        self._learner.sync_model_weights()
        loss = self._job.validation(self._learner)
        return None if loss is None else float(self._workers.broadcast([loss])[0])

    def _get_weights(self) -> list[np.ndarray]:
        self._learner.sync_model_weights()
        return self._job.model.get_weights()

    def _is_best(self, loss: float | None, margin: float = 0.0) -> bool:
        return loss is None or loss < self._position.best_loss + margin

    def _save_model(self) -> None:
        """Write the best weights, unless they have been written."""
        if not self._model_path or self._saved_weights is self._best_weights:
            return
        model = self._job.model
        current = model.get_weights()
        if all(map(np.array_equal, current, self._best_weights)):
            current = self._best_weights  # frees one copy before saving
        model.set_weights(self._best_weights)
        with atomic_write(self._model_path) as temporary:
            model.save(temporary)
        model.set_weights(current)
        self._saved_weights = self._best_weights

    def _save_checkpoint(self) -> None:
        self._save_model()
        if path := self._checkpoint_path:
            checkpoint.save(path, self._learner, self._average, self._position, self._best_weights)
        self._saved_seconds = self._position.seconds
