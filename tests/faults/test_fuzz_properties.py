"""What is written comes back, and any value or grid of cells gives a result or an `InputError`."""

import csv
import io
import json
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keras_seq.data.ink import InkReading, load_inks
from keras_seq.data.series import SeriesReading, format_times, parse_times
from keras_seq.data.tables.delimited import read_delimited
from keras_seq.data.tables.numbers import parse_number
from keras_seq.data.tables.spreadsheet import write_csv, write_json_lines
from keras_seq.data.tables.table import TableKind, join_chunks
from keras_seq.embeddings import WordVectors
from keras_seq.embeddings.count_files import read_counts
from keras_seq.embeddings.vector_files import FORMATS
from tests.faults import reader_samples as read
from tests.faults.reader_fuzz import guard
from tests.faults.reader_samples import SAMPLES, attempt, outcome

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

WORDS = st.text(st.characters(codec="utf-8", exclude_characters=" \t\r\n\0\ufeff"), min_size=1)
TEXTS = st.text(st.sampled_from('ab ,;|\t"\n=é'), max_size=8).map("x{}x".format)
FIELDS = ["text", "label", "de", "en", "translation", "strokes", "drawing", "points", "x", "y"]
KEYS = st.sampled_from([*FIELDS, "t", "T", "id", "date", "path", "speaker", ""])
CELLS = st.sampled_from(
    [
        "",
        "NA",
        "0",
        "1",
        "-2.5",
        "1,5",
        "2020",
        "2020-01-31",
        "1/2/21",
        "12:30",
        "a b",
        "a.wav",
        "May",
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | CELLS | st.text("aé\0 ", max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
RECORDS = st.lists(st.dictionaries(KEYS, VALUES, max_size=4) | VALUES, max_size=3)
NAMES = KEYS | st.sampled_from(["year", "month", "day", "hour", "doy", "week", "time", "value"])


EXTREMES = [  # the cells of a column are of one kind, so that it gets past the header
    ["0", "1", "2", "3", "1e308", "-1e308", "5e-324", "1e-300", "9007199254740993", "NA"],
    ["1", "2", "12", "31", "53", "60", "366", "9999", "0000", "2020", "1999"],
    ["0001-01-01", "0001-02-01", "9999-12-30", "9999-12-31 24:00", "2020-02-29", "2020-W53"],
    ["0001-01-01 00:00+18:00", "9999-12-31T23:59-18:00", "2020-01-31T00:00Z", "2020-02-29T00:00Z"],
    ["00/00/00", "01/02/03", "31/12/99", "29.02.00", "13/13/13"],
    ["00:00", "23:59:60", "24:00", "12:00:00.000001", "12 am", "18.10.05"],
]


@seeded
@given(st.lists(NAMES, min_size=1, max_size=4, unique=True), st.integers(1, 5), st.data())
def test_columns_of_extreme_times_and_numbers(names, rows, data):
    kinds = (st.sampled_from(data.draw(st.sampled_from(EXTREMES))) for _ in names)
    columns = [data.draw(st.lists(kind, min_size=rows, max_size=rows)) for kind in kinds]
    text = read.delimited([[*names, "load"], *zip(*columns, "12345"[:rows], strict=True)])
    with guard():
        for reader in (read.series, read.irregular):
            attempt(reader, io.StringIO(text))


@seeded
@given(RECORDS)
def test_any_json(records):
    texts = json.dumps(records), "\n".join(map(json.dumps, records))
    with guard():
        for name in ("labelled", "pairs", "series", "ink", "audio"):
            for text in texts:
                outcome(SAMPLES[f"{name}, JSON lines"], text.encode())


@seeded
@given(RECORDS | VALUES)
def test_anything_in_memory(data):
    with guard():
        for reader in (
            read.text,
            read.labelled,
            read.pairs,
            read.series,
            read.irregular,
            read.clips,
        ):
            attempt(reader, data)
        attempt(load_inks, data, InkReading())


@seeded
@given(st.lists(NAMES, max_size=4), st.lists(st.lists(CELLS, max_size=4), max_size=6), st.data())
def test_any_grid_of_cells(header, rows, data):
    text = read.delimited([header, *rows], data.draw(st.sampled_from(",;\t ")))
    with guard():
        for sample in {x.read: x for x in SAMPLES.values() if x.rows}.values():
            outcome(sample, text.encode())


@seeded
@given(st.lists(st.tuples(TEXTS, TEXTS, TEXTS), max_size=5), st.sampled_from(",;|\t"), st.data())
def test_cells_and_lines_are_those_that_the_csv_module_wrote(rows, separator, data):
    text, starts = io.StringIO(), []
    for row in ("a", "b", "c"), *rows:
        starts.append(text.getvalue().count("\n") + 2)
        csv.writer(text, delimiter=separator, lineterminator="\n").writerow(row)
    lines = [f"{x}\n" for x in f"sep={separator}\n{text.getvalue()}".split("\n")[:-1]]
    # Where every line is also a whole row, tabs and bars take the quotes for text.
    assume(separator in ",;" or not rows or {x.count(separator) for x in lines[1:]} != {2})
    by_line = separator in ",;" and data.draw(st.booleans())  # a block may end inside a cell
    blocks = enumerate(lines, 1) if by_line else [(1, "".join(lines))]
    table = join_chunks(read_delimited("a", blocks, True, TableKind()))
    assert list(table.frame.itertuples(name=None)) == [
        (line, *row) for line, row in zip(starts[1:], rows, strict=True)
    ]


@seeded
@given(
    st.lists(st.tuples(TEXTS.filter(lambda x: "=" not in x), st.sampled_from("pq")), min_size=1),
    st.booleans(),
)
def test_written_rows_come_back(rows, as_json):
    path = Path("a.jsonl" if as_json else "a.csv")
    with path.open("wb") as file:
        if as_json:
            write_json_lines([{"text": x, "label": y} for x, y in rows], file)
        else:
            write_csv(["text", "label"], rows, file)
    assert read.labelled(path) == [(text, (label,)) for text, label in rows]


@seeded
@given(st.lists(WORDS, min_size=1, max_size=4, unique=True), st.sampled_from(FORMATS), st.data())
def test_written_vectors_come_back(words, kind, data):
    shape = len(words), data.draw(st.integers(1, 4))
    finite = st.floats(allow_nan=False, allow_infinity=False, width=32)
    vectors = data.draw(arrays(np.float32, shape, elements=finite))
    WordVectors(words, vectors).save("vectors.gz", kind)
    assert read.vectors("vectors.gz") == (words, vectors.tolist())


@seeded
@given(st.lists(WORDS | st.just("a 1"), min_size=1, max_size=4, unique=True), st.data())
def test_written_counts_come_back(words, data):
    matrix = data.draw(
        arrays(float, (len(words),) * 2, elements=st.just(0) | st.floats(1e-37, 1e37))
    )
    matrix[0, 0] = 1
    read_counts(matrix, words, 0.01, "utf-8").save("counts")
    assert read.counts("counts") == (words, [1] * len(words), matrix.tolist())


@seeded
@given(
    st.lists(st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1)), min_size=1, max_size=4),
    st.sampled_from([None, "+00:00", "-03:30"]),
)
def test_written_times_come_back(times, zone):
    times = np.array(times, "M8[us]")
    np.testing.assert_array_equal(parse_times(format_times(times, zone), SeriesReading()), times)


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False), st.sampled_from(["", ",", "e", ",.2f"]))
def test_written_numbers_come_back_with_either_mark(value, style):
    text = format(value, style)
    expected = float(text.replace(",", ""))
    if len(text) <= 400:
        assert (
            parse_number(text, ".")
            == parse_number(text.translate(str.maketrans(".,", ",.")), ",")
            == expected
        )
