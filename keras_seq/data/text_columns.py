"""Finds a table's column of texts and its column of labels, where that is plain."""

from keras_seq.data.headers import folded
from keras_seq.data.table import Table
from keras_seq.errors import InputError

# A name of the first rank wins over those of the second.
_TEXT_NAMES = (
    {"text", "texts"},
    {"body", "comment", "comment_text", "content", "description", "document", "message"}
    | {"phrase", "query", "question", "review", "review_text", "sentence", "tweet", "utterance"},
)
_LABEL_NAMES = (
    {"label", "labels"},
    {"category", "categories", "class", "classes", "emotion", "intent", "polarity", "sentiment"}
    | {"tag", "tags", "target", "topic", "topics", "y"},
)
NAMES = set().union(*_TEXT_NAMES, *_LABEL_NAMES)
_SERIAL_NAMES = {"id", "idx", "index", "unnamed:_0"}


def text_column(table: Table, wanted: str | int | None, taken: list[int]) -> int:
    if wanted is not None:
        return table.column(wanted, "text_column")
    free = [index for index in range(len(table.columns)) if index not in taken]
    found = _named(table, _TEXT_NAMES, free)
    if not found:
        labels = _named(table, _LABEL_NAMES, free)
        free = [index for index in free if [index] != labels]
        sizes = {index: _size(table, index) for index in free}
        found = [x for x in free if sizes[x] >= max(sizes.values()) / 3]
        found = [x for x in found if sizes[x] or len(table.columns) == 1]
    if len(found) != 1:
        raise InputError(
            f"It is not plain which column of {table.name} has the texts. "
            + table.choice("text_column")
        )
    return found[0]


def label_column(table: Table, text: int) -> int:
    free = [index for index in range(len(table.columns)) if index != text]
    found = _named(table, _LABEL_NAMES, free) or [
        index
        for index in free
        if folded(table.columns[index]) not in _SERIAL_NAMES
        and (values := _values(table, index))
        and (len(free) == 1 or len(set(values)) < len(values))
    ]
    if len(found) != 1:
        raise InputError(
            f"It is not plain which column of {table.name} has the labels. "
            + table.choice("label_column")
        )
    return found[0]


def _named(table: Table, ranks: tuple[set[str], ...], among: list[int]) -> list[int]:
    matches = ([x for x in among if folded(table.columns[x]) in names] for names in ranks)
    return next(filter(None, matches), [])


def _values(table: Table, index: int) -> list[str]:
    return list(filter(None, (str(row[index]) for row in table.sample if row[index] is not None)))


def _size(table: Table, index: int) -> int:
    """The letters in a column's distinct values: many in texts, and few in labels or numbers."""
    values = set(_values(table, index))
    return sum(sum(map(str.isalpha, value[:500])) for value in values)
