"""Finds what a table measures, whether in a column each or with one measurement a row."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import Records
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.observations import Schema
from keras_seq.tasks.irregular.options import Options

MOST_VARIABLES = 1000
_VARIABLE = ("variable", "parameter", "measurement", "measure", "metric", "feature", "analyte")


class Measured(NamedTuple):
    rows: np.ndarray  # of the records
    values: np.ndarray  # none is missing


class Variables:
    """A table's columns, and the variables that its `variable_column` names."""

    def __init__(self, records: Records, naming: str | None, holding: str | None) -> None:
        self.records, self.naming, self.holding = records, naming, holding
        self.series = np.repeat(np.arange(len(records.ids)), np.diff(records.bounds))

    @cached_property
    def named(self) -> dict[str, Measured]:
        if self.naming is None or self.holding is None:
            return {}
        names, values = self.records.texts(self.naming), self.records.numbers(self.holding)
        for row in np.flatnonzero(pd.isna(names) & ~np.isnan(values))[:1]:
            raise InputError(
                f"{self.records.place(row)}: {self.naming!r} does not say what the value is of. "
                "Fill it in."
            )
        groups = pd.Series(names).groupby(names).indices
        warn_of_lookalikes(self.records.name, "variables", map(str, groups))
        return {str(name): _present(rows, values[rows]) for name, rows in groups.items()}

    def numbers(self, name: str) -> Measured:
        """A table with one measurement a row need not have every variable."""
        if name in self.named or (self.naming and name not in self.records.columns):
            return self.named.get(name, Measured(np.empty(0, int), np.empty(0)))
        return _present(np.arange(len(self.records)), self.records.numbers(self._column(name)))

    def texts(self, name: str) -> Measured:
        return _present(np.arange(len(self.records)), self.records.texts(self._column(name)))

    def _column(self, name: str) -> str:
        with suppress(InputError):
            return self.records.column(name, "target")
        raise InputError(
            f"{self.records.name} has no column {name!r}, which the run reads. Add it, with empty "
            "cells where it was not measured."
        )

    def find(self, wanted: str | int, option: str) -> str:
        if str(wanted) in self.named:
            return str(wanted)
        if self.named and wanted not in self.records.columns:
            raise InputError(
                f"{self.records.name} has no variable {wanted!r}. Set {option} to some of "
                f"{list(self.named)!r:.500}."
            )
        return self.records.column(wanted, option)

    def is_numeric(self, name: str) -> bool:
        return name in self.named or self.records.is_numeric(name)

    def varies(self, measured: Measured) -> bool:
        """Within any series."""
        rows, values = measured
        return bool(((values[1:] != values[:-1]) & (np.diff(self.series[rows]) == 0)).any())


def _present(rows: np.ndarray, values: np.ndarray) -> Measured:
    return Measured(rows[~pd.isna(values)], values[~pd.isna(values)])


def chosen(records: Records, options: Options) -> tuple[Schema, Variables]:
    """The columns of a run, from its options and its first table."""
    assert records.times is not None
    found = Variables(records, *_long_columns(records, options))
    inputs = list(dict.fromkeys(found.find(x, "covariates") for x in options.listed("covariates")))
    targets = list(dict.fromkeys(found.find(x, "target") for x in options.listed("target")))
    for name in (x for x in targets if x in inputs):
        raise InputError(f"{name!r} is a target, and so an input too. Leave it out of covariates.")
    if not targets:
        names = found.named or [x for x in records.columns if x not in records.counters]
        numeric = [x for x in names if x not in inputs and found.is_numeric(x)]
        measured = {x: values for x in numeric if len((values := found.numbers(x)).rows)}
        targets = [x for x in measured if found.varies(measured[x])] or list(measured)
    if not targets:
        raise InputError(
            f"{records.name} has no column of numbers to predict among {records.columns!r:.300}. "
            "Add one, or set target to see why a column is not read as numbers."
        )
    if (count := len(targets) + len(inputs)) > MOST_VARIABLES:
        raise InputError(
            f"{records.name} has {count:,} variables, and the most is {MOST_VARIABLES:,}. Choose "
            "some with target and covariates."
        )
    return Schema(
        targets=targets,
        covariates=[x for x in inputs if found.is_numeric(x)],
        categorical=[x for x in inputs if not found.is_numeric(x)],
        columns=records.columns,
        id_column=records.id_column,
        time_columns=records.time_columns,
        variable_column=found.naming,
        value_column=found.holding,
        dated=records.times.dtype.kind == "M",
        zone=records.zone,
        hints=records.settled,
    ), found


def _long_columns(records: Records, options: Options) -> tuple[str | None, str | None]:
    """The columns of variables and values, if the table has one measurement a row."""
    given = {x: getattr(options, x) for x in ("variable_column", "value_column")}
    naming, holding = (None if y is None else records.column(y, x) for x, y in given.items())
    columns = [x for x in records.columns if x not in (naming, *records.counters)]
    numeric = [x for x in columns if records.is_numeric(x)]
    values = [holding] if holding else [x for x in numeric if x.lower() == "value"] or numeric
    names = [naming] if naming else _naming(records, [x for x in columns if x not in values])
    if naming or holding:
        for option, candidates in zip(given, (names, values), strict=True):
            if len(candidates) != 1:
                raise InputError(f"Set {option} too, to one of {columns!r:.300}.")
    elif len(names) != 1 or len(values) != 1 or values[0] in options.listed("target"):
        return None, None
    return names[0], values[0]


def _naming(records: Records, columns: list[str]) -> list[str]:
    """Those called so, or else those of texts that differ between the rows of one time."""
    assert records.times is not None
    if called := [x for x in columns if x.lower() in _VARIABLE]:
        return called
    repeated = np.setdiff1d(np.flatnonzero(np.diff(records.times) == 0) + 1, records.bounds)
    texts = {x: records.texts(x) for x in columns if len(repeated) and not records.is_numeric(x)}
    return [x for x, y in texts.items() if (y[repeated] != y[repeated - 1]).all()]
