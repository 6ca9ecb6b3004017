"""Asks Optuna for the next trial's settings, as a pure function of the trials until now."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import optuna

from keras_seq.tasks.choosing.knobs import Knob
from keras_seq.tasks.tuning.space import distribution, rounded

_RANDOM_TRIALS = 5  # before the sampler has a model; Optuna's 10 would be most of a short search
_DRAWS = 50  # that all repeat earlier trials, before the space counts as used up


def suggested(
    space: Mapping[str, tuple[Knob, Any]],
    history: Sequence[tuple[Mapping[str, Any], float]],
    seed: int,
) -> dict[str, Any] | None:
    """`history` has each trial's settings and its cost."""
    allowed = {name: distribution(*pair) for name, pair in space.items()}
    tried = [dict(settings) for settings, _ in history]
    start = (seed + 1_000_003 * len(history)) % 2**32
    samplers = (
        optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=start),
        optuna.samplers.RandomSampler(seed=start),
    )
    with _quiet():
        study = optuna.create_study()
        for settings, cost in history:
            if settings.keys() == allowed.keys():
                study.add_trial(
                    optuna.trial.create_trial(
                        params=dict(settings), distributions=allowed, value=cost
                    )
                )
        for draw in range(_DRAWS):
            study.sampler = samplers[draw > 2]
            drawn = study.ask(allowed).params
            if (found := {x: rounded(y, allowed[x]) for x, y in drawn.items()}) not in tried:
                return found
    return None


@contextmanager
def _quiet() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
