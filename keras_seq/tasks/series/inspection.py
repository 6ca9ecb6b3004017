"""What `keras-seq inspect` shows of any table of series."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from keras_seq.data.series import Records, format_times
from keras_seq.tasks.base.inspection import FIRST_ROWS, MAX_COLUMNS, Inspection


def inspect_records(
    records: Records,
    roles: Mapping[str, list[str]],
    facts: Mapping[str, Any],
    texts: Collection[str],
) -> Inspection:
    """`texts` are the columns that are read as text. A role that starts with "Not" is not read."""
    times, ends = records.times, np.empty(0)
    read = [x for role, names in roles.items() for x in names if not role.startswith("Not")]
    rows = range(min(FIRST_ROWS, len(records)))
    table: list[tuple[str, Any]] = [("place", map(records.place, rows))]
    if len(records.ids) > 1 or records.id_column:
        series = np.searchsorted(records.bounds, rows, "right") - 1
        table.append((records.id_column or "series", [records.ids[x] for x in series]))
    if times is not None:
        table.append((" ".join(records.time_columns), format_times(times[rows], records.zone)))
        ends = np.array([times.min(), times.max()])
    for name in [x for x in records.columns if x in read][:MAX_COLUMNS]:
        table.append((name, (records.texts if name in texts else records.numbers)(name)[rows]))
    columns, cells = zip(*table, strict=True)
    about = {
        "Time": records.time_columns or "no column, so the rows' order",
        "Id": [records.id_column] if records.id_column else [],
        **roles,
        "Rows": len(records),
        "Series": len(records.ids),
        "Span": " to ".join(format_times(ends, records.zone)) if len(ends) else "",
    }
    return Inspection(about | dict(facts), columns, list(zip(*cells, strict=True)))
