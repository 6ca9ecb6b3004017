"""Streams the predictions for a file of any size, as CSV or as JSON lines."""

import codecs
import csv
import json
import warnings
from collections.abc import Iterable, Iterator
from typing import IO, Any

from keras_seq.data.labelled import as_text
from keras_seq.data.spreadsheet import inert
from keras_seq.data.text_rows import TextRow

_ROWS, _CHARACTERS = 1024, 1 << 20  # at once


def write_predictions(
    model: Any, rows: Iterable[TextRow], output: IO[bytes], as_json: bool
) -> None:
    """One row for each of `rows`: its line, label, that label's probability, and its text."""
    text = codecs.getwriter("utf-8")(output)
    table = csv.writer(text, lineterminator="\n")
    columns = {label: index for index, label in enumerate(model.labels)}
    if not as_json:
        table.writerow(["line", "label", "probability", "text"])
    empty, first = 0, ""
    for some in _in_parts(rows):
        if places := [row.place for row in some if not row.text.strip()]:
            empty, first = empty + len(places), first or places[0]
        found = model.predict_proba([row.text for row in some])
        for row, label, chances in zip(some, model._labels_of(found), found, strict=True):
            several = isinstance(label, list)
            labels = label if several else [label]
            own = [round(float(chances[columns[x]]), 4) for x in labels]
            if as_json:
                values = {"label": label, "probability": own if several else own[0]}
                text.write(json.dumps({"line": row.number, **values, "text": row.text}) + "\n")
            else:
                cells = "|".join(map(str, labels)), "|".join(map(str, own)), row.text
                table.writerow([row.number, *map(inert, cells)])
        output.flush()
    if empty:
        warnings.warn(f"Rows labelled without a text: {empty:,}, first at {first}.", stacklevel=2)


def _in_parts(rows: Iterable[TextRow]) -> Iterator[list[TextRow]]:
    held: list[TextRow] = []
    size = 0
    for row in rows:
        held.append(row._replace(text=as_text(row)))
        size += len(held[-1].text)
        if len(held) == _ROWS or size > _CHARACTERS:
            yield held
            held, size = [], 0
    if held:
        yield held
