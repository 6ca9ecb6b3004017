"""`keras-seq predict` keeps the input's columns, and `sheet` reaches every reader of tables."""

import csv
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from keras_seq.cli import main
from keras_seq.cli.predict import _write
from keras_seq.tasks.base.predictions import Predictions
from tests.cases import CASES
from tests.contract import stored

ODD_IDS = ["007", "=1+1"]


@pytest.fixture
def command(capsys):
    def run(*arguments):
        assert main(list(map(str, arguments))) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    return run


def run_of(task):
    """A run that was stored before `sheet` existed."""
    return stored.FOLDER / task / "run"


def write_table(task):
    """The task's usual data, as a DataFrame."""
    path = CASES[task].write(".")
    if task != "handwriting":
        return pd.read_csv(path, sep="\t" if task == "translate" else ",")
    rows = [
        (number, ink["label"], stroke, x, y)
        for number, ink in enumerate(map(json.loads, Path(path).read_text("utf-8").splitlines()))
        for stroke, points in enumerate(ink["strokes"])
        for x, y in points
    ]
    return pd.DataFrame(rows, columns=["id", "label", "stroke", "x", "y"])


@pytest.mark.parametrize(
    ("task", "own", "kept"),
    [
        ("classify", "line,label,probability,text", "input_label"),
        ("translate", "line,source,translation", "en"),
        ("speech", "place,reading,probability", "path,text,speaker"),
        ("handwriting", "place,reading,probability,label", "id"),
    ],
)
def test_the_other_columns_follow_the_predictions(command, task, own, kept):
    frame = write_table(task)
    numbers = frame["id"] if task == "handwriting" else frame.index.to_series()
    frame = frame[numbers < 2].assign(**{"=key": numbers.map(dict(enumerate(ODD_IDS)))})
    frame.to_csv("new.csv", index=False)
    flags = ["--source-column", "de"] if task == "translate" else []
    header, *rows = csv.reader(
        io.StringIO(command("predict", run_of(task), "new.csv", "--csv", *flags))
    )
    assert ",".join(header) == f"{own},{kept},'=key"
    assert [row[-1] for row in rows] == ["007", "'=1+1"]
    lines = command("predict", run_of(task), "new.csv", "--json", *flags).splitlines()
    records = list(map(json.loads, lines))
    assert [list(x) for x in records] == [[*header[:-1], "=key"]] * 2
    assert [x["=key"] for x in records] == ODD_IDS
    if task == "translate":
        bare = command("predict", run_of(task), "new.csv", *flags)
        assert bare.splitlines() == [x["translation"] for x in records]


def test_json_fields_keep_their_types(command):
    fields = {"id": 2**60 + 1, "meta": {"by": ["é"]}, "score": None}
    inputs = {"classify": {"text": "The cat"}, "handwriting": {"strokes": [[[0, 0], [4, 9]]]}}
    for task, record in inputs.items():
        Path("new.jsonl").write_text(json.dumps(fields | record))
        found = json.loads(command("predict", run_of(task), "new.jsonl", "--json"))
        assert dict(list(found.items())[4:]) == fields
        (row,) = csv.DictReader(io.StringIO(command("predict", run_of(task), "new.jsonl")))
        assert (int(row["id"]), json.loads(row["meta"]), row["score"]) == (
            *[*fields.values()][:2],
            "",
        )


def test_parquet_cells_become_json(command):
    columns = {"text": ["a", "b"], "id": pd.array([2**60 + 1, None], "Int64"), "x": [0.5, None]}
    pd.DataFrame(columns | {"day": pd.to_datetime(["2020-01-31 15:00", None])}).to_parquet(
        "a.parquet"
    )
    lines = command("predict", run_of("classify"), "a.parquet", "--json").splitlines()
    found = [list(json.loads(line).values())[4:] for line in lines]
    assert found == [[2**60 + 1, 0.5, "2020-01-31 15:00:00"], [None] * 3]


def test_clashing_names_stay_distinct_and_late_columns_are_named(capsys):
    rows = [["p", {"label": "a", "input_label": "b"}]] * 300 + [["q", {"late": "c"}]]
    with pytest.warns(UserWarning, match=r"\['late'\].*--json"):
        _write(Predictions(["label"], rows, keeps_input=True), False, False)
    assert capsys.readouterr().out.startswith("label,input_label,input_input_label\np,a,b\n")
    _write(Predictions(["label"], rows, keeps_input=True), True, False)
    assert capsys.readouterr().out.endswith('{"label": "q", "late": "c"}\n')


def test_rows_are_printed_before_the_input_ends(capsys):
    def rows():
        yield from ([x, {"id": x}] for x in range(1000))
        assert capsys.readouterr().out.endswith("999,999\n")

    _write(Predictions(["line"], rows(), keeps_input=True), False, False)


@pytest.mark.parametrize(
    "task", ["classify", "forecast", "handwriting", "irregular", "speech", "translate"]
)
def test_sheet_chooses_the_table_everywhere(command, task):
    frame = write_table(task).replace("=sport", "sport")  # or pandas writes a formula
    frame.to_csv("same.csv", index=False)
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"note": ["not this"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False)
    prints = []
    for data, more in ("same.csv", {}), ("book.xlsx", {"sheet": 1}):
        with CASES[task].start(**more) as run:
            prints.append(run.read(data).fingerprints)
    assert prints[0] == prints[1]
    model = stored.opened(task)
    assert model.evaluate("book.xlsx", sheet="data") == pytest.approx(
        model.evaluate("same.csv"), nan_ok=True
    )
    times = ["--times", "30"] if task == "irregular" else []
    for words, flags in [
        (["inspect", task], []),
        (["evaluate", run_of(task)], []),
        (["predict", run_of(task)], times),
    ]:
        from_book = command(*words, "book.xlsx", "--sheet", "1", *flags)
        from_text = command(*words, "same.csv", *flags)
        assert simplify(from_book) == simplify(from_text)


def simplify(output):
    return re.sub(r"book\.xlsx|same\.csv|\b(line|row)\b| +", "", output)
