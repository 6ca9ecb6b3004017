"""Reads a Parquet file, within limits taken from its metadata."""

from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from keras_seq.data.checks import check_bytes, check_limit
from keras_seq.errors import InputError

MAX_CELLS, MAX_BYTES = 100_000_000, 1 << 31
_REMEDY = "Save only the rows and columns that you need."


def read_parquet(name: str, stream: IO[bytes]) -> pd.DataFrame:
    """The stored columns with their types, under the stored index."""
    data = stream.read(MAX_BYTES + 1)
    check_bytes(name, len(data), MAX_BYTES, _REMEDY)
    try:
        metadata = pq.read_metadata(pa.BufferReader(data))
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
        check_limit(name, sum(x.num_values for x in chunks), MAX_CELLS, "cells", _REMEDY)
        size = sum(x.total_uncompressed_size for x in chunks)
        check_bytes(f"{name}, unpacked,", size, MAX_BYTES, _REMEDY)
        # A text is stored once however often it repeats, so count it before it is copied.
        texts = [x.path for x in metadata.schema if x.physical_type == "BYTE_ARRAY"]
        packed = pq.ParquetFile(pa.BufferReader(data), read_dictionary=texts).read(texts)
        size = sum(_count_bytes(chunk) for column in packed.columns for chunk in column.chunks)
        check_bytes(f"{name}, unpacked,", size, MAX_BYTES, _REMEDY)
        return pd.read_parquet(pa.BufferReader(data))
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError) as error:
        cause = repr(str(error)[:200])
        raise InputError(f"{name} cannot be read as Parquet ({cause}). Write it again.") from error


def _count_bytes(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_count_bytes, array.flatten()))
    if pa.types.is_nested(array.type):
        return _count_bytes(array.values)
    if not pa.types.is_dictionary(array.type):
        return array.nbytes
    return pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0
