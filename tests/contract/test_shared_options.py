"""The same options, errors and files mean the same thing in each task. Nothing here trains."""

from contextlib import contextmanager
from pathlib import Path

import pytest

from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.runs.folder import Record, RunFolder
from tests.cases import EVERY_CASE, word_pairs
from tests.support import contents

pytestmark = pytest.mark.parametrize("case", EVERY_CASE.values(), ids=EVERY_CASE)

BAD_OPTIONS = [
    *(
        {"steps": 0},
        {"steps": "10"},
        {"epochs": -1},
        {"minutes": float("nan")},
        {"batch_size": 1.5},
    ),
    *({"learning_rate": 0}, {"seed": -1}, {"seed": None}, {"device": "tpu"}, {"verbose": "no"}),
    *({"out": 7}, {"resume": True}, {"encoding": "rot13"}, {"encoding": None}),
    *({"validation": 1.5}, {"validation": -0.1}, {"test": 1.5}, {"test": True}),
]


@contextmanager
def refused(words):
    before = contents("."), set(Path().rglob("*"))
    with pytest.raises(InputError, match=words):
        yield
    assert (contents("."), set(Path().rglob("*"))) == before


@pytest.fixture
def fingerprints(case):
    """Gives those of the parts that a run would read."""

    def read(data, **options):
        with case.start(**options) as run:
            return run.read(data).fingerprints

    return read


def test_data_that_is_missing_or_empty_is_named(case):
    data = Path(case.write("data"))
    (empty := data.with_stem("empty")).touch()
    Path("nothing").mkdir()
    for bad in (data.with_stem("absent"), empty, Path("nothing")):
        for given in (bad, str(bad)):
            with refused(bad.name):
                case.run(given)
        for part in ("validation", "test"):
            with refused(bad.name):
                case.run(data, **{part: bad})
    for bad in ([], 7):
        with refused("."):
            case.run(bad)


def test_a_bad_option_is_named(case):
    data = case.write("data")
    with refused("'sead' is not an option. Did you mean 'seed'"):
        case.run(data, sead=1)
    with refused("Set only one"):
        case.run(data, out="run", resume=True, overwrite=True)
    with refused("cell"):
        case.run(data, cell="rnn")
    unnamed = []
    for options in BAD_OPTIONS:
        with pytest.raises(InputError) as refusal:
            case.run(data, **options)
        (name,) = options
        if name not in str(refusal.value):
            unnamed.append((options, str(refusal.value)))
    assert not unnamed and not Path("saved_models").exists()


def test_an_out_that_is_in_use_is_left_alone(case):
    data = case.write("data")
    for folder in ("run", "project/logs"):
        Path(folder).mkdir(parents=True)
    RunFolder("run").write(Record("custom", {}, {}))
    for words, options in (
        ("already holds a run.*resume.*overwrite", {"out": "run"}),
        ("a run of custom", {"out": "run", "resume": True}),
        ("has logs", {"out": "project", "overwrite": True}),
        ("not a folder", {"out": data, "overwrite": True}),
    ):
        with refused(words):
            case.run(data, **options)


def test_the_command_refuses_in_one_line_and_exits_with_2(case, capsys):
    data = case.write("data")
    for arguments, words in (
        (["absent.csv"], "absent.csv"),
        ([data, "--steps", "0"], "steps=0"),
    ):
        assert main([case.task, *arguments]) == 2
        printed = capsys.readouterr()
        (line,) = printed.err.splitlines()
        assert not printed.out and line.startswith("keras-seq: ") and words in line
    with pytest.raises(SystemExit, match="2"):
        main([case.task, data, "--sead", "1"])


def test_an_encoding_changes_nothing_once_it_is_given(case, fingerprints):
    data = Path(case.write("data"))
    plain, text = fingerprints(data), data.read_text(encoding="utf-8")
    data.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert fingerprints(data) == plain
    data.write_text(text, encoding="utf-16")
    assert fingerprints(data, encoding="utf-16") == plain
    with refused(f"{data.name}.*encoding"):
        case.run(data)


def test_a_held_out_part_is_a_fraction_or_more_data(case, fingerprints):
    data = case.write("data")
    if case.task == "glove":  # it learns from all the text, and is scored on questions
        assert fingerprints(data, test=word_pairs("held")) == fingerprints(data)
        return
    usual, tested = fingerprints(data), fingerprints(data, test=0.2)
    assert set(tested) == {*usual, "test"} and len(set(tested.values())) == 3
    assert tested["train"] != usual["train"] != fingerprints(data, validation=0.4)["train"]
    if case.task != "forecast":  # which needs validation steps, and more data that follows its own
        whole, more = fingerprints(data, validation=0), case.write("more", 0.5, seed=1)
        assert set(whole) == {"train"}
        for part in ("validation", "test"):
            found = fingerprints(data, **{"validation": 0, part: more})
            assert len(found) == 2 and found["train"] == whole["train"]
    with refused("nothing to train on"):
        case.run(data, validation=0.6, test=0.4)
