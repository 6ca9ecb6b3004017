"""Takes a search through its trials, inside its budget."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keras_seq._extras import optional
from keras_seq.data.files import existing
from keras_seq.data.storage import remove
from keras_seq.data.tfds import is_tfds
from keras_seq.errors import InputError, check_number
from keras_seq.runs.folder import how_to_resume
from keras_seq.tasks.choosing.attempt import Attempt, OutOfTime
from keras_seq.tasks.choosing.ledger import Ledger
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.choosing.runner import Runner
from keras_seq.tasks.choosing.tables import write_csv, write_text
from keras_seq.tasks.choosing.yardstick import yardstick_of
from keras_seq.tasks.options import BUDGETS, is_fraction
from keras_seq.tasks.tuning.results import Results, brief, folder_of
from keras_seq.tasks.tuning.space import applied, space_of
from keras_seq.tasks.tuning.writing import recipe_text
from keras_seq.training.progress import progress_bar

_PRODUCTS = "best.toml", "trials.csv"
_TRIALS_IN_THE_BUDGET = 10
_LEAST_TRIAL_MINUTES = 0.25  # a shorter one would take longer to compile than to train


@dataclass(frozen=True)
class Limits:
    minutes: float | None
    trials: int | None
    trial_minutes: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                check_number(name, value, above=0, whole=name == "trials")


class Search:
    """Checks everything when it is made, and writes nothing before `made`."""

    def __init__(
        self, task: str, data: Any, limits: Limits, metric: str | None, options: Mapping[str, Any]
    ) -> None:
        self._began, self._runner = time.monotonic(), Runner()
        self._request = request = Request(task, data, options)
        self._ledger = ledger = Ledger("search", request, _PRODUCTS)
        self._began -= ledger.settings.get("seconds", 0.0)
        if limits.minutes or limits.trials:
            minutes, trials = limits.minutes, limits.trials
            ledger.settings["limits"] = [minutes and float(minutes), trials and int(trials)]
        if "limits" not in ledger.settings:
            raise InputError("A search needs an end. Set minutes, trials or both.")
        minutes, trials = ledger.settings["limits"]
        self._seconds, self._most = 60 * (minutes or math.inf), trials or math.inf
        if limits.trial_minutes and limits.trial_minutes > self._seconds / 60:
            raise InputError("trial_minutes is more than minutes, which is for the whole search.")
        optional("optuna", "tune", "tune")

        self._fixed = _for_trials(request)
        checked = request.module.Options.of(self._fixed | {"verbose": False})
        self._yardstick = yardstick = yardstick_of(task, request.data, checked)
        metric = yardstick.metric(ledger.keeps("metric", metric) or yardstick.tuned_on)
        self._metric = ledger.keeps("metric", metric)
        own = limits.trial_minutes and {"minutes": float(limits.trial_minutes)}
        if ledger.keeps("budget", own) is None:
            ledger.settings["budget"] = {} if checked.has_budget else self._usual_budget()

    def _usual_budget(self) -> dict[str, float]:
        """Spelt out, since beside `minutes` a task would choose another number of epochs."""
        used = Attempt(self._request.task, self._request.data, self._fixed).planned()
        budget = {name: used[name] for name in BUDGETS if used[name] is not None}
        if (whole := self._seconds / 60) < math.inf:
            share = max(whole / _TRIALS_IN_THE_BUDGET, min(_LEAST_TRIAL_MINUTES, whole / 4))
            budget["minutes"] = min(budget.get("minutes", share), float(f"{share:.2g}"))
        return budget

    @property
    def _spent(self) -> float:
        return time.monotonic() - self._began

    def made(self) -> tuple[dict[str, Any], Path, Any, Path]:
        """The fields of a `Tuning`."""
        ledger = self._ledger
        with ledger.opened(self._yardstick.fingerprints):
            self._request.say(f"{ledger.greeting()}Watch it: tensorboard --logdir {ledger.path}")
            if not self._results().begun:  # the defaults never got their chance
                ledger.outcomes.clear()
            self._check_same_space()
            try:
                with self._runner, progress_bar(self._request.verbose) as show:
                    while (settings := self._next()) is not None:
                        self._try(settings, show)
            except KeyboardInterrupt:
                self._request.say(how_to_resume(ledger.path))
                raise
            results, recipe = self._results(), ledger.path / "best.toml"
            if results.best is None:
                raise InputError(results.why_none_finished())
            options = self._publish()
        if self._request.verbose:
            print(results.text(), flush=True)
        self._request.say(
            f"Spent in all: {self._spent / 60:.1f} minutes and {len(results.outcomes)} trials. To "
            "go on, resume with more minutes or trials than that."
        )
        self._request.say(f"Train the best with: keras-seq recipe {recipe}")
        return options, recipe, results.table(), ledger.path

    def _check_same_space(self) -> None:
        """The ledger lets a resume add an option at its default, which here would fix it."""
        searched = {name for x in self._ledger.outcomes.values() for name in x.settings}
        if name := min(searched & self._fixed.keys(), default=None):
            raise InputError(
                f"The search to resume varies {name}, so it cannot keep it at "
                f"{self._fixed[name]!r}. Leave {name} out, or choose another out."
            )

    def _results(self) -> Results:
        return Results(list(self._ledger.outcomes.values()), self._metric)

    def _space(self, used: Mapping[str, Any]) -> dict[str, Any]:
        return space_of(self._fixed, used, self._yardstick.knobs)

    def _next(self) -> dict[str, Any] | None:
        from keras_seq.tasks.tuning.suggesting import suggested

        ledger = self._ledger
        if not ledger.outcomes:
            return {}
        usual = statistics.median(ledger.settings.get("durations") or [0.0])
        if len(ledger.outcomes) >= self._most or self._spent + usual > self._seconds:
            return None
        space, seed = self._space(ledger.settings["defaults"]), int(self._fixed.get("seed", 0))
        return suggested(space, self._results().history(), seed)

    def _try(self, settings: dict[str, Any], show: Callable[[float, str], None]) -> None:
        ledger, number = self._ledger, len(self._ledger.outcomes)
        name, began = folder_of(number), self._spent

        def on_step(spent: float) -> None:
            if self._spent > self._seconds:
                raise OutOfTime
            show(max(self._spent / self._seconds, (number + spent) / self._most), f"trial {number}")

        # If it takes the process with it, a resumed search must not try the same again.
        ledger.record(name, Outcome("killed", settings=settings))
        remove(folder := ledger.path / name)
        options = applied(self._fixed | ledger.settings["budget"], settings) | {"out": folder}
        attempt = Attempt(self._request.task, self._request.data, options, on_step)
        try:
            outcome = self._runner.outcome(attempt, self._metric)
        except KeyboardInterrupt:
            del ledger.outcomes[name]
            remove(folder)
            raise
        finally:
            for piece in {*folder.glob("*")} - {folder / "logs"}:
                remove(piece)
            ledger.settings["seconds"] = self._spent
            ledger.save()
        if not number:
            if not attempt.used:  # no setting would mend what stopped the plan
                raise InputError(outcome.message)
            ledger.settings["defaults"] = attempt.used
            settings = {x: default for x, (_, default) in self._space(attempt.used).items()}
        if outcome.finished:
            ledger.settings.setdefault("durations", []).append(self._spent - began)
        outcome.settings = settings
        ledger.record(name, outcome)
        self._request.say(self._results().line(number))
        if self._results().best is not None:
            self._publish()

    def _publish(self) -> dict[str, Any]:
        ledger, results = self._ledger, self._results()
        assert results.best is not None
        best = results.outcomes[results.best]
        options = applied(self._request.options | ledger.settings["budget"], best.settings)
        remarks = {x: f"by default {brief(y)}" for x, y in results.outcomes[0].settings.items()}
        remarks |= dict.fromkeys(ledger.settings["budget"], "each trial's budget")
        recipe = recipe_text(self._request, options, results.verdict(), remarks)
        write_text(ledger.path / "best.toml", recipe)
        write_csv(ledger.path / "trials.csv", results.table().reset_index())
        return options


def _for_trials(request: Request) -> dict[str, Any]:
    """Test data is never opened. A test fraction is still held out, so that no trial learns it."""
    options = {x: y for x, y in request.options.items() if not x.startswith("save_")}
    if not is_fraction(options.get("test")):
        paths = request.paths("test", options.pop("test", None)) or []
        for path in [paths] if isinstance(paths, str) else paths:
            if not is_tfds(path):
                existing(path)  # or the recipe would be the first to miss it
        if request.task == "translate":  # or it would take a TFDS set's own
            options["test"] = 0
    return options
