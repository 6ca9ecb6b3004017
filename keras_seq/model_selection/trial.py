"""Takes one run of a comparison or a search through its stages. A failure becomes its result."""

import gc
import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from keras_seq.errors import DivergedError, InputError
from keras_seq.model_selection.experiment import Experiment
from keras_seq.model_selection.trial_result import TrialResult
from keras_seq.tasks.base.summary import count_parameters
from keras_seq.tasks.base.task import Metric

_MAX_CALLS, _MIN_CALLS, _ENOUGH_SECONDS = 25, 5, 0.5  # for timing a prediction

OnStep = Callable[[float], None]  # gets the share of the run's budget that is spent


class OutOfTime(Exception):
    """Raised by `on_step` to give a run up."""


@dataclass(frozen=True)
class Trial:
    """A quiet run that writes no export."""

    options: Mapping[str, Any]
    metric: Metric
    # A comparison's run uses the experiment's data, and is also tested, reported on and timed.
    # A search's reads the data anew, since a searched option may change the reading.
    in_comparison: bool = False

    def run(self, experiment: Experiment, on_step: OnStep) -> TrialResult:
        result = TrialResult("finished")
        try:
            self._run_stages(experiment, on_step, result)
            if not math.isfinite(result.score(self.metric)):
                name = self.metric.name
                raise InputError(f"The validation data gives no {name}. Set another metric.")
        except Exception as error:  # a user's cell may raise anything
            return replace(_describe_failure(error), options=result.options)
        return result

    def _run_stages(self, experiment: Experiment, on_step: OnStep, result: TrialResult) -> None:
        """Fills in `result` as it goes, so that a failure keeps the planned options."""
        gc.collect()  # the last run's graphs and weights are in reference cycles
        with experiment.start_run(self.options) as run:
            data = experiment.data if self.in_comparison else run.read(experiment.source)
            plan = run.plan(data)
            result.options, result.fingerprints = plan.options.stored(), data.fingerprints
            # Previews would use up some of the budget, and more of it for some cells.
            outcome = run.train(plan, on_step, previews=False)
            if not (interrupted := outcome.ending == "interrupted"):
                result.metrics = run.evaluate(plan, test=self.in_comparison)
                if self.in_comparison:
                    run.report(plan)
        if interrupted:  # only now, since leaving the block normally writes the run's record
            raise KeyboardInterrupt

        job = plan.job
        result.parameters, result.seconds = count_parameters(job.model), outcome.seconds
        if self.in_comparison:
            from keras_seq.training.effective_memory import measure_gradient_decay

            if probe := experiment.task.latency_probe(data):
                result.latency = _measure_latency(partial(probe.predict, plan.evaluator.predictor))
            if job.loss is not None and job.data is not None:
                result.lags = list(measure_gradient_decay(job.model, job.loss, job.data).items())


def _describe_failure(error: Exception) -> TrialResult:
    if isinstance(error, OutOfTime):
        return TrialResult("out of time")
    if isinstance(error, DivergedError):
        return TrialResult("diverged", "The loss was not finite. Lower learning_rate.")
    if isinstance(error, InputError):
        return TrialResult("failed", str(error))
    return TrialResult("failed", f"{type(error).__name__}: {error!s:.500}")


def _measure_latency(predict: Callable[[], object]) -> float:
    """The median seconds of a call, after one that compiles."""
    predict()
    times: list[float] = []
    while len(times) < (_MIN_CALLS if sum(times) > _ENOUGH_SECONDS else _MAX_CALLS):
        began = time.perf_counter()
        predict()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
