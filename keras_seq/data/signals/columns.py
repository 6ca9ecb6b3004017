"""Finds the columns of targets, ids, times and channels."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from keras_seq.data.checks import warn
from keras_seq.data.options import as_list
from keras_seq.data.series import names, roles
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.tables.cells import factorize
from keras_seq.data.tables.roles import Role, name_counter
from keras_seq.data.tables.table import Table, TableKind, normalize_name
from keras_seq.errors import InputError


def _any_of(words: str, endings: str = "") -> re.Pattern[str]:
    return re.compile(f"({'|'.join(words.split())})(_?({'|'.join(endings.split())}))?")


_TARGETS = "label labels class target class_label classval activity gesture category rul"
_TARGET = Role("targets", "target", [*_TARGETS.split(), "remaining_life"], names.key)
_NUMBERED = "id no nr num number idx index name code"
_TARGET_NAME = _any_of(_TARGETS, _NUMBERED)
# The first kind names a sequence alone. Of the second, trial 1 may come again for each subject.
_SEQUENCE_NAME = _any_of("id unique_id sample_id sequence seq series case instance", _NUMBERED)
_SOURCE_NAME = _any_of(
    "recording record trial segment window session run experiment episode clip file unit engine "
    r"machine device subject user patient participant person \w+_id",
    _NUMBERED,
)
_TIME_NAME = _any_of(
    "t time timestamp timestep step cycle cycles frame sample seconds elapsed",
    f"{_NUMBERED} s ms us ns sec seconds cycles in_cycles",
)
_SPLIT_NAME = _any_of("fold split group", _NUMBERED)


def make_kind(reading: SignalReading, channels: Sequence[str] | None) -> TableKind:
    given = reading.target, reading.group_column, *as_list(reading.id_column), *(channels or ())
    known = *given, *as_list(reading.time_column), *as_list(reading.channels), "id", *names.TIME
    return TableKind(
        count_names=name_counter([_TARGET], known),
        readings=True,
        decimal=reading.decimal,
        ragged=bool(reading.wide),
        numbered=True,
    )


def find_target(free: Collection[str], may_be_y: bool = True) -> str | None:
    """Beside a column x, y is an axis."""
    keys = {names.key(x): x for x in free}
    found = _TARGET.find_named(free) or [keys[x] for x in keys if _TARGET_NAME.fullmatch(x)]
    is_y = may_be_y and "y" in keys and not keys.keys() & {"x", "z"}
    return found[0] if found else keys["y"] if is_y else None


def require_target(table: Table, column: str | None) -> str:
    if column is None:
        raise _TARGET.ambiguity_error(table)
    return column


def find_ids(table: Table, free: Collection[str], sources: bool = True) -> list[str]:
    """With `sources`, columns such as subject and trial count too."""

    def find(pattern: re.Pattern[str]) -> list[str]:
        named = [x for x in free if pattern.fullmatch(key := names.key(x)) and not _is_other(key)]
        repeating = [x for x in named if table[x].nunique(dropna=False) < len(table)]
        return [x for x in repeating if table.sample(x) and roles.could_be_ids(table.sample(x))]

    return find(_SEQUENCE_NAME) or (find(_SOURCE_NAME) if sources else [])


def _is_other(key: str) -> bool:
    is_time = _TIME_NAME.fullmatch(key) and key != "sample_id"
    return bool(is_time or _TARGET_NAME.fullmatch(key) or _SPLIT_NAME.fullmatch(key))


def find_times(table: Table, free: list[str], reading: SignalReading) -> list[str]:
    if not free:
        return []
    named = [x for x in free if _TIME_NAME.fullmatch(names.key(x)) and x != "T"]
    # A lone column would be a series' values, but here the channels may be known already.
    found = roles.find_time_columns(table, free, bool(reading.time_format))
    return found or [x for x in named if table.sample(x) and len(table.columns) > 1][:1]


def has_role_name(table: Table, column: str) -> bool:
    """Whether its name says that a column is no measurement."""
    key = names.key(column)
    if _SEQUENCE_NAME.fullmatch(key) or _SOURCE_NAME.fullmatch(key):
        return roles.could_be_ids(table.sample(column))
    return column != "T" and (_is_other(key) or key in names.TIME)


def warn_of_switch(table: Table, id_columns: list[str]) -> None:
    """A column such as window or run may be a switch, and is then no id."""
    if len(id_columns) != 1 or _SEQUENCE_NAME.fullmatch(names.key(column := id_columns[0])):
        return
    codes, ids = factorize(table[column])
    if sorted(ids) == ["0", "1"] and np.count_nonzero(np.diff(codes)) > 1:
        warn(
            f"{table.name}: the column {column!r} is read as the id of two sequences. If it is a "
            "channel, set id_column to [] and name it in channels."
        )


def number_channels(count: int) -> list[str]:
    return list(map(str, range(count)))


def match_channels(
    place: str, own: list[str], named: bool, wanted: Sequence[str], chosen: bool
) -> list[str]:
    """Which of `own` are the `wanted` channels: by name or, if either has no names, by position.

    `chosen` says that the wanted ones were picked from more, so that others may be left over.
    """
    numbered = all(map(str.isdecimal, wanted))
    by_name = {normalize_name(x): x for x in own} | {x: x for x in own}
    found = [by_name.get(x) or by_name.get(normalize_name(x), "") for x in wanted]
    chosen = chosen or list(wanted) != number_channels(len(wanted))
    if all(found) and (chosen or len(own) == len(wanted)):
        return found
    if named and not numbered:
        raise InputError(
            f"{place}: the channel {wanted[found.index('')]!r} is missing, and the columns are "
            f"{own!r:.300}. Add it, or rename its column. Its cells may be empty."
        )
    if len(own) != len(wanted):
        raise InputError(
            f"{place}: the number of channels is {len(own):,}, and must be {len(wanted):,}. Give "
            f"the channels {list(wanted)!r:.300} in that order, with NaN for a missing value."
        )
    return own
