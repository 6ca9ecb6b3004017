"""Reads the .ts format of sktime, aeon and the UEA archive."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from keras_seq.data.checks import check_limit
from keras_seq.data.io.lines import Lines
from keras_seq.data.signals.columns import number_channels
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals
from keras_seq.data.signals.targets import parse_targets, require_targets, spell_label
from keras_seq.data.signals.wide import drop_padding
from keras_seq.data.tables.cells import TEXT
from keras_seq.data.tables.table import MAX_CELLS, check_width
from keras_seq.errors import InputError

_COLON_OUTSIDE_PAIRS = re.compile(r"(\([^()]*\))|:")
_MAX_ALIGNED = 10_000_000  # values of a line, whose channels may share no time
_PAIR = re.compile(r"\(([^(),]*),([^(),]*)\)")


def read_ts(name: str, lines: Lines, reading: SignalReading, labelled: bool) -> Signals:
    rows = ((at, text) for at, x in lines if (text := x.strip()) and text[0] not in "#%")
    header = _read_header(name, rows)
    has_classes, has_numbers, is_timed = (
        header.get(x, "").lower().startswith("true")
        for x in ("classlabel", "targetlabel", "timestamps")
    )
    if labelled and not (has_classes or has_numbers):
        raise InputError(
            f"{name} has no targets. End each line in :TARGET, and add '@classLabel true' or "
            "'@targetLabel true' to its header."
        )
    classes = {spell_label(x).casefold() for x in header.get("classlabel", "").split()[1:]}
    stated = header.get("dimensions") or header.get("dimension", "")
    width = int(stated) if re.fullmatch(r"\d{1,9}", stated) else None
    values, labels, size = [], {}, 0
    for line, text in rows:
        place = f"{name}, line {line}"
        if is_timed:
            parts = _COLON_OUTSIDE_PAIRS.sub(lambda x: x[1] or "\n", text).split("\n")
        else:
            parts = text.split(":")
        labels[line] = parts.pop().strip() if has_classes or has_numbers else ""
        if len(parts) != (width := width or len(parts)) or not parts:
            raise InputError(
                f"{place}: the number of channels is {len(parts):,}, and must be {width or 1:,}. "
                "End each channel in a colon, before the target, and write ? for a missing value."
            )
        label = spell_label(labels[line]).casefold()
        if labelled and label and classes and not classes.issuperset(label.split()):
            raise InputError(
                f"{place}: the label {labels[line]!r:.60} is not among those of @classLabel. "
                "Correct it, or add it there."
            )
        check_width(place, width)
        values.append((_read_timed if is_timed else _read_channels)(parts, place))
        check_limit(name, size := size + values[-1].size, MAX_CELLS, "values")
    if not values:
        raise InputError(f"{name} has no sequences. Give one on each line below @data.")
    places = [f"{name}, line {line}" for line in labels]
    mode = reading.mode or ("regress" if has_numbers else "classify")
    targets = None
    if labelled:
        cells = pd.Series(labels, dtype=TEXT)
        parsed = parse_targets(name, cells, "line", SignalReading(mode=mode, decimal="."))
        targets = require_targets(parsed, places.__getitem__)
    return Signals(
        name=name,
        channels=number_channels(values[0].shape[1]),
        values=list(map(drop_padding, values)),
        targets=targets,
        ids=list(map(str, range(len(values)))),
        places=places,
        mode=mode,
    )


def _read_header(name: str, rows: Iterator[tuple[int, str]]) -> dict[str, str]:
    header: dict[str, str] = {}
    for line, text in rows:
        if not text.startswith("@"):
            raise InputError(
                f"{name}, line {line}: this is no header line. Put @data above it or, if it is a "
                "comment, start it with #."
            )
        key, *rest = text[1:].split() or [""]
        if key.lower() in ("relation", "attribute"):
            raise InputError(f"{name} is an ARFF file. Give the .ts or .tsv file of the same set.")
        if key.lower() == "data":
            return header
        header[key.lower()] = " ".join(rest)
    raise InputError(f"{name} has no line @data. Give a header, @data and then the sequences.")


def _read_channels(parts: list[str], place: str) -> np.ndarray:
    channels = [_parse(x.split(","), place) for x in parts]
    if len(lengths := set(map(len, channels))) > 1:
        raise InputError(
            f"{place}: the channels have from {min(lengths):,} to {max(lengths):,} values. Give "
            "each as many, with ? for a missing one."
        )
    return np.column_stack(channels)


def _read_timed(parts: list[str], place: str) -> np.ndarray:
    """A step for each time that any channel has, in order."""
    channels = []
    for part in parts:
        pairs = _PAIR.findall(part)
        stamps = [time.strip() for time, _ in pairs]
        try:
            if _PAIR.sub("", part).strip(", \t"):
                raise ValueError(part)
            is_date = any(re.match(r"\d{4}-", x) for x in stamps)
            times = pd.to_datetime(stamps, format="ISO8601", utc=True) if is_date else None
            index = pd.Index(np.array(stamps, float) if times is None else times.as_unit("us").asi8)
            if not index.is_unique or index.hasnans:
                raise ValueError(part)
        except ValueError as error:
            raise InputError(
                f"{place}: cannot read {part!r:.60}. Write (time,value),(time,value), with each "
                "time once, as a number or as a date such as 2024-01-31 12:00:00."
            ) from error
        channels.append(pd.Series(_parse([value for _, value in pairs], place), index))
    steps = len(set().union(*(x.index for x in channels)))
    check_limit(place, steps * len(channels), _MAX_ALIGNED, "values, counting the missing ones")
    return pd.concat(channels, axis=1).sort_index().to_numpy(float)


def _parse(cells: list[str], place: str) -> np.ndarray:
    try:
        return np.array([x.replace("?", "nan") for x in cells], float)
    except ValueError as error:
        raise InputError(
            f"{place}: {error!s:.100}. Write numbers with commas between them, and ? for a "
            "missing one."
        ) from error
