"""Reads a table with a sequence in each row, such as a file of the UCR archive."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.options import as_list
from keras_seq.data.series import names
from keras_seq.data.signals import columns
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals
from keras_seq.data.signals.targets import as_records, read_targets, require_targets, spell_label
from keras_seq.data.tables.cells import as_text, is_text
from keras_seq.data.tables.header import MIN_STEPS, find_axis
from keras_seq.data.tables.numbers import is_number
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

_NUMBERED = re.compile(r"(.*?)[ _.-]?(\d{1,9})")
_STEP_PREFIX = re.compile("(?i)|[tvx]|att|time|step|timestep|value|sample|point|day|hour|week")
_CHANNEL_PREFIX = re.compile("(?i)s|c|ch|chan|channel|sensor|dim|e[cem]g|electrode")


def is_wide(
    table: Table, reading: SignalReading, labelled: bool, channels: Sequence[str] | None
) -> bool:
    if channels and not labelled and not table.named and len(table.columns) == len(channels):
        return False
    prefixes = list(_find_steps(table.columns)) if table.named else []
    has_channels = channels and table.named and set(channels) <= set(table.columns)
    if has_channels and not (prefixes and list(channels or ()) == ["0"]):
        return False
    if reading.wide is not None:
        return reading.wide and len(table.columns) > 1
    if (
        reading.time_column
        or reading.per_step
        or table.parts
        or (reading.channels and not channels)
    ):
        return False
    if not table.named:
        return _is_ucr(table, reading, channels)
    if not prefixes or all(map(_CHANNEL_PREFIX.fullmatch, prefixes)):
        return False
    steps = {x for group in _find_steps(table.columns).values() for x in group}
    others = [x for x in table.columns if x not in steps]
    if channels and not channels[0].isdecimal():
        return steps.isdisjoint(channels)
    if reading.id_column is not None:
        ids = list(filter(None, map(table.find, as_list(reading.id_column))))
        return not ids or not table.frame.duplicated(ids).any()
    if columns.find_ids(table, others, sources=False) or columns.find_times(table, others, reading):
        return False
    if len(prefixes) > 1 or _STEP_PREFIX.fullmatch(prefixes[0]):
        _check_not_long(table, [x for x in table.columns if x in steps])
        return True
    if columns.find_ids(table, others):
        return False
    raise _ambiguity_error(table)


def _is_ucr(table: Table, reading: SignalReading, channels: Sequence[str] | None) -> bool:
    if reading.id_column is not None or len(table.columns) < (3 if channels else MIN_STEPS):
        return False
    if channels:
        return len(channels) == 1
    if reading.target not in (None, 0, "0"):
        raise _ambiguity_error(table)
    _check_not_long(table, table.columns[1:])
    return True


def _check_not_long(table: Table, steps: list[str]) -> None:
    """Raise if a column counts the rows, or if rows are alike where neighbouring columns differ."""
    head = table.frame.iloc[:50][steps[:50]].astype(str)
    values = head.apply(pd.to_numeric, errors="coerce").dropna(axis=1).to_numpy(float)
    if len(values) >= MIN_STEPS and values.shape[1] > 1:
        down, across = (np.abs(np.diff(values, axis=x)) for x in (0, 1))
        counts = (down[:, 0] == 1).mean() > 0.8
        if counts or across.mean() > max(0.5 * values.std(), 5 * down.mean()):
            raise _ambiguity_error(table)


def _ambiguity_error(table: Table) -> InputError:
    return InputError(
        f"Cannot tell whether a row of {table.name} is a sequence or a step. If it is a whole "
        "sequence, set wide to True. If it is one step, set id_column and time_column, or set "
        "wide to False. Columns without a header are numbered from 0."
    )


def _find_steps(header: list[str]) -> dict[str, list[str]]:
    """The columns of each channel, if most have names such as t1, t2 or x_1, x_2, y_1, y_2."""
    if axis := find_axis(header):
        return {"": sorted(axis, key=axis.__getitem__)}
    numbered = defaultdict(list)
    for match in filter(None, map(_NUMBERED.fullmatch, header)):
        numbered[match[1]].append((int(match[2]), match[0]))
    longest = max(map(len, numbered.values()), default=0)
    steps = {
        prefix: [name for _, name in sorted(pairs)]
        for prefix, pairs in numbered.items()
        if len(pairs) == longest >= MIN_STEPS
        and len({b[0] - a[0] for a, b in pairwise(sorted(pairs))}) == 1
    }
    return steps if 2 * longest * len(steps) > len(header) else {}


def read_wide(
    table: Table, reading: SignalReading, labelled: bool, channels: Sequence[str] | None
) -> Signals:
    def find(option: str, is_needed: bool) -> list[str]:
        given = as_list(getattr(reading, option))
        return [table.column(x, option) for x in given if is_needed or table.find(x)]

    ids, group = find("id_column", labelled), find("group_column", labelled and not channels)
    free = [x for x in table.columns if x not in ids + group]
    target = _find_target(table, free, reading.target, labelled)
    free = [x for x in free if x != target]
    numeric = (x for x in free if not columns.has_role_name(table, x) and table.is_numeric(x))
    steps = _find_steps(free) if table.named else {"": free}
    steps = steps or {"": [x for x in numeric if names.key(x) not in names.COUNTER]}
    used = [x for each in steps.values() for x in each]
    if not used:
        raise InputError(f"{table.name} has no columns of readings. Check its separator.")
    others = sorted(set(free) - set(used), key=free.index)
    ids = ids or [x for x in others if columns.has_role_name(table, x) and table[x].is_unique][:1]
    unknown = (x for x in others if x not in ids and names.key(x) not in names.COUNTER)
    if left_out := [x for x in unknown if not columns.has_role_name(table, x)]:
        warn(
            f"{table.name} has a sequence in each row. Its columns {left_out!r:.200} are not used."
        )
    values = _read_numbers(table, used, reading).reshape(len(steps), -1, len(table)).T
    targets = groups = None
    if labelled:
        target = columns.require_target(table, target)
        own = replace(table, frame=table.frame[list(dict.fromkeys([target, *group]))].copy())
        records = as_records(own, reading)
        targets = require_targets(read_targets(own, records, target, reading.mode), table.place)
        groups = records.texts(group[0]).tolist() if group else None
        if groups and None in groups:
            raise InputError(
                f"{table.place(groups.index(None))}: the group is missing. Fill it in."
            )
    parts = zip(*(as_text(table[x]).tolist() for x in ids), strict=True)
    return Signals(
        name=table.name,
        channels=list(steps) if len(steps) > 1 else ["0"],
        values=list(map(drop_padding, values)),
        targets=targets,
        ids=list(map("/".join, parts) if ids else map(str, range(len(table)))),
        groups=groups,
        places=list(map(table.place, range(len(table)))),
        mode=reading.mode,
        roles={
            "Id": ids,
            "Target": [target] if target else [],
            "Group": group,
            "First and last step": [used[0], used[-1]],
            "Not used": [x for x in others if x not in ids],
        },
    )


def _find_target(
    table: Table, free: list[str], given: str | int | None, labelled: bool
) -> str | None:
    if given is None:
        return columns.find_target(free) if table.named else _find_first_column(table, labelled)
    if labelled:
        return table.column(given, "target")
    # In data to predict, a step may have taken the target's number.
    if not str(given).isdecimal():
        return table.find(given) or columns.find_target(free)
    if str(given) not in free:
        return columns.find_target(free)
    if table.is_numeric(str(given)):
        warn(
            f"{table.name}: column {given} is left out, as the target. If it holds readings, give "
            "the columns names such as t1, t2, t3."
        )
    return str(given)


def _find_first_column(table: Table, labelled: bool) -> str | None:
    """The first column, if it holds labels."""

    def could_be_labels(column: str) -> bool:
        cells = map(spell_label, table.sample(column))
        return not any(is_number(x) and re.search(r"[.,]\d", x) for x in cells)

    if labelled:
        last = table.columns[-1]
        in_first, in_last = (len(set(table.sample(x))) for x in ("0", last))
        may_be_last = table.is_numeric("0") and could_be_labels(last) and 1 < in_last < in_first
        if may_be_last or not could_be_labels("0") or (len(table) > 100 and table["0"].is_unique):
            raise InputError(
                f"Cannot tell which column of {table.name} has the targets. Set target to its "
                f"number, such as 0 for the first or {last} for the last, and set wide to True."
            )
    if labelled or not table.is_numeric("0"):
        return "0"
    if not could_be_labels("0") or (table["0"].nunique() == 1 and table.separator != "\t"):
        return None
    if all(map(could_be_labels, table.columns[1:MIN_STEPS])):
        raise InputError(
            f"Cannot tell whether the first column of {table.name} has labels or readings. If it "
            "has labels, set target to 0. If not, add a header such as t1, t2, t3."
        )
    return "0"


def _read_numbers(table: Table, steps: list[str], reading: SignalReading) -> np.ndarray:
    """Column after column. They are parsed as one, since there may be thousands."""
    cells = [table[x] for x in steps]
    cells = list(map(as_text, cells)) if any(map(is_text, cells)) else cells
    part = None if table.part is None else np.tile(table.part, len(steps))
    name = f"{steps[0]} to {steps[-1]}"
    stacked = replace(table, frame=pd.concat(cells).to_frame(name), part=part, marks={})
    return as_records(stacked, reading).numbers(name)


def drop_padding(values: np.ndarray) -> np.ndarray:
    """Without the steps at the end that have no value."""
    filled = np.flatnonzero(~np.isnan(values).all(1))
    return values[: filled[-1] + 1 if len(filled) else 0]
