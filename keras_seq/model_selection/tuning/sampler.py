"""Asks Optuna for the next trial's settings, as a pure function of the trials so far."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import optuna
from optuna import distributions

from keras_seq.model_selection.tuning.search_space import Dimension, SearchSpace
from keras_seq.tasks.base.search_space import Around, OneOf

_RANDOM_TRIALS = 5  # before the sampler has a model; Optuna's 10 would be most of a short search
_TPE_DRAWS = 3  # that all repeat earlier trials, before the draws become random
_MAX_DRAWS = 50  # that all repeat earlier trials, before the space counts as exhausted

History = Sequence[tuple[Mapping[str, Any], float]]  # each trial's settings and its cost


def suggest_settings(
    spaces: Mapping[str | None, SearchSpace], history: History, seed: int
) -> dict[str, Any] | None:
    """Choose a cell, and then settings from its own space. None once all have been tried.

    `spaces` is by cell. A search that keeps its cell has one space, under None.
    """
    seed = (seed + 1_000_003 * len(history)) % 2**32
    cells = list(spaces)
    with _quiet_optuna():
        if len(cells) > 1:
            choice: dict[str, Any] = {"cell": distributions.CategoricalDistribution(cells)}
            by_cell = [({"cell": x["cell"]}, cost) for x, cost in history if x["cell"] in cells]
            chosen = _make_study(choice, by_cell, seed).ask(choice).params["cell"]
            cells.sort(key=lambda cell: cell != chosen)  # the others, if its space is exhausted
        for cell in cells:
            own = [trial for trial in history if cell is None or trial[0]["cell"] == cell]
            if (settings := _draw_new_settings(spaces[cell], own, seed)) is not None:
                return settings
    return None


def _draw_new_settings(space: SearchSpace, history: History, seed: int) -> dict[str, Any] | None:
    allowed = {name: _to_distribution(dimension) for name, dimension in space.items()}
    tried = [dict(settings) for settings, _ in history]
    study = _make_study(allowed, history, seed)
    for draw in range(_MAX_DRAWS):
        if draw == _TPE_DRAWS:
            study.sampler = optuna.samplers.RandomSampler(seed=seed)
        drawn = study.ask(allowed).params
        settings = {name: _round_setting(value, allowed[name]) for name, value in drawn.items()}
        if settings not in tried:
            return settings
    return None


def _make_study(allowed: dict[str, Any], history: History, seed: int) -> optuna.Study:
    sampler = optuna.samplers.TPESampler(n_startup_trials=_RANDOM_TRIALS, seed=seed)
    study = optuna.create_study(sampler=sampler)
    for settings, cost in history:
        if settings.keys() == allowed.keys():
            study.add_trial(
                optuna.trial.create_trial(params=dict(settings), distributions=allowed, value=cost)
            )
    return study


def _to_distribution(dimension: Dimension) -> distributions.BaseDistribution:
    values, default = dimension
    if isinstance(values, OneOf):
        return distributions.CategoricalDistribution(list(dict.fromkeys([default, *values.values])))
    if isinstance(values, Around):
        low, high, log = default / values.factor, default * values.factor, True
        whole = isinstance(default, int)
    else:
        low, high, log = min(values.low, default), max(values.high, default), False
        whole = all(isinstance(x, int) for x in (values.low, values.high, default))
    if whole:
        return distributions.IntDistribution(
            max(1, round(low)) if log else round(low), round(high), log=log
        )
    return distributions.FloatDistribution(low, high, log=log)


def _round_setting(value: Any, allowed: Any) -> Any:
    """As one would write it: two digits, and a large whole number as a multiple of 8."""
    if isinstance(allowed, distributions.CategoricalDistribution):
        return value
    if isinstance(value, int):
        value = 8 * round(value / 8) if value > 20 else value
    else:
        value = float(f"{value:.2g}") if allowed.log else round(value, 2)
    return min(max(value, allowed.low), allowed.high)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
