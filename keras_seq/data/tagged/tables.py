"""Reads a table with a token a row, or with a sentence a row as in JSON lines."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import groupby
from typing import Any

from keras_seq.data.checks import mostly, warn
from keras_seq.data.tables.reading import stream_rows
from keras_seq.data.tables.table import Row, Table, normalize_name
from keras_seq.data.tagged.offsets import are_offsets, tag_text
from keras_seq.data.tagged.options import SENTENCES, TAGS, TOKENS, TaggedReading
from keras_seq.data.tagged.sentence import LISTS, Sentence, Untagged, check_length, make_sentence
from keras_seq.errors import InputError

_ITEM = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|-?\d++""")
_PRINTED_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})[,\s]*+)*+\]")  # by Python or NumPy
_DOCUMENT = re.compile(  # the name of a column of ids, in each of which sentences may count anew
    r"(doc|document|article|abstract|file|chapter|section|paragraph)_?(id|idx|index|no|number|name|#)?"
)


def read_table(
    chunks: Iterable[Table], reading: TaggedReading, tagged: bool
) -> Iterator[Sentence | Untagged]:
    """Only raw text is yielded as `Untagged`, and never if `tagged`."""
    table, rows = stream_rows(chunks)
    if not len(table):
        return
    token, tag, sentence = _find_columns(table, reading, tagged)
    if _has_sentences(table, token, tag):
        yield from _read_sentence_rows(table, rows, token, tag)
        return
    others = [x for x in table.columns if x not in (token, tag, sentence)]
    documents = [x for x in others if _DOCUMENT.fullmatch(normalize_name(x))]
    for group in _group_rows(table, rows, sentence, documents):
        lines, tokens = tuple(x for x, _ in group), [cells[token] for _, cells in group]
        tags = [cells[tag] for _, cells in group] if tag else None
        found = make_sentence(tokens, tags, table.place_of_line(lines[0]), lines)
        for index in (at for at, word in enumerate(found.tokens) if "\n" in word.strip()):
            raise InputError(
                f'{found.place_of(index)}: this word spans lines. Write the word " as """".'
            )
        yield found


def _find_columns(
    table: Table, reading: TaggedReading, tagged: bool
) -> tuple[str, str | None, str | None]:
    """Those of the words, the tags and the sentences' ids."""
    empty = [x for x in table.columns if not table.head(x)]
    given = [reading.sentence_column, reading.tag_column]
    taken = [table.find(x) for x in given if x is not None]
    objects = [x for x in table.columns if mostly(_has_objects, table.head(x))]  # Prodigy's tokens
    token = TOKENS.find(table, reading.token_column, taken + objects)
    tag = TAGS.find(table, reading.tag_column, [token]) if tagged else None
    if tagged and tag is None:
        taken += [token, *empty, *SENTENCES.find_named(table.columns)]
        tag = TAGS.require(table, None, taken, lambda free: free[-1:])
    sentence = None
    if token is None or not _has_sentences(table, token, tag):
        guess = partial(_guess_sentences, table)
        sentence = SENTENCES.find(table, reading.sentence_column, [token, tag, *empty], guess)
    token = token or TOKENS.require(
        table,
        taken=[tag, sentence, *empty],
        guess=lambda free: [x for x in free if not all(map(_is_number, table.head(x)))][:1],
    )
    if token == tag:
        raise InputError(
            f"token_column and tag_column are one column. {table.suggest_columns('each')}"
        )
    return token, tag, sentence


def _has_objects(cell: Any) -> bool:
    return isinstance(cell, LISTS) and any(isinstance(x, Mapping) for x in cell)


def _is_number(cell: Any) -> bool:
    return str(cell).isdecimal()


def _guess_sentences(table: Table, free: list[str]) -> list[str]:
    """An id fills a run of rows, or stands on its first, and never comes back."""
    head = table.select(slice(1000))
    filled = [not _is_empty(table, cells) for _, cells in head.rows()]
    if sum(x for x, _ in groupby(filled)) > 1:  # empty rows already part the sentences
        return []
    runs = {x: [key for key, _ in groupby(map(str, head.head(x)))] for x in free}
    return [x for x, ids in runs.items() if 1 < len(ids) == len(set(ids)) <= sum(filled) / 2]


def _is_filled(cell: Any) -> bool:
    return bool(cell.strip(" ")) if isinstance(cell, str) else cell is not None


def _is_empty(table: Table, cells: dict[str, Any]) -> bool:
    """Or a repeat of the header. In a single column, that may be the word "word"."""
    filled = {column: cell for column, cell in cells.items() if _is_filled(cell)}
    may_be_header = table.named and len(filled) > 1
    return not filled or (may_be_header and all(str(y).strip() == x for x, y in filled.items()))


def _has_sentences(table: Table, token: str, tag: str | None) -> bool:
    """Whether a row is a whole sentence. Words may hold spaces, and so tags show it best."""
    if any(mostly(_is_list, table.head(x)) for x in (token, tag) if x):
        return True
    others = [x for x in table.columns if x != token]
    is_alone = not (tag or TAGS.find_named(others) or SENTENCES.find_named(others))
    if is_alone and normalize_name(token) in ("text", "sentence"):
        return True
    has_spaces = [" " in str(cell).strip() for cell in table.head(tag or token)]
    has_phrases = mostly(lambda cell: str(cell).strip().count(" ") > 1, table.head(token))
    return has_phrases or 4 * sum(has_spaces) > len(has_spaces)


def _is_list(cell: Any) -> bool:
    return isinstance(cell, LISTS) or bool(re.match(r"""\[\s*(['"[{\]]|\d+[,\s\]])""", str(cell)))


def _group_rows(
    table: Table, rows: Iterable[Row], column: str | None, documents: list[str]
) -> Iterator[list[Row]]:
    """A sentence ends where its id or its document's changes. If it has no id, at an empty row."""
    ids = dict.fromkeys([*documents, column] if column else documents, "")
    group: list[Row] = []
    current, seen, has_warned = None, set(), False
    for line, cells in rows:
        is_empty = _is_empty(table, cells)
        if is_empty and column:
            continue
        ids |= {x: str(cells[x]).strip() for x in ids if not is_empty and _is_filled(cells[x])}
        key = tuple(ids.values())
        if group and (is_empty or key != current):
            yield group
            group = []
        if column and key != current and key in seen and not has_warned:
            has_warned = True
            warn(
                f"{table.place_of_line(line)}: the sentence {key[-1]!r:.60} came before, and is "
                "read as another one. If it is the same, sort the rows by sentence."
            )
        seen.add(current := key)
        if not is_empty:
            group.append((line, cells))
            check_length(table.place_of_line(line), len(group))
    if group:
        yield group


def _read_sentence_rows(
    table: Table, rows: Iterable[Row], token: str, tag: str | None
) -> Iterator[Sentence | Untagged]:
    with_lists = [x for x in (token, tag) if x and mostly(_is_list, table.head(x))]
    is_raw = tag is None and normalize_name(token) not in ("tokens", "words")
    warned: list[str] = []
    for line, cells in rows:
        place = table.place_of_line(line)
        if _is_empty(table, cells):
            continue
        cells |= {x: _parse_list(cells[x], place) for x in with_lists}
        words, tags = cells[token], cells[tag] if tag else None
        if is_raw and isinstance(words, str | None):
            yield Untagged(place, line, (words or "").encode(errors="replace").decode())
        elif are_offsets(words, tags):
            if (answer := str(cells.get("answer"))) in ("reject", "ignore"):  # as in Prodigy
                raise InputError(f"{place}: the answer is {answer!r}. Keep only the accepted rows.")
            yield tag_text(words, tags, place, warned)
        else:
            yield make_sentence(words, tags, place, [line])


def _parse_list(cell: Any, place: str) -> Any:
    """A list from a cell of text, as pandas writes one in a CSV file."""
    if not isinstance(cell, str) or not cell:
        return cell
    with suppress(ValueError, SyntaxError, RecursionError):
        with suppress(ValueError):
            return json.loads(cell)
        if _PRINTED_LIST.fullmatch(cell := cell.strip()):
            return list(map(ast.literal_eval, _ITEM.findall(cell)))
    raise InputError(f'{place}: {cell!r:.60} is no whole list. Write it as ["a", "b"].')
