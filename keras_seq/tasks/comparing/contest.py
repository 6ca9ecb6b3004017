"""Takes a comparison through its runs."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from keras_seq.errors import InputError, check_number
from keras_seq.runs.folder import how_to_resume
from keras_seq.tasks.choosing.attempt import Attempt
from keras_seq.tasks.choosing.ledger import Ledger
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.choosing.runner import Runner
from keras_seq.tasks.choosing.tables import write_csv, write_text
from keras_seq.tasks.choosing.yardstick import yardstick_of
from keras_seq.tasks.comparing import entrants
from keras_seq.tasks.comparing.standings import Standings
from keras_seq.training.progress import progress_bar

_SEEDS, _MOST_SEEDS = 3, 100
_PRODUCTS = "table.md", "table.csv", "plot.png", "cells"


class Contest:
    """Checks everything when it is made, and writes nothing before `held`."""

    def __init__(
        self,
        task: str,
        data: Any,
        cells: Any,
        seeds: int | None,
        metric: str | None,
        options: Mapping[str, Any],
    ) -> None:
        if task == "glove":
            raise InputError(
                "glove has no recurrent cell to compare. To choose its options, use tune, or the "
                "variants of a recipe."
            )
        self._request = request = Request(task, data, options)
        self._ledger = ledger = Ledger("comparison", request, _PRODUCTS)
        self._runner, earlier = Runner(), ledger.settings
        cells = entrants.named(request, cells, earlier.get("cells"))
        seeds = earlier.get("seeds", _SEEDS) if seeds is None else seeds
        check_number("seeds", seeds, least=1, most=_MOST_SEEDS, whole=True)
        first = int(request.checked().seed)
        self._seeds = range(first, first + seeds)
        request.checked(seed=self._seeds[-1])
        if request.has("split_seed"):
            request.options.setdefault("split_seed", first)
        self._yardstick = yardstick_of(task, request.data, request.checked())
        self._metric = self._yardstick.metric(metric or earlier.get("metric"))
        self._entrants = entrants.options_of(request, cells, self._yardstick)
        ledger.settings = {"cells": list(cells), "seeds": int(seeds), "metric": self._metric}

    def held(self) -> tuple[Any, Path, Path, str]:
        """The fields of a `Comparison`."""
        ledger = self._ledger
        with ledger.opened(self._yardstick.fingerprints):
            try:
                self._run_all()
            except KeyboardInterrupt:
                if self._standings().best:
                    self._publish()
                self._request.say(how_to_resume(ledger.path))
                raise
            return self._publish()

    def _run_all(self) -> None:
        ledger = self._ledger
        # Seed by seed, so that an unfinished comparison has something to say of every cell.
        runs = [(name, seed) for seed in self._seeds for name in self._entrants]
        self._request.say(
            f"Comparing {', '.join(self._entrants)} on {self._metric}, in {len(runs)} runs\n"
            f"{ledger.greeting()}"
            f"Watch it: tensorboard --logdir {ledger.path}"
        )
        with self._runner, progress_bar(self._request.verbose) as show:
            for done, (name, seed) in enumerate(runs):
                title = f"{name}, seed {seed}"

                def on_step(spent: float, done: int = done, title: str = title) -> None:
                    show((done + spent) / len(runs), title)

                outcome = ledger.outcomes.get(_folder(name, seed))
                if outcome is None or outcome.status not in ("finished", "diverged"):
                    on_step(0.0)
                    outcome = self._run(name, seed, on_step)
                if outcome.finished and not ledger.baselines:
                    ledger.baselines = self._yardstick.baselines(outcome.metrics)
                    ledger.save()
                score = outcome.metrics.get(f"val_{self._metric}")
                said = f"{outcome.status}. {outcome.message}" if score is None else f"{score:.4g}"
                self._request.say(f"{title}: {f'val_{self._metric} ' * outcome.finished}{said}")

    def _run(self, name: str, seed: int, on_step: Callable[[float], None]) -> Outcome:
        ledger, request, folder = self._ledger, self._request, _folder(name, seed)
        options = self._entrants[name] | {"seed": seed, "out": ledger.path / folder, "resume": True}
        ledger.record(folder, Outcome("killed", "It was stopped before its end."))
        attempt = Attempt(request.task, request.data, options, on_step, self._yardstick.predict)
        outcome = self._runner.outcome(attempt, self._metric)
        if outcome.finished and attempt.fingerprints != self._yardstick.fingerprints:
            raise InputError(
                "The data changed during the comparison, so its runs cannot be compared. Keep the "
                "data as it is, and start again with overwrite."
            )
        ledger.record(folder, outcome)
        return outcome

    def _standings(self) -> Standings:
        ledger = self._ledger
        folders = {name: [_folder(name, x) for x in self._seeds] for name in self._entrants}
        runs = {
            name: {x: ledger.outcomes[x] for x in own if x in ledger.outcomes}
            for name, own in folders.items()
        }
        return Standings(runs, ledger.baselines, self._metric, self._yardstick)

    def _publish(self) -> tuple[Any, Path, Path, str]:
        from keras_seq.tasks.comparing import charts

        standings, path = self._standings(), self._ledger.path
        if not standings.best:
            raise InputError("\n".join(["No run finished.", *standings.failures()]))
        table, text = standings.table(), standings.text()
        write_csv(path / "table.csv", table.reset_index())
        write_text(path / "table.md", text)
        charts.plot(path / "plot.png", standings)
        charts.board(path / "cells", standings, text)
        if self._request.verbose:
            print(text, flush=True)
        self._request.say(f"Plot: {path / 'plot.png'}\nBest run: {path / standings.best}")
        return table, path / standings.best, path, text


def _folder(name: str, seed: int) -> str:
    return f"{name}-seed{seed}"
