"""`keras-seq inspect` shows how a run would read its data."""

import re
from pathlib import Path

import pandas as pd
import pytest

from keras_seq.cli import main
from keras_seq.errors import InputError
from keras_seq.tasks.base import registry
from keras_seq.tasks.base.splits import split_examples
from keras_seq.tasks.base.task import Task
from keras_seq.tasks.classify.options import Options
from keras_seq.tasks.classify.task import Classify
from tests.cases import CASES
from tests.support import python


@pytest.fixture
def inspect(capsys):
    def run(task, text, *flags, name="data.csv"):
        """The facts by name, and the cells of the table."""
        if text is not None:
            Path(name).write_text(text, encoding="utf-8")
        assert main(["inspect", task, name, *flags]) == 0, capsys.readouterr().err
        facts, _, table = capsys.readouterr().out.partition("\n\n")
        pairs = (re.split(": +", line, maxsplit=1) for line in facts.splitlines())
        return dict(pairs), [re.split("  +", line) for line in table.splitlines()]

    return run


def test_no_task_loads_tensorflow_or_writes_a_file():
    files = {name: CASES[name].write(".") for name in registry.BUILT_IN if name != "custom"}
    before = set(Path().rglob("*"))
    python(f"""
        import sys
        from keras_seq.cli import main

        for task, file in {files!r}.items():
            assert main(["inspect", task, file]) == 0
            assert not {{"keras", "tensorflow"}} & set(sys.modules), task
    """)
    assert set(Path().rglob("*")) == before


def test_forecast(inspect):
    days = [x for x in range(1, 21) if x not in (3, 4)]
    rows = [
        f"{shop};2021-03-{x:02};{'' if x == 2 else f'{x * x},5'};{('sun', 'rain')[x % 2]};7\n"
        for shop in "AB"
        for x in days
    ]
    text = "".join(["Sales report\n", "id;date;sales;sky;floor\n", *rows])
    facts, table = inspect("forecast", text, "--target", "sales", "--horizon", "2")
    assert facts == {
        "Time": "'date'",
        "Id": "'id'",
        "Targets": "'sales'",
        "Covariates": "'sky'",
        "Not used (constant in training)": "'floor'",
        "Rows": "36",
        "Series": "2",
        "Span": "2021-03-01 to 2021-03-20",
        "Step": "daily",
        "Gaps": "4 periods, first before data.csv, line 5",
        "Missing values": "'sales' (6), 'sky' (4)",
        "Split": "train 34, validation 6 periods, for horizon 2",
    }
    assert table[:4] == [
        ["place", "id", "date", "sales", "sky"],
        ["line 3", "A", "2021-03-01", "1.5", "rain"],
        ["line 4", "A", "2021-03-02", "nan", "sun"],
        ["line 5", "A", "2021-03-05", "25.5", "rain"],
    ]
    facts, _ = inspect("forecast", text, "--target", "sales", "--covariates", "floor")
    assert facts["Not used (not in covariates)"] == "'sky'"


def test_irregular(inspect):
    rows = [f"p{x},{t},{t * 3 + x},{40 + x}\n" for x in range(12) for t in (0, 2, 7)]
    facts, table = inspect("irregular", "".join(["id,day,pulse,age\n", *rows]))
    assert (facts["Time"], facts["Id"], facts["Targets"]) == ("'day'", "'id'", "'pulse'")
    assert facts["Not used (not in target or covariates)"] == "'age'"
    assert (facts["Rows"], facts["Series"]) == ("36", "12")
    assert (facts["Step"], facts["Missing values"]) == ("2 to 5, median 3.5", "none")
    assert table[3:5] == [["line 4", "p0", "7", "21"], ["line 5", "p1", "0", "1"]]


def test_irregular_with_one_measurement_a_row(inspect):
    rows = [f"p{x},{t},{y},{t + x}\n" for x in range(12) for t, y in enumerate("abab")]
    facts, table = inspect("irregular", "".join(["id,day,variable,value\n", *rows]))
    assert (facts["Variable column"], facts["Targets"]) == ("'variable'", "'a', 'b'")
    assert facts["Missing values"] == "'a' (24), 'b' (24)"
    assert table[2] == ["line 3", "p0", "1", "b", "1"]


def test_classify(inspect):
    text = 'id,review,mood\n7,"So\ngood",pos\n8,Bad film,neg\n9,Fine,pos\n'
    facts, table = inspect("classify", text, "--label-column", "mood", "--validation", "0")
    assert facts == {
        "Text column": "'review'",
        "Label column": "'mood'",
        "Not used": "'id'",
        "Texts": "3 (train 3)",
        "Classes": "2",
        "Most frequent": "'pos' (2), 'neg' (1)",
    }
    assert table[1:3] == [["line 2", "pos", "So good"], ["line 4", "neg", "Bad film"]]


def test_translate(inspect):
    text = "id,de,en\n1,Ein Hund,A dog\n2,Eine Katze,A cat\n"
    facts, table = inspect("translate", text, "--source-column", "en")
    assert [facts[x] for x in ("Source column", "Target column", "Not used")] == [
        "'en'",
        "'de'",
        "'id'",
    ]
    assert table[1:] == [["line 2", "A dog", "Ein Hund"], ["line 3", "A cat", "Eine Katze"]]


def test_speech(inspect):
    facts, table = inspect("speech", None, name=CASES["speech"].write("."))
    assert (facts["Path column"], facts["Label column"]) == ("'path'", "'text'")
    assert (facts["Speaker column"], facts["Clips"].split()[0]) == ("'speaker'", "30")
    assert table[1][:3] == pd.read_csv("clips.csv").iloc[0].tolist()


def test_handwriting(inspect):
    rows = [f"{n},{'ab'[n % 2]},0,{x},{x * n},z\n" for n in range(4) for x in range(3)]
    facts, table = inspect("handwriting", "".join(["id,label,stroke,x,y,note\n", *rows]))
    assert (facts["Id column"], facts["Not used"]) == ("'id'", "'note'")
    assert facts["Most frequent"] == "'a' (2), 'b' (2)"
    assert table[2] == ["line 5", "b", "3"]


def test_plain_text(inspect):
    text = "aaa b\n" + "".join(f"line {x}\n" for x in range(100))
    facts, table = inspect("charlm", text, "--validation", "0", name="a.txt")
    assert (facts["Characters"], table[1]) == (f"train {len(text)}", ["aaa b"])
    facts, table = inspect("glove", None, name="a.txt")
    assert (facts["Line ends"], table[2]) == ("101", ["2", "line 0"])


def test_it_refuses_what_a_run_refuses(capsys):
    Path("a.csv").write_text("text,label\nfine,a\ngood,a\n")
    assert main(["classify", "a.csv"]) == 2
    refusal = capsys.readouterr().err
    assert main(["inspect", "classify", "a.csv"]) == 2
    assert capsys.readouterr() == ("", refusal)


def test_no_control_character_reaches_the_terminal(capsys):
    odd = "\x1b[2J\x9b\u202e\x07"
    Path(f"{odd}.csv").write_text(f"text,label,{odd}\na{odd},{odd}b,1\nc,d,2\ne,,3\n", "utf-8")
    assert main(["inspect", "classify", f"{odd}.csv"]) == 0
    output, warnings = capsys.readouterr()
    assert "[2J" in output and "[2J" in warnings
    assert (output + warnings).replace("\n", "").isprintable()


def test_a_task_without_the_method_shows_its_parts():
    class Plain(Classify):
        inspect = Task.inspect

        def read(self, source, options):
            return split_examples(source, options, list)

    lines = str(Plain().inspect("xyz", Options(validation=0))).splitlines()
    assert lines == ["Examples:  train 3", "", "training example", "x", "y", "z"]


def test_no_task_may_have_the_command_s_name():
    with pytest.raises(InputError, match="name of a command"):
        registry.register(type("Inspect", (Classify,), {"name": "inspect"}))
