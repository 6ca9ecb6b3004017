"""Lets `compare` and `tune` run a task without the parts that only a user's own run needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keras_seq.tasks.running import Plan
    from keras_seq.training.batches import Batches, Loss


@dataclass(frozen=True)
class Trial:
    export: bool = True
    # Sees the plan before training, and returns the one to follow, such as one with no report.
    revise: Callable[["Plan"], "Plan"] = lambda plan: plan
    # Sees what a job minimises, and on which data.
    observe: Callable[["Loss", "Batches"], None] = lambda loss, data: None


_current: ContextVar[Trial | None] = ContextVar("trial", default=None)


def current_trial() -> Trial:
    return _current.get() or Trial()


@contextmanager
def trying(trial: Trial) -> Iterator[None]:
    token = _current.set(trial)
    try:
        yield
    finally:
        _current.reset(token)
