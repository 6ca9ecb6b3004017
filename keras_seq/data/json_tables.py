"""Parses JSON, and reads its objects as the rows of a table."""

import json
import re
from typing import Any

import numpy as np

from keras_seq.data.lines import Lines, held_lines, peeked
from keras_seq.data.table import Table, of_records
from keras_seq.errors import InputError

MOST_DEPTH = 100
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")

_RECORDS = "Give one whole object on each line, or an array of them: pandas's orient='records'."
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_STEPS = bytes.maketrans(b"[{]}", b"\1\1\xff\xff")  # 1 and -1
_OTHERS = bytes(set(range(256)) - set(b"[{]}"))


def read_json(name: str, lines: Lines, whole: bool = False) -> Table:
    """An object a line, or one array of objects. `whole` is as for `of_records`."""
    top, lines = peeked(lines)
    filled = [pair for pair in top if pair[1].strip()]
    if filled and re.match(r"\s*\[\s*(\{|$)", filled[0][1]):
        return of_records(name, enumerate(json_document(name, lines)), "item", whole=True)
    if filled and filled[0][1].strip() == "{":
        raise InputError(f"{name}, line {filled[0][0]}: this object spans lines. {_RECORDS}")
    records = ((x, parsed_json(name, x, line)) for x, line in lines if line.strip())
    table = of_records(name, records, "line", whole)
    if len(table.sample) == len(filled) == 1 and str not in map(type, table.sample[0]):
        raise InputError(f"{name} is a single object, with no text of its own. {_RECORDS}")
    return table


def json_document(name: str, lines: Lines) -> Any:
    held = held_lines(name, lines)
    return parsed_json(name, held[0][0], "\n".join(line for _, line in held))


def parsed_json(name: str, number: int, text: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise _too_deep(name, number) from error
    except ValueError as error:
        line = number + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "a number is too long")
        raise InputError(f"{name}, line {line}: this is not JSON ({cause}). {_RECORDS}") from error
    if text.count("[") + text.count("{") > MOST_DEPTH:
        steps = _STRING.sub("", text).encode().translate(_STEPS, _OTHERS)
        if np.frombuffer(steps, np.int8).cumsum().max(initial=0) > MOST_DEPTH:
            raise _too_deep(name, number)
    return value


def _too_deep(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: this is not JSON that can be read. It is too deep, past the limit "
        f"of {MOST_DEPTH} levels. Flatten it."
    )
