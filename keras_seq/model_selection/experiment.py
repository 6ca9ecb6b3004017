"""The task, the data and the options that all runs of a comparison or a search share."""

import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from typing import Any

from keras_seq import tasks
from keras_seq.errors import InputError, check_choice
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.run import Run
from keras_seq.tasks.base.splits import Splits
from keras_seq.tasks.base.task import Metric
from keras_seq.training.cluster import read_cluster

_NOT_FOR_RUNS = "out", "resume", "overwrite", "verbose"


class Experiment:
    def __init__(self, task: str, source: Any, options: Mapping[str, Any]) -> None:
        self.task = tasks.get(task)
        if read_cluster().workers > 1:
            raise InputError("TF_CONFIG lists several workers, and this runs on one. Unset it.")
        self.source = _make_reusable(source)
        given = {name: _make_reusable(value) for name, value in options.items()}
        checked = self.task.options.from_dict(given)
        self.out, self.verbose = checked.out, checked.verbose
        self.resume, self.overwrite = checked.resume, checked.overwrite
        self.options = {
            name: value
            for name, value in given.items()
            if name not in _NOT_FOR_RUNS and self._is_set(name, value)
        }
        self.inherited = checked.inherit(self.task.name, given)  # from the run in `init`
        if self.out and (init := self.options.get("init")):
            inner, outer = (RunFolder(x).path.resolve() for x in (init, self.out))
            if inner.is_relative_to(outer):
                raise InputError(f"init={init} is inside out. Choose another out.")

    def __getstate__(self) -> dict[str, Any]:
        """A worker process reads the data itself, since `Splits` need not pickle."""
        return {name: value for name, value in vars(self).items() if name != "data"}

    @cached_property
    def data(self) -> Splits[Any]:
        """The data as `options` read it, once in each process."""
        with self.start_run(self.options) as run:
            return run.read(self.source)

    def start_run(self, options: Mapping[str, Any]) -> Run:
        return self.task.start(**options, verbose=False)

    def has_option(self, name: str) -> bool:
        return any(field.name == name for field in fields(self.task.options))

    def default_of(self, name: str) -> Any:
        return getattr(self.task.options, name, None)

    def parse_options(self, **changes: Any) -> Any:
        """The task's `Options`, which check themselves."""
        return self.task.options.from_dict(self.options | self.inherited | changes)

    def stored_options(self) -> dict[str, Any]:
        """The given options that affect a result, as JSON."""
        stored = self.parse_options().stored()
        return {
            name: self.task.options.paths_in(name, value) or stored[name]
            for name, value in self.options.items()
            if name in stored
        }

    def list_metrics(self, data: Splits[Any]) -> Sequence[Metric]:
        """The metrics that can rank runs on this data."""
        metrics = self.task.metrics_for(data, self.parse_options())
        self.require_validation("val" in data.parts and bool(metrics))
        return metrics

    def require_validation(self, available: bool) -> None:
        if not available:
            raise InputError(
                f"There is no validation data to rank the runs on. {self.task.validation_advice}"
            )

    def print_status(self, *lines: str) -> None:
        if self.verbose:
            print(*lines, sep="\n", file=sys.stderr, flush=True)

    def print_result(self, text: str) -> None:
        if self.verbose:
            print(text, flush=True)

    def _is_set(self, name: str, value: Any) -> bool:
        """None is a choice where it is not the default, and for `patience` always."""
        return value is not None or name == "patience" or self.default_of(name) is not None


def choose_metric(metrics: Sequence[Metric], name: str | None) -> Metric:
    """The metric of that name, or else the first."""
    if name is None:
        return metrics[0]
    by_name = {metric.name: metric for metric in metrics}
    check_choice("metric", name, by_name)
    return by_name[name]


def _make_reusable(value: Any) -> Any:
    return list(value) if isinstance(value, Iterator) else value


@contextmanager
def each_warning_once() -> Iterator[None]:
    """Every run would warn of the same things in the data."""
    with warnings.catch_warnings():
        show, seen = warnings.showwarning, set()

        def show_once(message: Any, *args: Any, **kwargs: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                show(message, *args, **kwargs)

        warnings.showwarning = show_once
        yield
