"""Streams a recogniser's readings, as CSV or as JSON lines."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import IO, Any

from keras_seq.data.spreadsheet import write_rows


def write_best(
    model: Any, parts: Iterable[Sequence[Any]], output: IO[bytes], as_json: bool, *more: str
) -> None:
    """A row for each record: where it is, its best reading, and its attributes named in `more`."""
    rows = (
        (record.place, best.text, round(best.probability, 4), *(getattr(record, x) for x in more))
        for some in parts
        for record, (best,) in zip(some, model.readings(some, 1), strict=True)
    )
    first = list(islice(rows, 1))  # before the header, so that an error leaves the output empty
    write_rows(("place", "reading", "probability", *more), chain(first, rows), output, as_json)
