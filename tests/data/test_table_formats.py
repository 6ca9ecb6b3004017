"""Every reader gives the same result for a table in any format, and names its lines."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

from keras_seq import InputError
from keras_seq.data import read_series
from keras_seq.data.io import lines
from tests.faults import reader_samples as read
from tests.faults.reader_samples import SAMPLES, attempt, outcome

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

TABLES = [
    "labelled, CSV",
    "pairs, CSV",
    "series, days",
    "irregular, long",
    "ink, points",
    "audio, CSV",
]


@pytest.mark.parametrize("ending", [".xlsx", ".ods", ".parquet"])
@pytest.mark.parametrize("name", TABLES)
def test_a_workbook_or_parquet_is_read_like_csv(name, ending):
    sample, stream = SAMPLES[name], io.BytesIO()
    frame = pd.read_csv(io.BytesIO(sample.content))
    if "date" in frame:
        frame["date"] = pd.to_datetime(frame["date"])
    if ending == ".parquet":
        frame.to_parquet(stream)
    else:
        with pd.ExcelWriter(stream, "odf" if ending == ".ods" else "openpyxl") as book:
            frame.to_excel(book, index=False, startrow=2, startcol=1)
    assert outcome(sample, stream.getvalue(), f"table{ending}") == outcome(sample)


def test_a_sheet_is_chosen_and_its_rows_are_named():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"t": [1, 2], "y": [5, 6]}).to_excel(book, sheet_name="Old", index=False)
        new = pd.DataFrame({"t": [1, 2, 3], "y": [7, "shut", 8]})
        new.to_excel(book, sheet_name="New", index=False, startrow=3)
    with pytest.warns(UserWarning, match="'Old'.*sheet"):
        assert read_series("book.xlsx")["y"].tolist() == [5, 6]
    with pytest.raises(InputError, match=r"book.xlsx, row 6, column 'y'.*missing_values"):
        read_series("book.xlsx", sheet="new")
    assert read_series("book.xlsx", sheet=1, missing_values=["shut"])["y"].sum() == 15


@pytest.mark.parametrize("separator", ";|\t")
@pytest.mark.parametrize("header", [["id", "text", "label"], ["Nr", "Satz", "Art"], None])
def test_a_comma_in_every_text_is_no_separator(separator, header):
    pairs = [(f"Order {n} came late, as ever", ("late", "lost")[n % 2]) for n in range(12)]
    rows = [header] * bool(header) + [[str(n), *pair] for n, pair in enumerate(pairs)]
    Path("a.csv").write_text(read.delimited(rows, separator))
    assert read.labelled("a.csv") == [(text, (label,)) for text, label in pairs]


@pytest.mark.parametrize("piece", [7, 64, 1 << 22])
def test_lines_are_counted_across_blocks_and_quoted_cells(monkeypatch, piece):
    monkeypatch.setattr(lines, "_PIECE", piece)
    rows = "".join(f'{t},"a\n\nb",{t}.5\n\n' for t in range(20))
    text = f"A title\n# a comment\nt,note,y\n{rows}"
    assert read_series(io.StringIO(text))["y"].tolist() == [t + 0.5 for t in range(20)]
    for last, fault in (
        ("20,c,oops", ", column 'y'"),
        ("20,c,1,2", ": this row"),
        ('20,"c"d,1', ": a q"),
    ):
        with pytest.raises(InputError, match=f"line 84{fault}"):
            read_series(io.StringIO(text + last))


def test_json_in_several_chunks_keeps_its_columns():
    records = [
        {"Text" if n % 2 else "text": f"text {n}", "label": "ab"[n % 2]} for n in range(4500)
    ]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    assert read.labelled("a.jsonl") == [(f"text {n}", ("ab"[n % 2],)) for n in range(4500)]


def test_many_empty_rows_under_many_columns_are_refused():
    header = ",".join(f"c{n}" for n in range(9000))
    Path("a.csv").write_text(f"{header}\n" + f"{','.join('1' * 9000)}\n" * 3 + "\n" * 100_000)
    assert "past the limit" in attempt(read.series, "a.csv").refusal
