"""Streams the translations of a file of any size, one line for each of its lines."""

import json
from collections.abc import Mapping
from itertools import islice
from typing import IO, Any

from keras_seq.data.pairs import PairReading, read_sources
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError
from keras_seq.tasks.translate.options import MOST_CHARACTERS
from keras_seq.tasks.translate.predictor import Translator

_LINES = 2048  # at once: enough for the predictor to make batches of like lengths


def write_predictions(
    model: Translator,
    file: tuple[str, IO[bytes]],
    given: Mapping[str, Any],
    output: IO[bytes],
    as_json: bool,
) -> None:
    """`given` has options of the search and of reading. A table gives one line for each row."""
    search = {x: y for x, y in given.items() if x in ("beam", "length_penalty")}
    reading = PairReading(**{x: y for x, y in given.items() if x not in search})
    name, stream = file
    typed = stream.isatty()  # then each line is answered at once
    source = getattr(stream, "raw", stream) if typed else stream
    rows = read_sources(name, source, reading, PairReading(**model._reading))
    while some := list(islice(rows, 1 if typed else _LINES)):
        for row in some:
            if len(composed(row.text)) > MOST_CHARACTERS:
                raise InputError(
                    f"{row.place}: this text is past the limit of {MOST_CHARACTERS:,} characters. "
                    "Put each sentence on a line of its own."
                )
        for row, text in zip(some, model.predict([x.text for x in some], **search), strict=True):
            record = {"line": row.number, "source": row.text, "translation": text}
            line = json.dumps(record) if as_json else " ".join(text.splitlines())
            output.write(f"{line}\n".encode())
        output.flush()
