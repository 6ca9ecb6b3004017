"""The one training loop."""

import math
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from keras_seq.data.storage import replacing
from keras_seq.errors import InputError
from keras_seq.training import checkpoint
from keras_seq.training.average import TailAverage
from keras_seq.training.board import Board
from keras_seq.training.job import Job
from keras_seq.training.monitor import Monitor
from keras_seq.training.progress import deferred_interrupt, progress_bar
from keras_seq.training.team import Team

Ending = Literal["finished", "stopped early", "interrupted", "diverged"]

# A validation comes after each twelfth of the budget and each epoch, within these gaps.
_CHECKS = 12
_LEAST_GAP, _MOST_GAP = 20, 2000  # steps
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

    def __init__(self, job: Job, team: Team, resumed: Path | None) -> None:
        """Goes on from the checkpoint `resumed` if that exists. Only `run` writes."""
        self._began = time.perf_counter()
        self._job = job
        self._team = team
        self._learner = job.learner()
        averaged = job.validation and not job.closed_form
        self._average = TailAverage(job.model.trainable_weights if averaged else [])
        self._at, self._best = checkpoint.Position(), self._weights()
        if resumed and resumed.exists():
            self._at, self._best = checkpoint.restore(resumed, self._learner, self._average)
            if self._at.step > (job.schedule.steps or math.inf):
                raise InputError(
                    f"The run has already taken {self._at.step:,} steps, and a budget counts from "
                    "its start. Give a larger budget, or none."
                )
            self._began -= self._at.seconds
            self._at.checked_share = min(self._at.checked_share, self._spent())  # a new budget
        self._saved = self._at.seconds
        self._written: list[np.ndarray] | None = None
        self._interrupted = False
        self._compiled = self._checked = False  # in this process
        self._compiling = 0.0  # seconds since the last step

    @property
    def step(self) -> int:
        return self._at.step

    def run(self, model_path: Path, checkpoint_path: Path, board: Board, verbose: bool) -> Outcome:
        self._model_path, self._checkpoint_path = model_path, checkpoint_path
        if not self._at.step:
            self._save_model()  # a model that cannot be saved fails now, not after training
        with progress_bar(verbose) as show, deferred_interrupt() as interrupted:
            monitor = Monitor(self._job, board, show)
            while not (ending := self._ending()):
                if not self._step(monitor, interrupted):
                    ending = "diverged"
                    break
        at, best_step = self._at, self._at.best_step
        if ending == "interrupted":
            self._save_checkpoint()
            # The checkpoint does not learn of this validation, which an unbroken run never makes.
            if self._is_best(self._validate()):
                self._best, best_step = self._weights(), at.step
        self._job.model.set_weights(self._best)
        self._save_model()
        if ending != "diverged":
            monitor.look_closer(at.step)
        return Outcome(ending, at.step, at.seconds, best_step, at.start_up, at.stepping)

    def _spent(self) -> float:
        return self._job.schedule.spent(self._at.step, self._at.seconds - self._at.uncounted)

    def _ending(self) -> Ending | None:
        if self._spent() >= 1:
            return "finished"
        if self._at.stale_checks >= (self._job.schedule.patience or math.inf):
            return "stopped early"
        return "interrupted" if self._interrupted else None

    def _step(self, monitor: Monitor, interrupted: threading.Event) -> bool:
        """Take a step and whatever is due after it. False if something was not finite."""
        at = self._at
        rate = self._job.schedule.rate(at.step, self._spent())
        began = time.perf_counter()
        taken = self._learner.take(at.step, rate, self._team)
        at.step += 1
        now = time.perf_counter()
        # All workers go by the chief's clock, and stop if one is interrupted.
        times = [now - self._began, self._compiling] if self._team.chief else [0.0, 0.0]
        seconds, compiling, stop = map(float, self._team.summed([*times, interrupted.is_set()]))
        at.uncounted += compiling if self._compiled else seconds - at.seconds
        at.stepping += now - began if self._compiled else 0
        at.seconds, self._interrupted = seconds, bool(stop)
        self._compiled, self._compiling = True, 0.0
        at.start_up = at.start_up or at.seconds
        if not math.isfinite((taken.loss or 0.0) + float(np.linalg.norm(taken.norms))):
            return False
        share = self._spent()
        self._average.update(at.step, share)
        monitor.step(at.step, share, rate, taken)

        gap = at.step - at.checked_step
        new_part = int(share * _CHECKS) > int(at.checked_share * _CHECKS)
        due = new_part or gap >= min(self._learner.steps_per_epoch, _MOST_GAP)
        if share >= 1 or (due and gap >= _LEAST_GAP and not self._job.closed_form):
            return self._check(monitor, share)
        if at.seconds - self._saved > _CHECKPOINT_SECONDS:
            self._save_checkpoint()
        return True

    def _check(self, monitor: Monitor, share: float) -> bool:
        began = time.perf_counter()
        at, loss = self._at, self._validate()
        weights = self._weights()
        if not math.isfinite(loss or 0.0) or not all(np.isfinite(x).all() for x in weights):
            return False
        at.checked_step, at.checked_share = at.step, share
        at.stale_checks += 1
        # The least of many noisy losses is partly luck, so the settled end wins unless it is
        # plainly worse.
        margin = self._team.chiefs([self._job.chance()])[0] if share >= 1 else 0.0
        self._keep_if_best(loss, weights, float(margin))
        if share >= 1 and loss is not None and self._average.means and self._average.count > 1:
            self._job.model.set_weights(self._average.weights(self._job.model))
            self._keep_if_best(self._validate(), self._weights())
            self._job.model.set_weights(weights)  # a resumed run goes on from these
        if self._ending() or at.seconds - self._saved >= self._job.save_seconds:
            self._save_checkpoint()
        monitor.check(at.step, loss)
        # The first validation is mostly compiling, and so are the samples and the lag curves.
        if self._checked:
            began = time.perf_counter()
        self._checked = True
        monitor.look_if_due(at.step, share)
        self._compiling = time.perf_counter() - began
        return True

    def _keep_if_best(
        self, loss: float | None, weights: list[np.ndarray], margin: float = 0.0
    ) -> None:
        at = self._at
        if self._is_best(loss, margin):
            self._best, at.best_step, at.stale_checks = weights, at.step, 0
            at.best_loss = math.inf if loss is None else loss

    def _validate(self) -> float | None:
        if not self._job.validation:
            return None
        self._learner.publish()
        loss = self._job.validation(self._learner)
        return None if loss is None else float(self._team.chiefs([loss])[0])

    def _weights(self) -> list[np.ndarray]:
        self._learner.publish()
        return self._job.model.get_weights()

    def _is_best(self, loss: float | None, margin: float = 0.0) -> bool:
        return loss is None or loss < self._at.best_loss + margin

    def _save_model(self) -> None:
        """Write the best weights, unless they have been written."""
        if self._written is self._best:
            return
        model = self._job.model
        current = model.get_weights()
        if all(map(np.array_equal, current, self._best)):
            current = self._best  # a copy fewer in memory while saving
        model.set_weights(self._best)
        with replacing(self._model_path) as partial:
            model.save(partial)
        model.set_weights(current)
        self._written = self._best

    def _save_checkpoint(self) -> None:
        self._save_model()
        checkpoint.save(self._checkpoint_path, self._learner, self._average, self._at, self._best)
        self._saved = self._at.seconds
