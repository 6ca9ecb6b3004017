"""Chooses a long table's channels, without the columns that would give the target away."""

from typing import Any

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.series import Records
from keras_seq.data.signals import columns
from keras_seq.data.signals.targets import find_changes
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError


def choose_channels(
    table: Table, records: Records, free: list[str], targets: np.ndarray | None
) -> list[str]:
    """The numeric columns, but for those from which a model could learn who or what a row is."""
    named = [x for x in free if columns.has_role_name(table, x) or x in records.counters]
    numeric = [x for x in free if x not in named and records.is_numeric(x)]
    if not numeric:
        raise InputError(
            f"{records.name} has no column of readings among {free!r:.200}. Check its separator, "
            "or set channels."
        )
    reasons = {x: _find_leak(records, x, targets) for x in numeric}
    reasons = dict.fromkeys(numeric, "") if all(reasons.values()) else reasons
    reasons |= {x: "holds text" for x in free if x not in named + numeric}
    if left_out := [f"{x!r:.50} {reason}" for x, reason in reasons.items() if reason]:
        warn(
            f"{records.name}: some columns are not used as channels, since "
            f"{', '.join(left_out):.500}. To choose the columns yourself, set channels."
        )
    return [x for x in numeric if not reasons[x]]


def _find_leak(records: Records, column: str, targets: Any) -> str:
    values = records.numbers(column)
    if np.isnan(values).all():
        return "is empty"
    if np.nanmin(values) == np.nanmax(values):
        return ""
    if targets is not None:
        known = ~pd.isna(targets)
        if (values[known] == targets[known]).all():
            return "is a copy of the target"
        if _keeps_rising(values) or _keeps_rising(values[np.argsort(records.rows)]):
            return "rises through the whole file"
    if (values % 1 > 0).any():
        return ""
    if targets is not None and (pd.factorize(values)[0] == pd.factorize(targets)[0]).all():
        return "is a code for the target"
    if not find_changes(values, records.bounds)[1]:
        return "never changes within a sequence"
    steps = np.delete(np.diff(values), records.bounds[1:-1] - 1)
    return "counts the steps" if len(steps) >= 20 and (steps == 1).all() else ""


def _keeps_rising(values: np.ndarray) -> bool:
    """As a clock does, which gives the class away in a file that is sorted by class."""
    steps = np.diff(values[~np.isnan(values)])
    return bool((steps >= 0).all() and np.count_nonzero(steps) >= 20)
