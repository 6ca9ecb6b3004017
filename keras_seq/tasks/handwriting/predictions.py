"""Streams the readings of a file of ink, as CSV or as JSON lines."""

import codecs
import csv
import json
from collections.abc import Mapping
from itertools import islice
from typing import IO, Any

from keras_seq.data.ink import read_ink
from keras_seq.data.spreadsheet import inert
from keras_seq.tasks.handwriting.predictor import Recogniser

_INKS = 256  # at once
_COLUMNS = "place", "reading", "probability", "label"


def write_readings(
    model: Recogniser, path: str, reading: Mapping[str, Any], output: IO[bytes], as_json: bool
) -> None:
    """One row for each ink: where it is, its best reading with its probability, and its label."""
    inks = read_ink(path, **model._reading | {"label_column": None, **reading})  # it may have none
    text = codecs.getwriter("utf-8")(output, "backslashreplace")  # a file's name may be any bytes
    table = csv.writer(text, lineterminator="\n")
    header = [] if as_json else [_COLUMNS]
    while some := list(islice(inks, _INKS)):
        table.writerows(header)  # only now, so that an error leaves the output empty
        header = []
        for ink, (best,) in zip(some, model.readings(some, 1), strict=True):
            row = ink.place, best.text, round(best.probability, 4), ink.label
            if as_json:
                text.write(json.dumps(dict(zip(_COLUMNS, row, strict=True))) + "\n")
            else:
                table.writerow("" if cell is None else inert(str(cell)) for cell in row)
        output.flush()
