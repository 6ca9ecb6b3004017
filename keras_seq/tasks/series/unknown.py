"""Names what a table has and a run does not know."""

from collections.abc import Iterable

import pandas as pd

from keras_seq.data.checks import warn
from keras_seq.data.series import Records
from keras_seq.data.tables.table import normalize_name


def find_new_columns(records: Records, known: Iterable[str]) -> list[str]:
    """The columns with numbers whose names are not among `known`, in any letter case."""
    keys = set(map(normalize_name, [*known, *records.counters]))
    new = [x for x in records.columns if records.named and normalize_name(x) not in keys]
    return [x for x in new if records.is_numeric(x) and pd.notna(records.texts(x)).any()]


def warn_of_unknown_variables(name: str, unknown: list[str], used: list[str]) -> None:
    if unknown:
        warn(
            f"{name}: the run does not know {unknown!r:.300}, so their values are left out. It "
            f"reads {used!r:.300}. Correct the spelling, or train on these too."
        )
