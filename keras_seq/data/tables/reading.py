"""The one path from a file to a table, whatever its format."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO

from keras_seq.data.io.files import WORKBOOK_ENDINGS, file_ending
from keras_seq.data.io.lines import Blocks, peek_lines, read_blocks, split_blocks
from keras_seq.data.options import TableReading
from keras_seq.data.tables.cells import TEXT, strip_cells
from keras_seq.data.tables.delimited import drop_empty_rows, read_delimited
from keras_seq.data.tables.header import HeadRow, find_header
from keras_seq.data.tables.json_tables import JSON_ENDINGS, read_json
from keras_seq.data.tables.memory import table_from_frame
from keras_seq.data.tables.parquet import read_parquet
from keras_seq.data.tables.table import Row, Table, TableKind, name_columns
from keras_seq.data.tables.workbooks import read_workbook

_HEAD_ROWS = 300


def read_chunks(
    name: str, stream: IO[bytes], reading: TableReading, kind: TableKind
) -> Iterator[Table]:
    """The table in successive parts, of which there is at least one. `join_chunks` joins them."""
    if (ending := file_ending(name)) in WORKBOOK_ENDINGS:
        return iter([_read_sheet(name, stream, reading, kind)])
    if ending == ".parquet":
        return iter([table_from_frame(read_parquet(name, stream), name, with_index=True)])
    blocks = read_blocks(name, stream, reading.encoding, aligned=kind.sentences)
    return read_text_chunks(name, blocks, reading.header, kind)


def read_text_chunks(
    name: str, blocks: Blocks, header: bool | None, kind: TableKind, is_json: bool | None = None
) -> Iterator[Table]:
    head, blocks = peek_lines(blocks)
    if is_json is None:
        top = [line for _, line in head if line.strip()][:3]  # a title is then an error
        opens_object = re.search(r'(?m)^\s*(\[\s*)?\{\s*("|$)', "\n".join(top))
        is_json = bool(opens_object) or file_ending(name) in JSON_ENDINGS
    return (
        read_json(name, split_blocks(blocks))
        if is_json
        else read_delimited(name, blocks, header, kind)
    )


def stream_rows(chunks: Iterable[Table]) -> tuple[Table, Iterator[Row]]:
    """The first chunk that has rows, to find the columns' roles in, and the rows of all."""
    rest = iter(chunks)
    first = next(rest)
    if not len(first):
        first = next(filter(len, rest), first)
    return first, (row for chunk in chain([first], rest) for row in chunk.rows())


def _read_sheet(name: str, stream: IO[bytes], reading: TableReading, kind: TableKind) -> Table:
    grid = read_workbook(name, stream, reading.sheet, kind)
    top = grid.iloc[:_HEAD_ROWS].itertuples()
    rows = [HeadRow(line, [x.strip() for x in cells]) for line, *cells in top]
    header = find_header(name, [x for x in rows if any(x.cells)], reading.header, kind)
    header = header._replace(cells=header.cells + [""] * (grid.shape[1] - len(header.cells)))
    frame = grid.loc[header.line + 1 :].astype(TEXT)
    frame = frame.set_axis(name_columns(name, header.cells), axis=1)
    frame = strip_cells(frame) if kind.readings else frame
    # Its numbers are written with a decimal point, as in a file with commas between the cells.
    return Table(name, drop_empty_rows(frame, header, kind), "row", header.named, ",")
