"""Runs a task as one of many: quietly, without an export, and with a failure as a result."""

import gc
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from keras_seq import tasks
from keras_seq.errors import DivergedError, InputError
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.choosing.outcome import Outcome, latency
from keras_seq.tasks.running import Plan
from keras_seq.tasks.trials import Trial, trying
from keras_seq.training.settings import Schedule


class OutOfTime(Exception):
    """Raised by `on_step` to give a run up."""


class _Planned(Exception):
    """Ends a run of which only the plan was wanted."""


@dataclass(frozen=True)
class _Followed(Schedule):
    on_step: Callable[[float], None] = lambda spent: None

    def rate(self, step: int, spent: float) -> float:
        self.on_step(spent)
        return super().rate(step, spent)


@dataclass
class Attempt:
    task: str
    data: Any
    options: Mapping[str, Any]
    on_step: Callable[[float], None] = lambda spent: None  # gets the share of the run's budget
    # With this, the run is a whole one: it is scored on any test data, reported on and measured.
    predict: Callable[[Any], object] | None = None

    def __post_init__(self) -> None:
        self.used: dict[str, Any] = {}  # the options with every default in place, once planned
        self.fingerprints: dict[str, str] = {}

    def outcome(self, metric: str) -> Outcome:
        try:
            found = self._measured()
        except OutOfTime:
            return Outcome("out of time")
        except DivergedError:
            return Outcome("diverged", "The loss was not finite. Lower learning_rate.")
        except InputError as error:
            return Outcome("failed", str(error))
        except Exception as error:  # a user's cell may raise anything
            return Outcome("failed", f"{type(error).__name__}: {error!s:.500}")
        if not math.isfinite(found.metrics.get(f"val_{metric}", math.nan)):
            return Outcome("failed", f"The validation data gives no {metric}. Set another metric.")
        return found

    def planned(self) -> dict[str, Any]:
        """The options as the run would use them. Nothing is trained."""

        def stop(plan: Plan) -> Plan:
            if self._is_own(plan):
                self.used = plan.options.stored()
                raise _Planned
            return plan

        with TemporaryDirectory() as out:
            try:
                self._run(Trial(export=False, revise=stop), out=out)
            except _Planned:
                return self.used
        raise AssertionError("Every task hands its plan to the trial.")

    def _measured(self) -> Outcome:
        objective: list[Any] = []
        trial = Trial(False, self._revised, lambda *seen: objective.append(seen))
        gc.collect()  # the last run's graphs and weights are in cycles
        result = self._run(trial)
        record, model = RunFolder(result.path).read(), result.model.keras_model
        self.fingerprints = record.data
        learned = sum(math.prod(x.shape) for x in model.trainable_weights)
        found = Outcome("finished", "", result.metrics, learned, record.training["seconds"])
        if self.predict:
            from keras_seq.training.reach import gradient_left

            found.latency = latency(partial(self.predict, result.model))
            found.lags = list(gradient_left(model, *objective[-1]).items())
        return found

    def _run(self, trial: Trial, **more: Any) -> Any:
        with trying(trial):
            options = {**self.options, "verbose": False, **more}
            return getattr(tasks, self.task).run(self.data, **options)

    def _is_own(self, plan: Plan) -> bool:
        """A recogniser may train a language model on its way."""
        return isinstance(plan.options, getattr(tasks, self.task).Options)

    def _revised(self, plan: Plan) -> Plan:
        # Looks at a run as it goes would count against its budget, and more for some cells.
        job = replace(plan.job, lags=dict, samples=dict, pictures=dict, scores=dict)
        if not self._is_own(plan):
            return replace(plan, job=job, exporter=None)
        self.used = plan.options.stored()
        job = replace(job, schedule=_Followed(**vars(job.schedule), on_step=self.on_step))
        if self.predict:
            return replace(plan, job=job)
        held_out = {name: scores for name, scores in plan.held_out.items() if name != "test"}
        return replace(plan, job=job, held_out=held_out, report=lambda *_: "", exporter=None)
