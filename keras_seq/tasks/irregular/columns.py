"""Finds a table's variables: one a column (wide format), or one measurement a row (long)."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.records import warn_of_lookalikes
from keras_seq.data.series import Records
from keras_seq.data.tables.table import normalize_name
from keras_seq.errors import InputError
from keras_seq.tasks.irregular.observations import Schema
from keras_seq.tasks.irregular.options import Options
from keras_seq.tasks.series.unknown import find_new_columns, warn_of_unknown_variables

MAX_VARIABLES = 1000
_VARIABLE_HEADER = re.compile("variable|parameter|measurement|measure|metric|feature|analyte")


class Measurements(NamedTuple):
    rows: np.ndarray  # of the records
    values: np.ndarray  # none is missing


class Variables:
    """A table's columns, and the variables that its `variable_column` names."""

    def __init__(
        self, records: Records, variable_column: str | None, value_column: str | None
    ) -> None:
        self.records = records
        self.variable_column, self.value_column = variable_column, value_column
        self.series = np.repeat(np.arange(len(records.ids)), np.diff(records.bounds))

    @cached_property
    def by_variable(self) -> dict[str, Measurements]:
        if self.variable_column is None or self.value_column is None:
            return {}
        names = self.records.texts(self.variable_column)
        values = self.records.numbers(self.value_column)
        for row in np.flatnonzero(pd.isna(names) & ~np.isnan(values))[:1]:
            raise InputError(
                f"{self.records.place(row)}: {self.variable_column!r} does not say what the value "
                "is of. Fill it in."
            )
        groups = pd.Series(names).groupby(names).indices
        warn_of_lookalikes(self.records.name, "variables", map(str, groups))
        return {str(name): _drop_missing(rows, values[rows]) for name, rows in groups.items()}

    def match(self, schema: Schema) -> None:
        """Give a later table's variables the run's spelling, and warn of those that it lacks."""
        known, found = [*schema.numeric, *schema.unused], self.by_variable
        for name in list(found):
            # If the table has both spellings, they may be two variables.
            if (own := match_name(name, known)) and own not in found:
                found[own] = found.pop(name)
        unknown = [x for x in found if x not in known and len(found[x].rows)]
        columns = [*schema.columns, *known, *filter(None, [self.value_column])]
        unknown += find_new_columns(self.records, columns)
        warn_of_unknown_variables(self.records.name, unknown, schema.numeric)
        for name in schema.numeric:
            if name in schema.columns and self._is_absent(name):
                warn(f"{self.records.name} has no column {name!r}, so it counts as not measured.")

    def _is_absent(self, name: str) -> bool:
        """A table in long format need not have every variable."""
        others = set(self.records.columns) - {self.variable_column, self.value_column}
        is_listed = name in self.by_variable or match_name(name, others)
        return self.variable_column is not None and not is_listed

    def read_numbers(self, name: str) -> Measurements:
        if name in self.by_variable or self._is_absent(name):
            return self.by_variable.get(name, Measurements(np.empty(0, int), np.empty(0)))
        values = self.records.numbers(self._find_column(name))
        return _drop_missing(np.arange(len(values)), values)

    def read_texts(self, name: str) -> Measurements:
        texts = self.records.texts(self._find_column(name))
        return _drop_missing(np.arange(len(texts)), texts)

    def _find_column(self, name: str) -> str:
        with suppress(InputError):
            return self.records.column(name, "target")
        raise InputError(
            f"{self.records.name} has no column {name!r}, which the run reads. Add it, with empty "
            "cells where it was not measured."
        )

    def find(self, wanted: str | int, option: str) -> str:
        name = match_name(str(wanted), dict.fromkeys([*self.by_variable, *self.records.columns]))
        if name in self.by_variable:
            return name
        if self.by_variable and name is None:
            raise InputError(
                f"{self.records.name} has no variable {wanted!r}. Set {option} to some of "
                f"{list(self.by_variable)!r:.500}."
            )
        return self.records.column(wanted, option)

    def is_numeric(self, name: str) -> bool:
        return name in self.by_variable or self.records.is_numeric(name)

    def varies(self, measurements: Measurements) -> bool:
        """Whether the values change within any series."""
        rows, values = measurements
        return bool(((values[1:] != values[:-1]) & (np.diff(self.series[rows]) == 0)).any())


def match_name(name: str | None, names: Collection[str]) -> str | None:
    """`name` if it is among `names`, or else the only one that differs in letter case or blanks."""
    if name is None or name in names:
        return name
    alike = [x for x in names if normalize_name(x) == normalize_name(name)]
    return alike[0] if len(alike) == 1 else None


def _drop_missing(rows: np.ndarray, values: np.ndarray) -> Measurements:
    return Measurements(rows[~pd.isna(values)], values[~pd.isna(values)])


def infer_schema(records: Records, options: Options) -> tuple[Schema, Variables]:
    """Choose the targets and the covariates, from the options and the training table."""
    assert records.times is not None
    variables = Variables(records, *_find_long_format(records, options))

    def find_all(option: str) -> list[str]:
        wanted = getattr(options, option) or ()
        return list(dict.fromkeys(variables.find(name, option) for name in wanted))

    covariates, targets = find_all("covariates"), find_all("target")
    if both := [name for name in targets if name in covariates]:
        raise InputError(
            f"{both[0]!r} is a target, and so an input too. Leave it out of covariates."
        )
    targets = targets or _choose_targets(variables, covariates)
    if not targets:
        raise InputError(
            f"{records.name} has no column of numbers to predict among {records.columns!r:.300}. "
            "Add one, or set target to see why a column is not read as numbers."
        )
    if (count := len(targets) + len(covariates)) > MAX_VARIABLES:
        raise InputError(
            f"{records.name} has {count:,} variables, and the most is {MAX_VARIABLES:,}. Choose "
            "some with target and covariates."
        )
    schema = Schema(
        targets=targets,
        covariates=[x for x in covariates if variables.is_numeric(x)],
        categorical=[x for x in covariates if not variables.is_numeric(x)],
        columns=records.columns,
        id_column=records.id_column,
        time_columns=records.time_columns,
        variable_column=variables.variable_column,
        value_column=variables.value_column,
        dated=records.times.dtype.kind == "M",
        zone=records.zone,
        hints=records.settled,
        unused=[x for x in variables.by_variable if x not in (*targets, *covariates)],
    )
    return schema, variables


def _choose_targets(variables: Variables, covariates: list[str]) -> list[str]:
    """The numeric variables that vary within a series, or else all that have a value."""
    records = variables.records
    names = variables.by_variable or [x for x in records.columns if x not in records.counters]
    numeric = [x for x in names if x not in covariates and variables.is_numeric(x)]
    measured = {x: values for x in numeric if len((values := variables.read_numbers(x)).rows)}
    return [x for x in measured if variables.varies(measured[x])] or list(measured)


def _find_long_format(records: Records, options: Options) -> tuple[str | None, str | None]:
    """The columns of variables and values, if the table has one measurement a row."""
    given = {"variable_column": options.variable_column, "value_column": options.value_column}
    variable_column, value_column = (
        None if column is None else records.column(column, name) for name, column in given.items()
    )
    columns = [x for x in records.columns if x not in (variable_column, *records.counters)]
    numeric = [x for x in columns if records.is_numeric(x)]
    likely_values = [x for x in numeric if x.lower() == "value"] or numeric
    values = [value_column] if value_column else likely_values
    others = [x for x in columns if x not in values]
    names = [variable_column] if variable_column else _find_variable_columns(records, others)
    if variable_column or value_column:
        for option, candidates in zip(given, (names, values), strict=True):
            if len(candidates) != 1:
                raise InputError(f"Set {option} too, to one of {columns!r:.300}.")
    elif len(names) != 1 or len(values) != 1 or values[0] in (options.target or ()):
        return None, None
    return names[0], values[0]


def _find_variable_columns(records: Records, columns: list[str]) -> list[str]:
    """Those with a header such as "variable", or else with texts that differ at one time."""
    assert records.times is not None
    if by_header := [x for x in columns if _VARIABLE_HEADER.fullmatch(x.lower())]:
        return by_header
    repeated = np.setdiff1d(np.flatnonzero(np.diff(records.times) == 0) + 1, records.bounds)
    texts = {x: records.texts(x) for x in columns if len(repeated) and not records.is_numeric(x)}
    return [x for x, y in texts.items() if (y[repeated] != y[repeated - 1]).all()]
