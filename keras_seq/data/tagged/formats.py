"""Tells one file's format from its name and its first lines, and streams its sentences."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, pairwise
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from keras_seq.data.checks import mostly
from keras_seq.data.io.files import BINARY_TABLE_ENDINGS, file_ending, uncompressed_name
from keras_seq.data.io.lines import Lines, peek_lines, read_blocks, split_blocks
from keras_seq.data.tables import parquet
from keras_seq.data.tables.json_tables import JSON_ENDINGS, parse_json, read_json_document
from keras_seq.data.tables.memory import read_records
from keras_seq.data.tables.reading import read_chunks, read_text_chunks
from keras_seq.data.tables.table import Table, TableKind
from keras_seq.data.tagged.conll import CONLLU, has_tabs, is_break, read_conll, sample_rows
from keras_seq.data.tagged.options import TaggedReading
from keras_seq.data.tagged.schemes import are_span_tags
from keras_seq.data.tagged.sentence import Sentence, Untagged, make_sentence, split_words
from keras_seq.data.tagged.tables import read_table
from keras_seq.errors import InputError

_CONLL_ENDINGS = {".conll", ".conllu", ".conllx", ".iob", ".iob2", ".bio"}
_SPAN_TAGS = re.compile(r"O( .+)?|[BIESLU]-.+")
_WORD_WITH_TAG = re.compile(".[/_|].")  # dog/NN


def read_file(
    name: str, stream: IO[bytes], reading: TaggedReading, tagged: bool
) -> Iterator[Sentence | Untagged]:
    """Only raw text is yielded as `Untagged`, and never if `tagged`."""
    kind = TableKind(
        count_names=reading.count_names,
        is_value=lambda cell: bool(_SPAN_TAGS.fullmatch(cell)),
        keep_empty=True,
    )
    if file_ending(name) == ".parquet":
        data = stream.read(parquet.MAX_BYTES + 1)
        tables = (
            _name_classes(x, data) for x in read_chunks(name, io.BytesIO(data), reading, kind)
        )
        return read_table(tables, reading, tagged)
    if file_ending(name) in BINARY_TABLE_ENDINGS:
        return read_table(read_chunks(name, stream, reading, kind), reading, tagged)
    head, blocks = peek_lines(read_blocks(name, stream, reading.encoding))
    filled = [line for _, line in head if line.strip()]
    form = reading.format or _detect_format(name, head, reading, tagged)
    if form in ("conll", "conllu"):
        return read_conll(name, split_blocks(blocks), reading, tagged, conllu=form == "conllu")
    if form == "json" and filled:
        return read_table(_read_json(name, split_blocks(blocks), filled), reading, tagged)
    if form in ("json", "table"):
        chunks = read_text_chunks(name, blocks, reading.header, kind, is_json=False)
        return read_table(chunks, reading, tagged) if head else iter(())
    if tagged:
        raise InputError(
            f"{name} is read as a sentence a line, with no tags. If another file has the tags, "
            "give both: (words_path, tags_path) in Python, or WORDS TAGS on the command line. "
            "Otherwise set format."
        )
    lines = ((f"{name}, line {number}", number, line) for number, line in split_blocks(blocks))
    if form == "tokens":
        return (make_sentence(line, None, place, [number]) for place, number, line in lines)
    return map(Untagged._make, lines)


def _read_json(name: str, lines: Lines, top: list[str]) -> Iterator[Table]:
    """An array, or a value a line. Unlike in other tables, a lone object of lists is one row."""
    is_array = re.match(r'\s*+\[\s*+(?!")', "".join(x[:1000] for x in top))
    if is_array:
        items: Iterator[tuple[int, Any]] = enumerate(read_json_document(name, lines))
    else:
        items = ((x, parse_json(name, x, line)) for x, line in lines if line.strip())
    unit = "item" if is_array else "line"
    return read_records(name, ((x, _as_record(y, f"{name}, {unit} {x}")) for x, y in items), unit)


def _as_record(item: Any, place: str) -> dict[str, Any]:
    match item:
        case dict():
            return item
        case [str() as text, dict() as fields]:  # as in spaCy
            return {"text": text} | fields
    raise InputError(
        f'{place}: {item!r:.60} is no sentence. Give an object such as {{"tokens": ["In", "Oslo"], '
        '"tags": ["O", "B-LOC"]}.'
    )


def _detect_format(
    name: str, head: list[tuple[int, str]], reading: TaggedReading, tagged: bool
) -> str:
    ending, rows = file_ending(name), sample_rows(head)
    top = [line[:1000] for _, line in head if line.strip()][:5]
    if ending in JSON_ENDINGS or re.match(r'\s*+(\[\s*+)?\{\s*+"[^"\n]++"\s*+:', "\n".join(top)):
        return "json"
    are_words = mostly(lambda x: len(x) == len(CONLLU) and re.fullmatch(r"[\d.-]+", x[0]), rows)
    if are_words and (has_tabs(head) or ending in _CONLL_ENDINGS):
        return "conllu"
    if uncompressed_name(name).name == "seq.in":
        return "tokens"
    if tagged and mostly(_has_joined_tags, (x for _, x in head if x.strip())):
        raise InputError(
            f"{name}, line {next(x for x, y in head if y.strip())}: the words seem joined to their "
            "tags, as in dog/NN. Give each word a line, as in 'dog NN', with a blank line between "
            "sentences. If these are columns, set format to 'conll'."
        )
    if ending in _CONLL_ENDINGS:  # ATIS has a sentence a line in files named .iob
        return "table" if has_tabs(head) and mostly(lambda x: " " in x[-1], rows) else "conll"
    # The lengths of the runs of lines between blank ones.
    runs = [len(list(x)) for blank, x in groupby(head, lambda x: is_break(x[1])) if not blank]
    split = (re.split(r'"?[\t,;|] *"?', line.strip('" ')) for line in top)
    has_ids = tagged and reading.sentence_column is not None and len(runs) == 1
    if has_ids or ending == ".csv" or any(map(reading.is_header, split)):
        return "table"
    if has_tabs(head):
        return "table" if _look_like_a_table(rows, runs) else "conll"
    if tagged:
        is_delimited = mostly(lambda x: len(x) == 1 and re.search(".[,;|].", x[0]), rows)
        return "table" if is_delimited else "conll"
    if ending == ".tsv" and reading.count_names(top[:1]):
        return "table"
    return "conll" if _look_like_columns(rows, runs, reading) else "plain"


def _has_joined_tags(line: str) -> bool:
    words = split_words(line)
    return len(words) > 1 and all(map(_WORD_WITH_TAG.search, words))


def _look_like_a_table(rows: list[list[str]], runs: list[int]) -> bool:
    """With no header: a sentence a row, cells in quotes, or ids in place of blank lines."""
    if mostly(lambda x: " " in x[-1] or x[-1].endswith('"'), rows):
        return True
    has_ids = len(rows[0]) > 2 and mostly(lambda x: x[0][0] == x[1][0], pairwise(rows))
    return has_ids and len(runs) == 1


def _look_like_columns(rows: list[list[str]], runs: list[int], reading: TaggedReading) -> bool:
    """Raw text may also have few words a line, or blank lines between paragraphs."""
    if len({len(cells) for cells in rows}) != 1:
        return False
    last = [cells[-1] for cells in rows]
    if len(rows[0]) == 1:
        return len(runs) > 1 and max(runs) > 1
    repeats = 1 < len(runs) < len(rows) and 2 * len(set(last)) < len(last)
    return repeats or are_span_tags(last) or reading.is_header(rows[0])


def _name_classes(table: Table, data: bytes) -> Table:
    """Hugging Face stores tags as numbers, with their names in a Parquet file's metadata."""
    frame = table.frame.copy()
    with suppress(LookupError, TypeError, ValueError, AttributeError, RecursionError):
        metadata = pq.read_schema(pa.BufferReader(data)).metadata
        for column, feature in json.loads(metadata[b"huggingface"])["info"]["features"].items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", {})
            if names := dict(enumerate(item.get("names", ()))):
                frame[column] = [[names.get(x, x) for x in tags] for tags in frame[column]]
    return replace(table, frame=frame)
