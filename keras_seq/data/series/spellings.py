"""Takes one written time apart. What it means may depend on the rest of its column."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from keras_seq.data.series.numbers import is_number

_MONTHS = (
    "january januar janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTHS, 1)
    for name in names.split()
    for length in (3, 4, None)
    if name[:length] != "jui"
}
_FILLER = re.compile(
    r"\b(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?|of|at|de)\b"
    r"|(?<=\d)(?:st|nd|rd|th|t)\b|[年月日]"
)
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9}
_ZONES |= {"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = re.compile(
    r"(\d\d?)(?:[:.h]?(\d\d)(?:[:.]?(\d\d(?:[.,]\d+)?))?)?\s*(?:([ap])\.?m\.?)?"
    rf"\s*({'|'.join(_ZONES)})?\s*(?:([-+])(\d\d?):?(\d\d)?)?(?:\s*[(\[].*[)\]]| utc)?"
)
_CLOCK_START = re.compile(
    r"(?<![^\s_t:,])\d\d?(?::\d\d|\s*[ap]\.?m\b)|(?<=\dt)\d|(?<=\d )\d\d?[.h]\d\d(?:\.\d\d)?$"
)
_MOST_CHARACTERS = 100
_COMPACT = re.compile(r"(\d{8})[ _]?(\d\d(?:\d\d){0,2})")
_YEAR_LAST = re.compile(r"(.*:\d\d.*) (\d{4})")  # as ctime writes it


class Day(NamedTuple):
    year: int
    month: int
    day: int
    either: bool = False  # the month and the day may be the other way round
    short: bool = False  # the year lacks its century


def split(cell: str) -> tuple[str, str]:
    """The date and the time of day."""
    if len(cell) > _MOST_CHARACTERS:
        return "?", ""
    text = cell.lower()
    if start := _CLOCK_START.search(text):
        day, clock = text[: start.start()], text[start.start() :]
        if late := _YEAR_LAST.fullmatch(clock):
            return day + late[2], late[1]
        return day, clock
    return (match[1], match[2]) if (match := _COMPACT.fullmatch(text)) else (text, "")


def _shapes(*spellings: str) -> list[re.Pattern[str]]:
    """A capital is a number. Z is a year that may be short, and E a month that may be a day."""
    fields = {"Y": r"y>\d{4}", "Z": r"y>\d\d|\d{4}", "Q": "q>[1-4]", "N": r"m>\d\d"}
    fields |= {letter: rf"{letter.lower()}>\d\d?" for letter in "MDEW"}
    return [re.compile(re.sub("[A-Z]", lambda x: f"(?P<{fields[x[0]]})", y)) for y in spellings]


_BESIDE_A_MONTH = _shapes("Z", "D Z", "Y D")
_NUMBERED = _shapes("Y M D", "E D Z", "Y (m )?M", "M Y", "Y", r"YN((?=\d\d)D)?", "Y w W( D)?")
_NUMBERED += _shapes("Z q(tr)? Q", "q Q Z", "Q q Z")


@lru_cache(1 << 12)
def day_of(text: str) -> Day | None:
    """A month, a quarter or a week stands for its first day. The day may not exist."""
    parts = re.findall(r"\d+|[^\W\d_]+", _FILLER.sub(" ", text))
    months = [MONTHS[part] for part in parts if part in MONTHS]
    rest = " ".join(part for part in parts if part not in MONTHS)
    matches = (shape.fullmatch(rest) for shape in (_BESIDE_A_MONTH if months else _NUMBERED))
    if len(months) > 1 or not (match := next(filter(None, matches), None)):
        return None
    found = {key: int(value) for key, value in match.groupdict().items() if value}
    year, day = found["y"], found.get("d", 1)
    if "w" in found:
        with suppress(ValueError):
            return Day(*date.fromisocalendar(year, found["w"], day).timetuple()[:3])
        return None
    month = months[0] if months else found.get("m", found.get("e", 3 * found.get("q", 1) - 2))
    return Day(year, month, day, "e" in found, len(match["y"]) == 2)


def clock_of(text: str) -> tuple[int, int | None] | None:
    """Microseconds since midnight, and the offset from UTC in minutes if there is one."""
    if not (match := _CLOCK.fullmatch(text or "0")):
        return None
    hours, minutes, seconds, half, zone, sign, ahead, more = match.groups("")
    hour = int(hours) % 12 + 12 * (half == "p") if half else int(hours)
    minute, second = int(minutes or 0), float(seconds.replace(",", ".") or 0)
    since = round(((hour * 60 + minute) * 60 + second) * 1e6)
    offset = (
        int(f"{sign}1") * (60 * int(ahead) + int(more or 0)) if sign else 60 * _ZONES.get(zone, 0)
    )
    if minute > 59 or second >= 61 or since > 86_400e6 or abs(offset) > 18 * 60:
        return None
    return since, offset if sign or zone else None


def is_date(cell: str) -> bool:
    """It is spelled as a date, and could not be a number."""
    return not is_number(cell) and day_of(split(cell)[0]) is not None


def is_clock(cell: str) -> bool:
    day, clock = split(cell)
    return not day and bool(clock) and clock_of(clock) is not None
