"""Finds a table's column of sources and its column of targets, unless they are ambiguous."""

import locale
import re
from collections import Counter
from collections.abc import Collection

from keras_seq.data.checks import mostly
from keras_seq.data.tables.roles import Role
from keras_seq.data.tables.table import Table, normalize_name
from keras_seq.errors import InputError

_SOURCE = {"source", "src", "input", "original", "from"}
_TARGET = {"target", "tgt", "trg", "output", "translation", "translated", "reference", "ref", "to"}
_SERIAL = {"id", "idx", "index", "unnamed", "no", "nr", "number"}
_NOTES = {"attribution", "license", "licence", "credit", "author", "comment", "lang", "language"}
_FILLERS = {"text", "texts", "sentence", "sentences", "word", "words", "phrase", "phrases"}
# The standard library knows the two-letter codes, and some languages' names.
_LANGUAGES = {name.split("_")[0] for name in locale.locale_alias} - {"c"}
_LANGUAGES |= {"ara", "ben", "ces", "cmn", "dan", "deu", "eng", "fin", "fra", "fre", "ger", "heb"}
_LANGUAGES |= {"hin", "hun", "ita", "jpn", "kor", "nld", "pol", "por", "rus", "spa", "swe", "tur"}
_LANGUAGES |= {"ukr", "vie", "zho", "bengali", "chinese", "hindi", "indonesian", "marathi"}
_LANGUAGES |= {"persian", "swahili", "tamil", "telugu", "ukrainian", "urdu", "vietnamese"}
_SIDES = Role("sources or the targets", "source_column and target_column")
_KNOWN = _SOURCE | _TARGET | _SERIAL | _NOTES | _FILLERS | _LANGUAGES


def is_header(cells: list[str], wanted: Collection[object]) -> bool:
    """Whether this row is a header: it has a wanted column, or names such as source and de."""
    named = {normalize_name(x) for x in wanted if isinstance(x, str) and not x.isdigit()}
    known = {normalize_name(cell) for cell in cells if _is_name(cell)}
    alone = len(cells) == 1 or (len(cells) == 2 and not cells[0])  # or after pandas's index
    return len(known) > (not alone) or any(normalize_name(cell) in named for cell in cells)


def find_pair_columns(
    table: Table, source: str | int | None, target: str | int | None
) -> list[str]:
    wanted = {"source_column": source, "target_column": target}
    chosen = [x if x is None else table.column(x, option) for option, x in wanted.items()]
    if len(table.columns) < 2:
        raise InputError(
            f"{table.name} has one column, and pairs need two. Put a tab between each source and "
            "its target, or give two aligned files."
        )
    free = [x for x in table.columns if x not in chosen]
    if len(table.columns) > 2:
        free = [x for x in free if _holds_sentences(table, x)]
    free = [x for x in free if not _is_credit(table.head(x))]
    for side, names in enumerate((_SOURCE, _TARGET)):
        named = [x for x in free if names & set(_words(x))]
        if chosen[side] is None and len(named) == 1:
            chosen[side] = named[0]
            free.remove(named[0])
    if None in chosen and len(free) != chosen.count(None):
        raise _SIDES.ambiguity_error(table)
    columns = [free.pop(0) if x is None else x for x in chosen]
    if columns[0] == columns[1]:
        raise InputError(
            f"source_column and target_column are one column. {table.suggest_columns('each')}"
        )
    return columns


def find_source_column(table: Table, source: str | None, target: str | None) -> str:
    """For a table of texts to translate, which may have no targets."""
    if source is not None:
        return source
    texts = [x for x in table.columns if _holds_sentences(table, x)]
    if len(table.columns) == 1 or len(texts) == 1 or not any(map(table.head, table.columns)):
        return texts[0] if texts else table.columns[0]
    return find_pair_columns(table, None, target)[0]


def _is_credit(cells: list[object]) -> bool:
    return bool(cells) and str(cells[0]).startswith("CC-BY")  # as in Tatoeba


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", name.casefold())


def _is_name(cell: str) -> bool:
    if re.fullmatch(r"[a-z]{2,3}[-_]([A-Z]{2}|[A-Z][a-z]{3})", cell):  # de-DE, eng_Latn
        return True
    words = _words(cell)
    languages = sum(word in _LANGUAGES for word in words)
    return bool(words) and set(words) <= _KNOWN and languages < 2 and cell[-1] not in ".!?"


def _holds_sentences(table: Table, column: str) -> bool:
    """False for numbers, and for language codes or credits, which start alike in every row."""
    if set(_words(column)) & (_NOTES | _SERIAL):
        return False
    values = [str(x).strip() for x in table.head(column)]
    if not mostly(lambda value: any(map(str.isalpha, value)), values):
        return False
    count = max(Counter(value[:10] for value in values).values())
    return len(values) < 5 or count < 0.9 * len(values)
