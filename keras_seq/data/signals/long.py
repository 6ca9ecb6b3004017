"""Reads a table with a row for each step, or a folder of them."""

import os
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.io.files import are_split_names, uncompressed_name
from keras_seq.data.options import as_list
from keras_seq.data.series import Records, format_times, roles
from keras_seq.data.series.loading import sort_records, warn_of_empty_rows
from keras_seq.data.signals import columns
from keras_seq.data.signals.channels import choose_channels
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals
from keras_seq.data.signals.targets import assign_targets, find_changes, read_targets
from keras_seq.data.tables.cells import TEXT, as_text, concat_cells, factorize
from keras_seq.data.tables.table import Table, normalize_name
from keras_seq.errors import InputError

_KEY = " id"  # no column's own name starts with a blank


def read_long(
    table: Table, reading: SignalReading, labelled: bool, channels: Sequence[str] | None
) -> Signals:
    if channels and not labelled and not table.named:
        _restore_target(table, reading, channels)
    found = _find_roles(table, reading, labelled, channels)
    target, group = (next(iter(found[x]), None) for x in ("Target", "Group"))
    classes = _find_classes(table, found["Id"]) if labelled and not target else None
    target = columns.require_target(table, target) if labelled and classes is None else target
    free = [x for x in table.columns if not any(x in taken for taken in found.values())]
    key = _add_key(table, found["Id"])
    if not found["Time"] and not key:
        warn_of_empty_rows(table)
    records = sort_records(table, found["Time"], key, reading, {}, repeats=True)
    _check_times(table, records, free, found, reading)
    bounds, rows = records.bounds, records.rows
    each = None if classes is None else classes[rows]
    each = read_targets(table, records, target, reading.mode) if labelled and target else each
    targets, per_step = None, False
    if each is not None:
        targets, per_step = assign_targets(each, bounds, records.place, reading.per_step)
    if channels is None and reading.channels:
        used = list(dict.fromkeys(table.column(x, "channels") for x in reading.channels))
    elif channels is None:
        used = choose_channels(table, records, free, each)
    else:
        if table.named and all(map(str.isdecimal, channels)) and not set(channels) <= set(free):
            free = choose_channels(table, records, free, None)
        place = table.place(0)
        used = columns.match_channels(place, free, table.named, channels, bool(reading.channels))
    groups = _read_groups(records, group, found["Id"], labelled) if group else None
    unused = [x for x in free if x not in used]
    if channels and reading.id_column != []:
        _warn_of_other_ids(table, records, unused, found["Id"])
    values = np.column_stack([records.numbers(x) for x in used])
    return Signals(
        name=table.name,
        channels=list(channels or used),
        values=np.split(values, bounds[1:-1]),
        targets=targets,
        per_step=per_step,
        ids=records.ids if key else ["0"],
        groups=groups if labelled else None,
        places=list(map(records.place, bounds[:-1])),
        mode=reading.mode or (None if classes is None else "classify"),
        lines=np.split(table.frame.index.to_numpy()[rows], bounds[1:-1]),
        times=None if records.times is None else np.split(records.times, bounds[1:-1]),
        zone=records.zone,
        roles=found | {"Not used": unused},
    )


def _restore_target(table: Table, reading: SignalReading, channels: Sequence[str]) -> None:
    """If a table is one column short, add an empty target, so the others keep their numbers."""
    given = reading.target, reading.group_column, reading.id_column, reading.time_column
    numbers = [str(x) for each in (*given, list(channels)) for x in as_list(each)]
    if reading.target is None or not all(map(str.isdecimal, numbers)):
        return
    if len(channels) < (width := len(table.columns)) == max(map(int, numbers)):
        table.frame.insert(int(reading.target), "target", np.nan)
        table.frame.columns = columns.number_channels(width + 1)


def _find_roles(
    table: Table, reading: SignalReading, labelled: bool, channels: Sequence[str] | None
) -> dict[str, list[str]]:
    options = {
        "Id": "id_column",
        "Time": "time_column",
        "Target": "target",
        "Group": "group_column",
    }
    if not labelled and not table.named and len(table.columns) == len(channels or ()):
        return {role: [] for role in options}
    inputs = channels or [table.column(x, "channels") for x in reading.channels or ()]
    keys = set(map(normalize_name, inputs)) if table.named or not channels else set()
    free = [x for x in table.columns if normalize_name(x) not in keys]
    found: dict[str, list[str]] = {}
    for role, option in options.items():
        # What a run remembers of its training data need not be in the data to predict.
        given = as_list(getattr(reading, option))
        is_needed = labelled and (option != "group_column" or not channels)
        is_there = all(table.find(x) in free for x in given)
        if getattr(reading, option) is not None and (is_needed or is_there):
            found[role] = [table.column(x, option) for x in given]
            for column in (x for x in found[role] if x not in free):
                raise InputError(f"{column!r} is both a channel and the {option}. Change one.")
    if shared := set(found.get("Time", ())) & {*found.get("Target", ()), *found.get("Group", ())}:
        raise InputError(f"time_column and another option both name {shared.pop()!r}. Change one.")

    def left(but: str = "") -> list[str]:
        return [x for x in free if not any(x in found[role] for role in found if role != but)]

    if "Target" not in found:
        target = columns.find_target(left(), not table.parts)
        if target is None and not table.parts:  # each class may number its own trials
            target = columns.find_target(left("Id"), may_be_y=False)
        found["Target"] = [target] if target else []
    if "Id" not in found:
        found["Id"] = columns.find_ids(table, left("Group")) or found.get("Group", [])
        columns.warn_of_switch(table, found["Id"])
    if "Time" not in found:
        found["Time"] = columns.find_times(table, left(), reading)
    for role, option in ("Id", "id_column"), ("Time", "time_column"):
        if getattr(reading, option) and not found[role] and left():
            warn(
                f"{table.name} has no column {getattr(reading, option)!r}, and is read without "
                f"it. {table.suggest_columns(option)}"
            )
    return {role: found.get(role, []) for role in options}


def _list_files(table: Table) -> list[PurePath]:
    """The files of a folder, below the deepest folder that holds them all."""
    common = os.path.commonpath([name for _, name in table.parts])
    return [PurePath(name).relative_to(common) for _, name in table.parts]


def _find_classes(table: Table, id_columns: list[str]) -> np.ndarray | None:
    """For each row, the name of its folder, or that of its file if that has many sequences."""
    if not table.parts:
        return None
    files = _list_files(table)
    loose = [x for x in files if len(x.parts) == 1]
    if len(loose) == len(files) and not _has_several_ids(table, id_columns):
        return None
    if 0 < len(loose) < len(files):
        raise InputError(f"{table.name}: {loose[0]} is in no class's folder. Move or remove it.")
    classes = [uncompressed_name(x.name).stem if loose else x.parts[0] for x in files]
    return np.array(classes, object)[table.part]


def _has_several_ids(table: Table, id_columns: list[str]) -> bool:
    """Whether a file of a folder holds more than one sequence."""
    return any((table[x].groupby(table.part).nunique() > 1).any() for x in id_columns)


def _add_key(table: Table, id_columns: list[str]) -> str | None:
    """Add a column that names each row's sequence, by its file and its ids."""
    cells = []
    if table.parts:
        files = _list_files(table)
        if are_split_names({x.parts[0] for x in files if len(x.parts) > 1 or len(files) < 4}):
            raise InputError(
                f"{table.name} holds both training and test data. Give the training part, and "
                "set test to the other."
            )
        cells.append(pd.Series(pd.array([x.as_posix() for x in files], TEXT).take(table.part)))
        id_columns = id_columns if _has_several_ids(table, id_columns) else []
    for column in id_columns:
        cells.append(as_text(table[column]))
        for row in np.flatnonzero(cells[-1] == "")[:1]:
            place = table.place(row)
            raise InputError(f"{place}: the id in column {column!r} is missing. Fill it in.")
    if not cells:
        return None
    table.frame[_KEY] = concat_cells(cells[0], *(y for x in cells[1:] for y in ("/", x))).array
    return _KEY


def _check_times(
    table: Table,
    records: Records,
    free: list[str],
    found: dict[str, list[str]],
    reading: SignalReading,
) -> None:
    """A coarse clock repeats its times, and so do sequences that no id tells apart."""
    if (times := records.times) is None:
        return
    rows, inside = records.rows, np.ones(len(times) - 1, bool)
    inside[records.bounds[1:-1] - 1] = False
    is_new = ~inside | (times[1:] != times[:-1])
    moved = np.flatnonzero(inside & (np.diff(rows) < 0))
    if is_new.all():
        if len(moved) and reading.time_column is None:
            warn(
                f"{records.place(moved[0] + 1)}: the rows are out of order, and are sorted by "
                f"{records.time_columns}. If that is not the time, set time_column."
            )
        return
    row = int(is_new.argmin()) + 1
    (time,) = format_times(times[row], records.zone)
    fault = f"{records.place(row)}: the time {time} is also that of "
    fault += records.place(row - 1).removeprefix(f"{records.name}, ")
    moments = np.append(0, is_new.cumsum())
    others = [*free, *found["Target"], *found["Group"]]
    likely = roles.guess_id_column(table.select(rows), others, moments)
    likely = likely if 4 * (~is_new).sum() > len(rows) else None
    if likely in free and sum(table.is_numeric(x) for x in free if x != likely) == 1:
        fault += f". If {likely!r} names the channels, pivot the table to a column for each"
    if (likely and reading.id_column is None) or len(moved):
        example = f", such as {[*found['Id'], likely]}" if likely else ""
        raise InputError(
            f"{fault}. If the rows are of different sequences, set id_column to the columns that "
            f"tell them apart{example}. To take the rows in the order of the file, set "
            "time_column to []."
        )
    warn(f"{fault}. Rows that share a time are steps in the order of the file.")


def _warn_of_other_ids(table: Table, records: Records, unused: list[str], ids: list[str]) -> None:
    """An unused column that cuts a sequence into blocks, each with its own value, may be an id."""
    sequences = np.repeat(np.arange(len(records.ids)), np.diff(records.bounds))
    for column in (x for x in unused if roles.could_be_ids(table.sample(x))):
        pairs = sequences * len(table) + factorize(table[column])[0][records.rows]
        blocks = 1 + np.count_nonzero(np.diff(pairs))
        if len(records.ids) < blocks == len(pd.unique(pairs)) <= len(table) / 2:
            warn(
                f"{table.name}: the column {column!r} changes within a sequence, and is not used. "
                f"If it tells sequences apart, set id_column to {[*ids, column]}."
            )
            return


def _read_groups(records: Records, column: str, id_columns: list[str], needed: bool) -> list[str]:
    groups = records.texts(column)
    firsts, changes = find_changes(groups, records.bounds)
    for row, first in changes[:1]:
        raise InputError(
            f"{records.place(row)}: this sequence has two groups, {groups[first]!r:.60} and "
            f"{groups[row]!r:.60}. Correct one or, if each group numbers its own sequences, set "
            f"id_column to {[column, *id_columns]}."
        )
    for row in firsts[pd.isna(groups[firsts]) & needed][:1]:
        raise InputError(f"{records.place(row)}: the group in {column!r} is missing. Fill it in.")
    return groups[firsts].tolist()
