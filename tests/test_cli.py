import json
from functools import wraps
from pathlib import Path

import pytest

import keras_seq
from keras_seq.cli import main
from tests.support import ROOT, prose, python


def test_importing_help_and_early_errors_load_no_tensorflow():
    python("""
        import contextlib, sys
        import keras_seq
        from keras_seq.cli import main

        assert callable(keras_seq.tasks.charlm.run) and callable(keras_seq.train)
        for arguments in ["--help"], ["charlm", "--help"]:
            with contextlib.suppress(SystemExit):
                main(arguments)
        for task in keras_seq.tasks.__all__:
            assert main([task, "absent.txt"]) == 2
        assert not {"keras", "tensorflow"} & set(sys.modules)
    """)


LOUD = {"TF_CPP_MIN_LOG_LEVEL": "2"}


@pytest.mark.parametrize(
    ("package", "variables"),
    [
        ("cells", {}),
        ("layers", LOUD),
        pytest.param("cells", LOUD, marks=pytest.mark.slow),
        pytest.param("layers", {}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_either_package_can_be_the_first_to_load_keras(package, variables):
    code = f"""
        from keras_seq.{package} import *
        import keras
        assert keras.saving.get_registered_object("keras_seq>LSTM")
        assert keras.saving.get_registered_object("keras_seq>CharacterModel")
    """
    python(code, **variables)


@pytest.fixture
def calls(monkeypatch):
    made = []
    for name in keras_seq.tasks.__all__:
        task = getattr(keras_seq.tasks, name)
        monkeypatch.setattr(task, "run", wraps(task.run)(lambda data, **x: made.append((data, x))))
    return made


@pytest.mark.parametrize(
    ("line", "data", "options"),
    [
        ("", None, {}),
        ("a.txt --cell elman --minutes 1", "a.txt", {"cell": "elman", "minutes": 1}),
        ("a --validation 0.2 --test b.txt", "a", {"validation": 0.2, "test": "b.txt"}),
        ("--truncation 8 --patience None", None, {"truncation": 8, "patience": None}),
        ("--truncation 8 16 --no-verbose", None, {"truncation": [8, 16], "verbose": False}),
        (
            "--cell-options activation=tanh decay=0.3 use_bias=false",
            None,
            {"cell_options": {"activation": "tanh", "decay": 0.3, "use_bias": False}},
        ),
    ],
)
def test_flags_become_options(calls, line, data, options):
    assert main(["charlm", *line.split()]) == 0
    assert calls == [(data, options)]


def test_flags_that_take_one_value_or_several(calls):
    assert (
        main(["classify", "a", "--label-column", "x", "--freeze-vectors", "--header", "False"]) == 0
    )
    assert main(["classify", "a", "--label-column", "x", "y", "--test", "0.1"]) == 0
    assert main(["glove", "--test", "a", "b", "--no-symmetric"]) == 0
    assert [options for _, options in calls] == [
        {"label_column": "x", "freeze_vectors": True, "header": False},
        {"label_column": ["x", "y"], "test": 0.1},
        {"test": ["a", "b"], "symmetric": False},
    ]


def test_an_input_error_is_one_message(capsys):
    assert main(["charlm", "--units", "0"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("keras-seq: units=0")


def test_generate_and_evaluate_print_what_the_predictor_gives(trained, capsys):
    assert main(["generate", str(trained.path), "--prime", "A d", "--seed", "1"]) == 0
    assert capsys.readouterr().out == "A d" + trained.model.generate("A d", 500, seed=1) + "\n"
    Path("more.txt").write_text(prose(9), encoding="utf-16")
    assert main(["evaluate", str(trained.path), "more.txt", "--encoding", "utf-16"]) == 0
    assert json.loads(capsys.readouterr().out) == pytest.approx(trained.model.evaluate([prose(9)]))


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("tasks/*.toml")), ids=lambda path: path.stem)
def test_every_recipe_has_valid_options(calls, recipe, monkeypatch):
    monkeypatch.setenv("KERAS_SEQ_DATA", "/sets")
    assert main(["recipe", str(recipe), "--out", "here"]) == 0
    ((data, options),), task = calls, recipe.stem.partition("_")[0]
    assert (data.startswith("/sets/") or data == "ou.csv") and options["out"] == "here"
    assert getattr(keras_seq.tasks, task).Options.of(options).out == "here"
    assert "$" not in str(options)


@pytest.mark.parametrize(("text", "words"), [("task = ", "TOML"), ("task = 'os'", "'charlm'")])
def test_a_bad_recipe_is_named(text, words, capsys):
    Path("recipe.toml").write_text(text)
    assert main(["recipe", "recipe.toml"]) == 2 and words in capsys.readouterr().err
