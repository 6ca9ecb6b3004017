"""Parses JSON, and reads its objects as the rows of a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_seq.data.io.lines import Lines, collect_lines, peek
from keras_seq.data.tables.memory import read_records
from keras_seq.data.tables.table import Table
from keras_seq.errors import InputError

MAX_DEPTH = 100
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")

_REMEDY = "Give one whole object on each line, or an array of them: pandas's orient='records'."
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_BRACKETS_TO_STEPS = bytes.maketrans(b"[{]}", b"\1\1\xff\xff")  # 1 and -1
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


def read_json(name: str, lines: Lines) -> Iterator[Table]:
    """An object a line, or one array of objects."""
    top, lines = peek(lines)
    filled = [pair for pair in top if pair[1].strip()]
    if filled and re.match(r"\s*\[\s*(\{|$)", filled[0][1]):
        items = enumerate(read_json_document(name, lines))
        return read_records(name, items, "item")
    if filled and filled[0][1].strip() == "{":
        raise InputError(f"{name}, line {filled[0][0]}: this object spans lines. {_REMEDY}")
    only = parse_json(name, *filled[0]) if len(filled) == 1 else None
    if isinstance(only, dict) and all(isinstance(x, dict | list) for x in only.values()):
        raise InputError(f"{name} is a single object, with no text of its own. {_REMEDY}")
    records = ((x, parse_json(name, x, line)) for x, line in lines if line.strip())
    return read_records(name, records, "line")


def read_json_document(name: str, lines: Lines) -> Any:
    collected = collect_lines(name, lines)
    return parse_json(name, collected[0][0], "\n".join(line for _, line in collected))


def parse_json(name: str, number: int, text: str) -> Any:
    try:
        value = json.loads(text)
    except RecursionError as error:
        raise _depth_error(name, number) from error
    except ValueError as error:
        line = number + getattr(error, "lineno", 1) - 1
        cause = getattr(error, "msg", "a number is too long")
        raise InputError(f"{name}, line {line}: this is not JSON ({cause}). {_REMEDY}") from error
    if text.count("[") + text.count("{") > MAX_DEPTH:
        steps = _STRING.sub("", text).encode().translate(_BRACKETS_TO_STEPS, _NOT_BRACKETS)
        if np.frombuffer(steps, np.int8).cumsum().max(initial=0) > MAX_DEPTH:
            raise _depth_error(name, number)
    return value


def _depth_error(name: str, number: int) -> InputError:
    return InputError(
        f"{name}, line {number}: this is not JSON that can be read. It is too deep, past the limit "
        f"of {MAX_DEPTH} levels. Flatten it."
    )
