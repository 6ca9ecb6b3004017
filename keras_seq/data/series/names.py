"""What columns are usually called, in the form that `key` gives."""

import re

TIME = ("timestamp", "datetime", "date_time", "date", "time", "ds", "t", "time_stamp", "time_idx")
TIME += ("timestep", "time_step", "unix_time", "datum", "zeit", "fecha")
# These may as well be a count or a place in a cycle.
PERIOD = ("period", "step", "ts", "epoch", "year", "quarter", "month", "week", "day", "hour")
PERIOD += ("minute", "second", "years", "months", "weeks", "days", "hours", "minutes", "seconds")
ID = ("unique_id", "series_id", "item_id", "id", "series", "series_name", "ts_id", "patient_id")
ID += ("subject_id", "patient", "subject", "entity_id")
COUNTER = ("", "no", "nr", "sno", "s_no", "sr_no", "n", "id", "index", "idx", "row", "row_id")
COUNTER += ("rownames", "unnamed_0", "obs")
PARTS = {
    spelling: names.split()[0]
    for names in (
        "year yr yyyy yy jahr",
        "quarter qtr",
        "month mo mon mm monat",
        "week wk",
        "doy day_of_year dayofyear",
        "day dy dd tag",
        "hour hr hh stunde",
        "minute min mn",
        "second sec ss",
    )
    for spelling in names.split()
}


def key(column: str) -> str:
    """Lower case, with no unit in brackets and no punctuation."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", column.casefold())))
