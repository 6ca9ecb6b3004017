"""Reads the tables of an `irregular` run, and holds out whole series or their last rows."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.data.duplicates import Overlap, first_copies, overlaps
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.reading import read_first, read_like
from keras_seq.tasks.options import is_fraction

MOST_CATEGORIES = 1000
_VALIDATION, _MOST_VALIDATION_ROWS = 0.15, 20_000


def read_parts(data: Any, options: Options) -> dict[str, Observations]:
    """The parts by name: train, and val and test if there are any."""
    whole = read_first(data, options)
    _check_training(whole := whole.only(whole.scored))
    usual = min(_VALIDATION, _MOST_VALIDATION_ROWS / len(whole.times))
    wanted = {"test": options.test, "val": options.validation}
    wanted["val"] = usual if options.validation is None else options.validation
    places, by_time = _places(whole, options)
    parts, end = {}, 1.0
    for name, source in wanted.items():
        option = "validation" if name == "val" else name
        if is_fraction(source):
            start = min(end - source, places[places < end].max(initial=0)) if source else end
            held = (start <= places) & (places < end)
            part = replace(whole, scored=held).only(places < end if by_time else held)
            end = start
        elif source is not None:
            part = read_like(source, whole.schema, options)
        if source is None or (is_fraction(source) and not source):
            continue
        if not part.counted.any():
            raise InputError(
                f"The {option} part of {part.name} has no value of a target. Give more data, or "
                f"another {option}."
            )
        parts[name] = part
    train = whole.only(places < end)
    _check_training(train)
    return {"train": train} | dict(reversed(parts.items()))


def overlaps_of(parts: Mapping[str, Observations]) -> dict[str, Overlap]:
    """A part that is split off by time has earlier rows only as history, and is left out."""
    whole = {name: part.keys for name, part in parts.items() if part.scored.all()}
    return overlaps(whole, "series")


def _places(whole: Observations, options: Options) -> tuple[np.ndarray, bool]:
    """A number between 0 and 1 for each row, of which the highest are held out."""
    count, series = len(whole.ids), whole.series
    firsts = first_copies(whole.keys) if options.group_duplicates else np.arange(count)
    distinct, numbers = np.unique(firsts, return_inverse=True)
    if len(distinct) >= FEW_SERIES:
        ranks = np.random.default_rng(options.seed_of_split).permutation(len(distinct))
        return (ranks[numbers][series] + 0.5) / len(distinct), False
    return (np.arange(len(series)) - whole.bounds[series] + 0.5) / whole.lengths[series], True


def _check_training(train: Observations) -> None:
    if not len(train.gaps):
        raise InputError(
            f"No series in the training part of {train.name} has values at two times, so there is "
            "nothing to learn from. Check id_column and time_column, or give more rows."
        )
    for name, column in zip(train.schema.numbers, train.values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(
                f"{name!r} has no value in the training part of {train.name}. Leave it out of "
                "target and covariates, or hold out less."
            )
    for name, column in zip(train.schema.categorical, train.labels.T, strict=True):
        if (count := len(set(column) - {""})) > MOST_CATEGORIES:
            raise InputError(
                f"The column {name!r} of {train.name} has {count:,} categories, and the most is "
                f"{MOST_CATEGORIES:,}. Group them, or leave it out of covariates."
            )
