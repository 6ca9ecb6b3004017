"""Reads the tables of an `irregular` run, and holds out whole series or their last rows."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np

from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.splits import count_overlaps, find_first_copies
from keras_seq.errors import InputError
from keras_seq.tasks.base.inspection import Inspection
from keras_seq.tasks.base.options import is_fraction
from keras_seq.tasks.base.splits import PART_NAMES, Splits
from keras_seq.tasks.irregular.observations import FEW_SERIES, Observations
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.irregular.reading import read_like, read_training_table, read_with_records
from keras_seq.tasks.series.inspection import inspect_records

MAX_CATEGORIES = 1000
_DEFAULT_VALIDATION, _MAX_DEFAULT_VALIDATION_ROWS = 0.15, 20_000


def read_splits(source: Any, options: Options) -> Splits[Observations]:
    return _split(read_training_table(source, options), options)


def inspect_observations(source: Any, options: Options) -> Inspection:
    records, whole = read_with_records(source, options)
    data, schema = _split(whole, options), whole.schema
    roles = {
        "Variable column": list(filter(None, [schema.variable_column])),
        "Value column": list(filter(None, [schema.value_column])),
        "Targets": schema.targets,
        "Covariates": schema.covariates + schema.categorical,
    }
    used = {name for names in roles.values() for name in names}
    unused = [x for x in (*schema.columns, *schema.unused) if x not in used]
    roles["Not used (not in target or covariates)"] = unused
    gaps = np.quantile(whole.gaps, [0, 1, 0.5])
    steps = (timedelta(seconds=x) if schema.dated else f"{x:g}" for x in gaps)
    missing = [*np.isnan(whole.values).sum(axis=0), *(whole.labels == "").sum(axis=0)]
    facts = {
        "Step": "{} to {}, median {}".format(*steps),
        "Missing values": dict(zip(schema.numeric + schema.categorical, missing, strict=True)),
        "Split": f"{data.describe(lambda part: part.scored.sum())} times",
    }
    return inspect_records(records, roles, facts, [*schema.categorical, *roles["Variable column"]])


def _split(whole: Observations, options: Options) -> Splits[Observations]:
    whole = whole.select(whole.scored)  # drops the series that have no rows
    _check_training(whole, options)
    validation = options.validation
    if validation is None:
        validation = min(_DEFAULT_VALIDATION, _MAX_DEFAULT_VALIDATION_ROWS / len(whole.times))
    ranks, by_time = _rank_rows(whole, options)
    held_out, end = {}, 1.0
    for name, wanted in (("test", options.test), ("val", validation)):
        if wanted is None or (is_fraction(wanted) and not wanted):
            continue
        if is_fraction(wanted):
            start = min(end - wanted, ranks[ranks < end].max(initial=0))  # so that it has a row
            held = (start <= ranks) & (ranks < end)
            part = replace(whole, scored=held).select(ranks < end if by_time else held)
            end = start
        else:
            part = read_like(wanted, whole.schema, options)
        if not part.is_scored.any():
            raise InputError(
                f"The {PART_NAMES[name]} part of {part.name} has no value of a target. Give more "
                f"data, or another {PART_NAMES[name]}."
            )
        held_out[name] = part
    train = whole.select(ranks < end)
    _check_training(train, options)
    for column in train.labels.T:
        warn_of_lookalikes(train.name, "categories", column)
    for part in () if options.init else held_out.values():
        part.warn_of_unseen(train.labels.T)
    parts = {"train": train} | dict(reversed(held_out.items()))
    # A part that is split off by time repeats earlier rows only as history, which is no overlap.
    keys = {name: part.keys for name, part in parts.items() if part.scored.all()}
    fingerprints = {name: part.fingerprint for name, part in parts.items()}
    return Splits(parts=parts, fingerprints=fingerprints, overlaps=count_overlaps(keys, "series"))


def _rank_rows(whole: Observations, options: Options) -> tuple[np.ndarray, bool]:
    """A rank from 0 to 1 for each row, and whether it is by time. The highest are held out."""
    series = whole.series
    firsts = (
        find_first_copies(whole.keys) if options.group_duplicates else np.arange(len(whole.ids))
    )
    distinct, numbers = np.unique(firsts, return_inverse=True)
    if len(distinct) >= FEW_SERIES:
        order = np.random.default_rng(options.seed_of_split).permutation(len(distinct))
        return (order[numbers][series] + 0.5) / len(distinct), False
    return (np.arange(len(series)) - whole.bounds[series] + 0.5) / whole.lengths[series], True


def _check_training(train: Observations, options: Options) -> None:
    if not len(train.gaps):
        raise InputError(
            f"No series in the training part of {train.name} has values at two times, so there is "
            "nothing to learn from. Check id_column and time_column, or give more rows."
        )
    if options.init and train.is_scored.any():
        return  # the scales and the categories are the earlier run's
    for name, column in zip(train.schema.numeric, train.values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(
                f"{name!r} has no value in the training part of {train.name}. Leave it out of "
                "target and covariates, or hold out less."
            )
    for name, column in zip(train.schema.categorical, train.labels.T, strict=True):
        if (count := len(set(column) - {""})) > MAX_CATEGORIES:
            raise InputError(
                f"The column {name!r} of {train.name} has {count:,} categories, and the most is "
                f"{MAX_CATEGORIES:,}. Group them, or leave it out of covariates."
            )
