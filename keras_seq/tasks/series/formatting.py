"""What both tasks answer with: lists of columns, tables, and the limit on an answer's size."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from keras_seq._formatting import format_number, format_table, shorten
from keras_seq.data.tables.spreadsheet import write_csv
from keras_seq.errors import InputError

_MAX_NAME, _MAX_LIST = 40, 400  # characters


def describe_columns(roles: Mapping[str, Sequence[str]]) -> list[str]:
    """A line such as "Targets: 'sales', 'price'" for each role that has columns."""
    return [
        f"{role}: {shorten(', '.join(map(repr, columns)), _MAX_LIST)}"
        for role, columns in roles.items()
        if columns
    ]


def quote_column(name: str) -> str:
    return shorten(repr(name), _MAX_NAME)


def format_scores(header: Sequence[str], rows: Iterable[tuple[str, Iterable[float]]]) -> str:
    """A table in which each row is a name and its scores. An int is shown as a count."""

    def format_score(score: float) -> str:
        return f"{score:,}" if isinstance(score, int) else format_number(score)

    return format_table([header, *([name, *map(format_score, scores)] for name, scores in rows)])


def check_request_size(count: int, limit: int, noun: str, advice: str) -> None:
    if count > limit:
        raise InputError(f"That is {count:,} {noun}, and the most is {limit:,}. {advice}")


def list_with_nulls(values: np.ndarray) -> list[float | None]:
    """JSON has no NaN."""
    return np.where(np.isnan(values), np.array(None), values).tolist()


def format_for_spreadsheet(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """CSV as `keras-seq predict` writes it, in which no text runs as a formula."""
    write_csv(columns, rows, output := io.BytesIO())
    return output.getvalue().decode()


def format_csv(rows: Iterable[Iterable[Any]], delimiter: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue()
