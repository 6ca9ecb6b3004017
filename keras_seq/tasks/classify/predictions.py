"""Streams the predictions for a file of any size, as CSV or as JSON lines."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from keras_seq.data.labelled import as_text
from keras_seq.data.spreadsheet import write_rows
from keras_seq.data.text_rows import Reading, TextRow, file_rows
from keras_seq.tasks.classify.predictor import Predictor

_ROWS, _CHARACTERS = 1024, 1 << 20  # at once


def write_predictions(
    model: Predictor,
    file: tuple[str, IO[bytes]],
    given: Mapping[str, Any],
    output: IO[bytes],
    as_json: bool,
) -> None:
    """One row for each text: its line, its label, that label's probability, and the text."""
    reading = Reading(**{"text_column": model._reading["text_column"], **given})
    rows = _predicted(model, file_rows(*file, reading, labelled=False), as_json)
    write_rows(("line", "label", "probability", "text"), rows, output, as_json)


def _predicted(model: Predictor, rows: Iterable[TextRow], as_json: bool) -> Iterator[list[Any]]:
    columns = {label: index for index, label in enumerate(model.labels)}
    empty, first = 0, ""
    for some in _in_parts(rows):
        if places := [row.place for row in some if not row.text.strip()]:
            empty, first = empty + len(places), first or places[0]
        found = model.predict_proba([row.text for row in some])
        for row, label, chances in zip(some, model._labels_of(found), found, strict=True):
            labels = label if isinstance(label, list) else [label]
            own = [round(float(chances[columns[x]]), 4) for x in labels]
            if not row.text.strip():
                yield [row.number, None, None, row.text]
            elif not as_json:
                yield [row.number, *("|".join(map(str, x)) for x in (labels, own)), row.text]
            else:
                yield [row.number, label, own if labels is label else own[0], row.text]
    if empty:
        warnings.warn(
            f"Rows without a text get no label: {empty:,}, first at {first}.", stacklevel=2
        )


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
