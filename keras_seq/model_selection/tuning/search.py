"""Takes a search through its trials, inside its budget."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from keras_seq._extras import import_optional
from keras_seq._formatting import format_count
from keras_seq.data.io.files import require_path
from keras_seq.data.io.storage import remove
from keras_seq.data.io.tfds import is_tfds
from keras_seq.errors import InputError, check_number
from keras_seq.model_selection.candidates import check_candidate, name_cells
from keras_seq.model_selection.experiment import Experiment, choose_metric
from keras_seq.model_selection.output import write_csv, write_text
from keras_seq.model_selection.trial import OutOfTime, Trial
from keras_seq.model_selection.trial_log import TrialLog
from keras_seq.model_selection.trial_result import TrialResult
from keras_seq.model_selection.tuning.ranking import TrialRanking, format_setting
from keras_seq.model_selection.tuning.recipe import format_recipe
from keras_seq.model_selection.tuning.search_space import (
    Dimension,
    SearchSpace,
    apply_settings,
    make_search_space,
)
from keras_seq.model_selection.worker_pool import WorkerPool
from keras_seq.tasks.base.options import BUDGETS, is_fraction
from keras_seq.tasks.base.search_space import OneOf
from keras_seq.tasks.base.splits import Splits
from keras_seq.training.progress import progress_bar

RECIPE, _TABLE = "best.toml", "trials.csv"
_TRIALS_PER_SEARCH = 10  # that `minutes` must leave time for
_MIN_TRIAL_MINUTES = 0.25  # a shorter one would take longer to compile than to train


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
    """Checks everything when it is made, and writes nothing before `run`.

    Each searched cell has its own defaults, budget and search space. A parameter `cell` is the
    name of one, or None in a search that keeps its cell.
    """

    def __init__(
        self, experiment: Experiment, cells: Any, limits: Limits, metric: str | None
    ) -> None:
        task = experiment.task
        self._experiment, self._pool = experiment, WorkerPool(experiment)
        self.log = log = TrialLog("search", experiment, [RECIPE, _TABLE])
        self._began = time.monotonic() - log.settings.get("seconds", 0.0)
        self._set_limits(limits)
        import_optional("optuna", "tune", "tune")

        self._fixed = _get_trial_options(experiment)
        self._cells: dict[str, Any] = {}
        if cells is not None or "cells" in log.settings:
            if "init" in experiment.options:
                raise InputError("init fixes the cell. Leave cells or init out.")
            self._cells = name_cells(experiment, cells, log.settings.get("cells"))
            log.fix_setting("cells", list(self._cells))
        for name, cell in self._cells.items():
            check_candidate(experiment, name, self._fixed | {"cell": cell})
        self._cell_names: list[str | None] = [*self._cells] or [None]

        options = experiment.parse_options()
        experiment.require_validation(task.can_validate(options))
        for name in task.search_space(experiment.source, options):
            if not experiment.has_option(name):
                raise InputError(
                    f"The search space of {task.name} has {name!r}, which is no option."
                )
        with experiment.start_run(self._fixed) as run:
            data = run.read(experiment.source)
        self._fingerprints = task.search_fingerprints(data)
        metric = log.fix_setting("metric", metric) or task.tuning_metric
        self._metric = choose_metric(experiment.list_metrics(data), metric)
        log.fix_setting("metric", self._metric.name)
        self._set_budgets(limits.trial_minutes, data)

    def run(self) -> TrialRanking:
        experiment, log = self._experiment, self.log
        with log.open(self._fingerprints):
            self._forget_unfinished_defaults()
            self._check_same_space()
            with closing(self._pool), progress_bar(experiment.verbose) as show:
                while (settings := self._suggest()) is not None:
                    self._run_trial(settings, show)
            if (ranking := self._rank()).best is None:
                raise InputError(ranking.explain_no_result())
            self._publish(ranking)
        experiment.print_result(ranking.text())
        trials = format_count(len(ranking.results), "trial")
        experiment.print_status(
            f"Spent in all: {self._seconds_spent / 60:.1f} minutes and {trials}. To go on, resume "
            "with more minutes or trials than that.",
            f"Train the best with: keras-seq recipe {log.path / RECIPE}",
        )
        return ranking

    def best_options(self, ranking: TrialRanking) -> dict[str, Any]:
        assert ranking.best is not None
        return self._make_options(self._experiment.options, ranking.results[ranking.best].settings)

    # Limits and budgets

    @property
    def _seconds_spent(self) -> float:
        return time.monotonic() - self._began

    def _set_limits(self, limits: Limits) -> None:
        minutes, trials, settings = limits.minutes, limits.trials, self.log.settings
        if minutes or trials:
            settings["limits"] = [minutes and float(minutes), trials and int(trials)]
        if "limits" not in settings:
            raise InputError("A search needs an end. Set minutes, trials or both.")
        minutes, trials = settings["limits"]
        self._max_seconds = 60 * minutes if minutes else math.inf
        self._max_trials = trials or math.inf
        if limits.trial_minutes and limits.trial_minutes > self._max_seconds / 60:
            raise InputError("trial_minutes is more than minutes, which is for the whole search.")

    def _set_budgets(self, trial_minutes: float | None, data: Splits[Any]) -> None:
        given = {"minutes": float(trial_minutes)} if trial_minutes else None
        if self.log.fix_setting("budget", given) is not None:
            return
        settings = self.log.settings
        settings["budget"] = {}
        if self._experiment.parse_options().has_budget:
            return
        if self._cells:
            settings["cell_budgets"] = {x: self._plan_budget(x, data) for x in self._cells}
        else:
            settings["budget"] = self._plan_budget(None, data)

    def _plan_budget(self, cell: str | None, data: Splits[Any]) -> dict[str, float]:
        """The task's default budget, written out: beside `minutes`, it would choose another."""
        with self._experiment.start_run(self._with_cell(self._fixed, cell)) as run:
            planned = run.plan(data).options.stored()
        budget = {name: planned[name] for name in BUDGETS if planned[name] is not None}
        if (total := self._max_seconds / 60) < math.inf:
            share = max(total / _TRIALS_PER_SEARCH, min(_MIN_TRIAL_MINUTES, total / 4))
            budget["minutes"] = min(budget.get("minutes", share), float(f"{share:.2g}"))
        return budget

    def _get_budget(self, cell: str | None) -> dict[str, float]:
        return self.log.settings.get("cell_budgets", {}).get(cell, self.log.settings["budget"])

    # Options and search spaces

    def _get_cell(self, settings: Mapping[str, Any]) -> str | None:
        return settings["cell"] if self._cells else None

    def _with_cell(self, options: dict[str, Any], cell: str | None) -> dict[str, Any]:
        return options | {"cell": self._cells[cell]} if cell else options

    def _make_options(self, given: dict[str, Any], settings: Mapping[str, Any]) -> dict[str, Any]:
        cell = self._get_cell(settings)
        return self._with_cell(apply_settings(given | self._get_budget(cell), settings), cell)

    def _store_defaults(self, cell: str | None, planned: dict[str, Any]) -> None:
        if cell:
            self.log.settings.setdefault("cell_defaults", {})[cell] = planned
        else:
            self.log.settings["defaults"] = planned

    def _make_spaces(self) -> dict[str | None, SearchSpace]:
        """By cell. One whose defaults could not even be planned has none."""
        experiment, settings = self._experiment, self.log.settings
        task, fixed, spaces = experiment.task, self._fixed | experiment.inherited, {}
        defaults = (
            settings.get("cell_defaults", {}) if self._cells else {None: settings["defaults"]}
        )
        for cell, planned in defaults.items():
            options = task.options.from_dict(self._with_cell(fixed, cell))
            ranges = task.search_space(experiment.source, options)
            choice = {"cell": Dimension(OneOf(()), cell)} if cell else {}
            spaces[cell] = choice | make_search_space(fixed | choice, planned, ranges)
        return spaces

    def _check_same_space(self) -> None:
        """The log lets a resume add an option at its default, which here would fix it."""
        searched = {name for result in self.log.results.values() for name in result.settings}
        if name := min(searched & self._fixed.keys(), default=None):
            raise InputError(
                f"The search to resume varies {name}, so it cannot keep it at "
                f"{self._fixed[name]!r}. Leave {name} out, or choose another out."
            )

    # Trials

    def _forget_unfinished_defaults(self) -> None:
        """If the search ended inside a trial of defaults, that trial runs again."""
        results = list(self.log.results.values())
        if 0 < len(results) <= len(self._cell_names) and not results[-1].is_final:
            self.log.results.popitem()

    def _suggest(self) -> dict[str, Any] | None:
        """The next trial's settings, or None at the end of the search."""
        from keras_seq.model_selection.tuning.sampler import suggest_settings

        number = len(self.log.results)
        usual_seconds = statistics.median(self.log.settings.get("durations") or [0.0])
        has_time = self._seconds_spent + usual_seconds <= self._max_seconds
        if number and (number >= self._max_trials or not has_time):
            return None
        if number < len(self._cell_names):
            return {"cell": self._cell_names[number]} if self._cells else {}
        seed = int(self._fixed.get("seed", 0))
        return suggest_settings(self._make_spaces(), self._rank().history(), seed)

    def _run_trial(self, settings: dict[str, Any], show: Callable[[float, str], None]) -> None:
        log, number, began = self.log, len(self.log.results), self._seconds_spent
        name, cell = f"trial-{number}", self._get_cell(settings)

        def on_step(spent: float) -> None:
            if (time_share := self._seconds_spent / self._max_seconds) > 1:
                raise OutOfTime
            show(max(time_share, (number + spent) / self._max_trials), f"trial {number}")

        # If it takes the process with it, a resumed search must not try the same again.
        log.record(name, TrialResult("killed", settings=settings))
        remove(folder := log.path / name)
        trial = Trial(self._make_options(self._fixed, settings) | {"out": folder}, self._metric)
        try:
            result = self._pool.run(trial, on_step)
        except KeyboardInterrupt:
            del log.results[name]
            remove(folder)
            raise
        finally:
            for path in {*folder.glob("*")} - {folder / "logs"}:
                remove(path)
            log.settings["seconds"] = self._seconds_spent
            log.save()

        if number < len(self._cell_names):
            if result.options:
                self._store_defaults(cell, result.options)
                settings = {x: y.default for x, y in self._make_spaces()[cell].items()}
            elif not self._cells:  # no setting would mend what stopped the plan
                raise InputError(result.message)
        if result.finished:
            log.settings.setdefault("durations", []).append(self._seconds_spent - began)
        result.settings = settings
        log.record(name, result)
        ranking = self._rank()
        self._experiment.print_status(ranking.describe_trial(number))
        if ranking.best is not None:
            self._publish(ranking)

    def _rank(self) -> TrialRanking:
        return TrialRanking(list(self.log.results.values()), self._metric, list(self._cells))

    def _publish(self, ranking: TrialRanking) -> None:
        assert ranking.best is not None
        cell = self._get_cell(ranking.results[ranking.best].settings)
        defaults = ranking.results[self._cell_names.index(cell)].settings
        remarks = {name: f"by default {format_setting(x)}" for name, x in defaults.items()}
        remarks |= dict.fromkeys(self._get_budget(cell), "each trial's budget")
        if cell:
            remarks["cell"] = f"{cell} was chosen from {', '.join(self._cells)}"
        options = self.best_options(ranking)
        recipe = format_recipe(self._experiment, options, ranking.verdict(), remarks)
        write_text(self.log.path / RECIPE, recipe)
        write_csv(self.log.path / _TABLE, ranking.table())


def _get_trial_options(experiment: Experiment) -> dict[str, Any]:
    """Test data is never opened. A test fraction is still held out, so that no trial learns it."""
    options_class = experiment.task.options
    options = {x: y for x, y in experiment.options.items() if x not in options_class.OUTPUTS}
    if not experiment.has_option("test") or is_fraction(options.get("test")):
        return options
    paths = options_class.paths_in("test", options.pop("test", None)) or []
    for path in [paths] if isinstance(paths, str) else paths:
        if not is_tfds(path):
            require_path(path)  # or the recipe would be the first to miss it
    if is_tfds(experiment.source) and not any(name.startswith("test_") for name in options):
        options["test"] = 0  # or the task would read the set's own test split
    return options
