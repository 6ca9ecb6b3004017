import io
import json
from dataclasses import fields
from pathlib import Path

import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.tasks.base.recipes import list_variants, run_variants
from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.task import Task
from tests.cases import CASES
from tests.data.audio_support import encoded
from tests.serving.support import Listener, Translator
from tests.support import ROOT, TINY, prose, python


def test_importing_help_and_early_errors_load_no_tensorflow():
    python("""
        import contextlib, sys
        import keras_seq
        from keras_seq.cli import main

        assert callable(keras_seq.tasks.charlm.run) and callable(keras_seq.train)
        for arguments in ["--help"], ["charlm", "--help"]:
            with contextlib.suppress(SystemExit):
                main(arguments)
        for task in keras_seq.tasks.names():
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
        import gc, keras
        assert gc.isenabled()
        assert keras.saving.get_registered_object("keras_seq>LSTM")
        assert keras.saving.get_registered_object("keras_seq>CharacterModel")
    """
    python(code, **variables)


@pytest.fixture
def calls(monkeypatch):
    made = []

    def run(task, data, **options):
        made.append((data, options))
        return Result({"val_calls": len(made)}, Path(), None)

    monkeypatch.setattr(Task, "run", run)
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


@pytest.mark.parametrize("task", CASES)
@pytest.mark.parametrize("command", ["run", "compare", "tune"])
def test_a_flag_typed_at_its_default_is_passed_on_and_no_other(calls, monkeypatch, command, task):
    def choose(_, data, **options):
        calls.append((data, options))

    monkeypatch.setattr("keras_seq.model_selection.comparison.compare", choose)
    monkeypatch.setattr("keras_seq.model_selection.tuning.tune", choose)
    defaults = {x.name: x.default for x in fields(getattr(keras_seq.tasks, task).Options)}
    if (command, task) == ("compare", "glove"):  # it has no cell
        with pytest.raises(SystemExit, match="2"):
            main([command, task, "a"])
        return
    if command == "compare":
        defaults = {x: y for x, y in defaults.items() if x != "cell"}
    defaults |= {x: False for x in ("feedback", "freeze_vectors") if x in defaults}
    typed = []
    for name, value in defaults.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            typed.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            typed += [f"--{flag}", str(value)]
    start = [task, "a"] if command == "run" else [command, task, "a"]
    assert main(start) == main([*start, *typed]) == 0
    assert calls == [("a", {}), ("a", defaults)]


def test_the_help_shows_the_defaults(capsys):
    for command, default in [("glove", 50), ("classify", True), ("predict", "utf-8")]:
        with pytest.raises(SystemExit):
            main([command, "--help"])
        assert f"(default: {default})" in " ".join(capsys.readouterr().out.replace("│", "").split())


def test_a_resume_takes_or_refuses_a_flag_typed_at_its_default(training_only, capsys):
    Path("a.txt").write_text(prose(100), encoding="utf-8")
    keras_seq.tasks.charlm.run("a.txt", out="run", patience=2, recompute=True, seed=3, **TINY)
    resume = ["charlm", "a.txt", "--out", "run", "--resume"]
    assert main([*resume, "--seed", "0"]) == 2 and "seed=3, not 0" in capsys.readouterr().err
    assert main([*resume, "--steps", "4", "--patience", "6", "--no-recompute"]) == 0
    options = RunFolder("run").read().options
    assert (options["patience"], options["recompute"], options["seed"]) == (6, False, 3)


def test_a_flag_typed_at_its_default_overrides_a_recipe(calls):
    Path("a.toml").write_text("task = 'charlm'\nout = 'a'\noverwrite = true")
    assert main(["recipe", "a.toml"]) == 0
    assert main(["recipe", "a.toml", "--no-overwrite", "--out", "None"]) == 0
    assert [options for _, options in calls] == [
        {"out": "a", "overwrite": True},
        {"out": None, "overwrite": False},
    ]


def test_a_recipe_takes_the_flags_of_its_task(calls, capsys):
    Path("a.toml").write_text("task = 'forecast'\ndata = 'a.csv'\nhorizon = 3\nunits = 8")
    flags = ["--horizon", "5", "--cell-options", "decay=0.5", "--target", "x"]
    assert main(["recipe", "a.toml", *flags]) == main(["recipe", "--steps", "2", "a.toml"]) == 0
    assert [options for _, options in calls] == [
        {"horizon": 5, "units": 8, "cell_options": {"decay": 0.5}, "target": ["x"]},
        {"horizon": 3, "units": 8, "steps": 2},
    ]
    with pytest.raises(SystemExit, match="2"):
        main(["recipe", "a.toml", "--beam", "2"])


def test_a_flag_typed_at_its_default_reaches_the_predictor(monkeypatch):
    model, asked = stand_in(monkeypatch, "translate", Translator()), []
    model.evaluate = lambda data, **given: asked.append(given) or {}
    assert main(["evaluate", "run", "a", "--target-column", "None", "--no-dynamic"]) == 0
    assert asked == [{"encoding": "utf-8", "target_column": None}]
    pipe(monkeypatch, b"a b")
    assert main(["predict", "run", "--beam", "None"]) == 0 and model.search["beam"] is None
    assert main(["predict", "run", "--y-up", "False"]) == 2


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


def test_pairs_are_one_path_or_two_and_speakers_are_a_list(calls):
    assert main(["translate", "a.de", "a.en", "--validation", "b.de", "b.en", "--test", "0.1"]) == 0
    assert main(["translate", "7", "--test", "b.tsv", "--source-column", "1"]) == 0
    assert main(["speech", "a", "--test-speakers", "anna", "--label-column", "x"]) == 0
    assert main(["translate", "a", "b", "c"]) == main(["translate", "a", "--test"]) == 2
    assert calls == [
        (["a.de", "a.en"], {"validation": ["b.de", "b.en"], "test": 0.1}),
        ("7", {"test": "b.tsv", "source_column": "1"}),
        ("a", {"test_speakers": ["anna"], "label_column": "x"}),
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
    task = getattr(keras_seq.tasks, recipe.stem.partition("_")[0])
    outs = [Path("here", name) for name in list_variants(recipe)] or [Path("here")]
    for (data, options), out in zip(calls, outs, strict=True):
        for path in data if isinstance(data, list) else [data]:
            assert path.startswith("/sets/") or not Path(path).is_absolute()
        assert Path(task.Options.from_dict(options).out) == out
        assert "$" not in str([data, options])


VARIANTS = """
task = "translate"
data = ["$KERAS_SEQ_DATA/a.de", "a.en"]
units = 8
[variants.forced]
[variants.sampled]
units = 16
test = ["$KERAS_SEQ_DATA/b.de", "b.en"]
"""


def test_variants_run_into_folders_of_their_own_and_are_compared(calls, capsys, monkeypatch):
    monkeypatch.setenv("KERAS_SEQ_DATA", "/sets")
    Path("a.toml").write_text(VARIANTS)
    assert main(["recipe", "a.toml", "--out", "here", "--resume"]) == 0
    own = {"units": 16, "test": ["/sets/b.de", "b.en"], "out": str(Path("here/sampled"))}
    assert calls[0][1] == {"units": 8, "out": str(Path("here/forced")), "resume": True}
    assert calls[1] == (["/sets/a.de", "a.en"], own | {"resume": True})
    table = [line.replace(" ", "") for line in capsys.readouterr().out.splitlines()]
    assert table[::2] == ["|metric|forced|sampled|", "|val_calls|1.000|2.000|"]
    assert main(["recipe", "a.toml", "--variants", "sampled"]) == 0
    assert len(calls) == 3 and Path(calls[2][1]["out"]).match("saved_models/translate-*/sampled")


def test_recipes_with_variants_that_start_together_get_a_folder_each(calls, monkeypatch):
    monkeypatch.setattr("time.strftime", lambda _: "now")
    Path("a.toml").write_text(VARIANTS)
    first, second = run_variants(Path("a.toml")), run_variants(Path("a.toml"))
    next(first), next(second)
    assert [Path(x["out"]).parent.name for _, x in calls] == ["translate-now", "translate-now-2"]


def test_variants_that_fail_on_their_data_leave_no_folder(capsys):
    Path("a.toml").write_text(VARIANTS)
    assert main(["recipe", "a.toml"]) == 2 and not list(Path().glob("saved_models/*"))
    assert "a.de" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("task = ", "TOML"),
        ("task = 'os'", "'charlm'"),
        (VARIANTS + "unit = 3", "variant sampled: 'unit' is not an option"),
        (VARIANTS + "out = 'a'", "all variants share out"),
        (VARIANTS + "[variants.'../up']", "cannot name a variant's folder"),
        ("task = 'glove'\nvariants = ['a']", "[variants.NAME]"),
    ],
    ids=lambda value: value[-12:],
)
def test_a_bad_recipe_is_named_before_anything_runs(calls, text, words, capsys):
    Path("recipe.toml").write_text(text)
    assert main(["recipe", "recipe.toml"]) == 2 and words in capsys.readouterr().err
    assert not calls


def stand_in(monkeypatch, task, model):
    """A run in the folder "run", whose predictor is `model`."""
    Path("run").mkdir()
    RunFolder("run").write(Record(task, {}, {}))
    monkeypatch.setattr(keras_seq, "load", lambda _, device: model)
    return model


def pipe(monkeypatch, content):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))


def test_translations_keep_their_lines(monkeypatch, capsys):
    model = stand_in(monkeypatch, "translate", Translator())
    pipe(monkeypatch, ("a b\r\n\n \nё\u2028c\n" * 600 + "\n").encode())
    assert main(["predict", "run", "--beam", "2", "--length-penalty", "0"]) == 0
    assert capsys.readouterr().out == "b a\n\n\nc ё\n" * 600 + "\n"
    assert model.search == {"beam": 2, "length_penalty": 0}
    Path("a.csv").write_text("de,en\nx y,z\n")
    assert main(["predict", "run", "a.csv", "--json"]) == 0
    row = {"line": 2, "source": "x y", "translation": "y x", "en": "z"}
    assert json.loads(capsys.readouterr().out) == row
    pipe(monkeypatch, b"a\n" + b"b" * 2001)
    assert main(["predict", "run"]) == 2 and "input, line 2" in capsys.readouterr().err
    assert main(["predict", "run", "--horizon", "2"]) == 2
    assert main(["predict", "run", "a.csv", "a.csv"]) == 2 and "Give one" in capsys.readouterr().err
    assert main(["generate", "run"]) == 2 and "keras-seq predict" in capsys.readouterr().err
    assert main(["translate", "--validation", "a", "b", "c", "d"]) == 2
    assert "Put it first" in capsys.readouterr().err


def test_evaluate_takes_two_files_only_for_a_translator(monkeypatch, capsys):
    model, asked = stand_in(monkeypatch, "translate", Translator()), []
    model.evaluate = lambda data, **given: asked.append((data, given)) or {"bleu": 1.5}
    assert main(["evaluate", "run", "a.de", "a.en", "--beam", "1"]) == 0
    assert asked == [(["a.de", "a.en"], {"beam": 1, "encoding": "utf-8"})]
    assert json.loads(capsys.readouterr().out) == {"bleu": 1.5}
    RunFolder("run").write(Record("charlm", {}, {}))
    assert main(["evaluate", "run", "a.de", "a.en"]) == 2 and len(asked) == 1


def test_clips_are_read_from_a_folder_or_a_pipe(monkeypatch, capsys):
    stand_in(monkeypatch, "speech", Listener())
    Path("=clips").mkdir()
    for rate in (8000, 9000):
        Path(f"=clips/{rate}.wav").write_bytes(encoded(rate=rate))
    assert main(["predict", "run", "=clips", "--files", "9*"]) == 0
    assert capsys.readouterr().out == "place,reading,probability\n'=clips/9000.wav,9000,0.75\n"
    assert main(["predict", "run", "--json", "=clips/9000.wav", "=clips"]) == 0
    rows = map(json.loads, capsys.readouterr().out.splitlines())
    assert [row["reading"] for row in rows] == ["9000", "8000", "9000"]
    pipe(monkeypatch, encoded(format="FLAC"))
    assert main(["predict", "run", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["reading"] == "8000"
    Path("=clips/broken.wav").touch()
    assert main(["predict", "run", "=clips"]) == 2
    printed = capsys.readouterr()
    assert not printed.out and "broken.wav is empty" in printed.err
