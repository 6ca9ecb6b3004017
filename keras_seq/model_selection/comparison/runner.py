"""Takes a comparison through its runs."""

from collections.abc import Callable
from contextlib import closing
from itertools import product
from typing import Any

from keras_seq._formatting import format_count, format_number
from keras_seq.errors import InputError, check_number
from keras_seq.model_selection.candidates import WINDOW, check_candidate, name_cells
from keras_seq.model_selection.comparison.ranking import Ranking
from keras_seq.model_selection.experiment import Experiment, choose_metric
from keras_seq.model_selection.output import write_csv, write_text
from keras_seq.model_selection.trial import Trial
from keras_seq.model_selection.trial_log import TrialLog
from keras_seq.model_selection.trial_result import TrialResult, validation_key
from keras_seq.model_selection.worker_pool import WorkerPool
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.training.progress import progress_bar

_DEFAULT_SEEDS, _MAX_SEEDS = 3, 100
_FINE_TUNED = "fine-tuned"  # the candidate that starts from `init`
_OUTPUTS = ["table.md", "table.csv", "plot.png", "cells"]
_RECURRENT_OPTIONS = "cell_options", "readout", "ridge", "feedback"  # not for the baseline window


class ComparisonRunner:
    """Checks everything when it is made, and writes nothing before `run`."""

    def __init__(
        self, experiment: Experiment, cells: Any, seeds: int | None, metric: str | None
    ) -> None:
        task = experiment.task
        if not experiment.has_option("cell") and not task.fixed_cell:
            raise InputError(
                f"{task.name} has no recurrent cell to compare. To choose its options, use tune, "
                "or the variants of a recipe."
            )
        self._experiment, self._pool = experiment, WorkerPool(experiment)
        self.log = log = TrialLog("comparison", experiment, _OUTPUTS)
        if task.fixed_cell and cells is None:
            cells = {task.fixed_cell: None}
        else:
            cells = name_cells(experiment, cells, log.settings.get("cells"))

        seeds = log.settings.get("seeds", _DEFAULT_SEEDS) if seeds is None else seeds
        check_number("seeds", seeds, at_least=1, at_most=_MAX_SEEDS, whole=True)
        first_seed = int(experiment.parse_options().seed)
        self._seeds = range(first_seed, first_seed + seeds)
        experiment.parse_options(seed=self._seeds[-1])  # the last must be a valid seed too
        if experiment.has_option("split_seed"):
            experiment.options.setdefault("split_seed", first_seed)

        metrics = experiment.list_metrics(experiment.data)
        self._metric = choose_metric(metrics, metric or log.settings.get("metric"))
        self._other_metrics = [x for x in metrics if x.always_compared and x != self._metric]
        self._candidates = _list_candidates(experiment, cells)
        log.settings = {"cells": list(cells), "seeds": int(seeds), "metric": self._metric.name}

    def run(self) -> Ranking:
        with self.log.open(self._experiment.data.fingerprints):
            try:
                self._run_trials()
            except KeyboardInterrupt:
                if (ranking := self._rank()).best:
                    self._publish(ranking)
                raise
            ranking = self._rank()
            self._publish(ranking)
        return ranking

    def _run_trials(self) -> None:
        experiment, log = self._experiment, self.log
        # Seed by seed, so that an unfinished comparison has a score for every cell.
        runs = list(product(self._seeds, self._candidates))
        experiment.print_status(
            f"Comparing {', '.join(self._candidates)} on {self._metric.name}, in "
            f"{format_count(len(runs), 'run')}"
        )
        with closing(self._pool), progress_bar(experiment.verbose) as show:
            for done, (seed, name) in enumerate(runs):
                title = f"{name}, seed {seed}"

                def on_step(spent: float, done: int = done, title: str = title) -> None:
                    show((done + spent) / len(runs), title)

                result = log.results.get(_folder_name(name, seed))
                if result is None or not result.is_final:
                    on_step(0.0)
                    result = self._run_trial(name, seed, on_step)
                if result.finished and not log.baselines:
                    self._add_baselines(result)
                experiment.print_status(f"{title}: {self._describe(result)}")

    def _run_trial(self, name: str, seed: int, on_step: Callable[[float], None]) -> TrialResult:
        log, folder = self.log, _folder_name(name, seed)
        options = self._candidates[name] | {"seed": seed, "out": log.path / folder, "resume": True}
        log.record(folder, TrialResult("killed", "It was stopped before its end."))
        result = self._pool.run(Trial(options, self._metric, in_comparison=True), on_step)
        if result.finished and result.fingerprints != self._experiment.data.fingerprints:
            raise InputError(  # a worker process has read it again
                "The data changed during the comparison, so its runs cannot be compared. Keep the "
                "data as it is, and start again with overwrite."
            )
        log.record(folder, result)
        return result

    def _add_baselines(self, result: TrialResult) -> None:
        experiment = self._experiment
        options = experiment.parse_options()
        baselines = experiment.task.baselines(experiment.data, options, result.metrics)
        for name, baseline in baselines.items():
            self.log.baselines[name] = TrialResult("finished", **vars(baseline))
        self.log.save()

    def _describe(self, result: TrialResult) -> str:
        if not result.finished:
            return f"{result.status}. {result.message}"
        return f"{validation_key(self._metric)} {format_number(result.score(self._metric))}"

    def _rank(self) -> Ranking:
        experiment, results = self._experiment, self.log.results
        runs = {}
        for name in self._candidates:
            folders = (_folder_name(name, seed) for seed in self._seeds)
            runs[name] = {folder: results[folder] for folder in folders if folder in results}
        probe = experiment.task.latency_probe(experiment.data)
        timed = probe.description if probe else ""
        return Ranking(runs, self.log.baselines, self._metric, self._other_metrics, timed)

    def _publish(self, ranking: Ranking) -> None:
        from keras_seq.model_selection.comparison import charts

        if not ranking.best:
            raise InputError("\n".join(["No run finished.", *ranking.describe_failures()]))
        path, text = self.log.path, ranking.text()
        write_csv(path / "table.csv", ranking.table())
        write_text(path / "table.md", text)
        charts.save_plot(path / "plot.png", ranking)
        charts.write_summaries(path / "cells", ranking)
        self._experiment.print_result(text)
        self._experiment.print_status(
            f"Plot: {path / 'plot.png'}", f"Best run: {path / ranking.best}"
        )


def _list_candidates(experiment: Experiment, cells: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each candidate's options, apart from its seed. A window that is the baseline comes last."""
    options, baseline_cell = experiment.options, experiment.task.baseline_cell
    tuned = {}
    if "init" in options:  # the others start anew, but read the data as the earlier run did
        tuned, dropped = {_FINE_TUNED: options}, ("init", *CellOptions.FIXED_BY_INIT)
        options = {x: y for x, y in (options | experiment.inherited).items() if x not in dropped}
    if not experiment.has_option("cell"):
        return tuned | dict.fromkeys(cells, options)
    candidates = {name: options | {"cell": cell} for name, cell in cells.items()}
    if baseline_cell:
        shared = {name: x for name, x in options.items() if name not in _RECURRENT_OPTIONS}
        candidates[WINDOW] = candidates.pop(WINDOW, shared) | {"cell": baseline_cell}
    for name, given in candidates.items():
        check_candidate(experiment, name, given)
    return tuned | candidates


def _folder_name(name: str, seed: int) -> str:
    return f"{name}-seed{seed}"
