"""What columns are usually called, in the form that `key` gives and the likeliest first."""

import re


def key(column: str) -> str:
    """Lower case, with no unit in brackets and no punctuation."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"[(\[].*", "", column.casefold())))


def _split(names: str) -> list[str]:
    return names.split()


DATE = _split("datetime date_time date datum fecha when time_period yyyymmddhh yyyymmdd yyyymm")
TIME = DATE + _split("timestamp time_stamp ds time t time_idx timestep time_step unix_time zeit")
CLOCK = _split("time time_of_day timestamp hour zeit uhrzeit heure hora")
# These may as well be a count, or a place in a cycle.
PERIOD = _split(
    "period step ts epoch year quarter month week day hour minute second "
    "years months weeks days hours minutes seconds"
)
ID = _split(
    "unique_id series_id item_id id series series_name ts_id patient_id subject_id patient subject"
)
COUNTER = ["", *_split("no nr sno s_no sr_no n id index idx row row_id rownames unnamed_0 obs")]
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
