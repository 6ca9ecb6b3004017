"""The commands that are no task: `recipe`, and those that use a run."""

import json
import math
import sys
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import keras_seq
from keras_seq.data.files import existing, only_file
from keras_seq.errors import InputError
from keras_seq.runs.folder import RunFolder

_SERIES = "time_column", "id_column", "day_first", "time_format", "decimal", "header", "report"
_FLAGS = {
    "charlm": ("strip_lines", "dynamic"),
    "classify": ("text_column", "label_column", "format", "header", "report"),
    "forecast": (*_SERIES, "horizon", "coverage", "last", "stride"),
    "glove": (),
    "handwriting": ("level", "files", "y_up", "id_column", "label_column", "report"),
    "irregular": (*_SERIES, "times"),
}
_SWITCHES = "strip_lines", "dynamic", "report"


def recipe(
    path: Path, /, out: str | None = None, resume: bool = False, overwrite: bool = False
) -> None:
    """Run a recipe, a TOML file with a task, its data and its options.

    Args:
        path: The recipe.
        out: The run folder, in place of the recipe's.
        resume: Go on with the run in out.
        overwrite: Replace the run in out.
    """
    from keras_seq.tasks.recipes import run_recipe

    given = {"out": out, "resume": resume, "overwrite": overwrite}
    run_recipe(path, **{name: value for name, value in given.items() if value})


def generate(
    run: Path,
    /,
    prime: str = "",
    length: int = 500,
    temperature: float = 0.8,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    samples: int = 1,
) -> None:
    """Print the prime and a character model's continuation of it.

    Args:
        run: The run folder.
        prime: The text to go on from.
        length: How many characters to write.
        temperature: Below 1 is safer and above 1 wilder. 0 always takes the likeliest.
        top_k: Draw only from this many of the likeliest characters.
        top_p: Draw only from the likeliest characters that together pass this probability.
        seed: The same seed gives the same text.
        samples: How many continuations to print.
    """
    texts = _model(run, "charlm").generate(
        prime, length, temperature=temperature, top_k=top_k, top_p=top_p, seed=seed, samples=samples
    )
    print(*(prime + text for text in texts), sep="\n-----\n")


def predict(
    run: Path,
    file: str = "-",
    /,
    text_column: str | None = None,
    format: Literal["table", "json", "fasttext", "label-first", "plain"] | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    json: bool = False,
    level: str | None = None,
    files: str | None = None,
    y_up: bool | None = None,
    id_column: str | None = None,
    time_column: list[str] | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    horizon: int | None = None,
    coverage: float | None = None,
    times: list[str] | None = None,
) -> None:
    """Print a run's labels, readings or forecasts for a file, as CSV.

    Args:
        run: The run folder.
        file: Texts or a table, by default standard input. For handwriting, a file or folder of ink.
        text_column: classify: the column of texts. By default the run's, or else inferred.
        format: classify: by default it follows from the ending and the lines.
        header: classify and series: whether a table's first row names its columns.
        encoding: How the file is encoded.
        json: Print JSON lines, which keep each text exactly.
        level: handwriting: what one ink is. By default as in the run.
        files: handwriting: the files to read in a folder or an archive.
        y_up: handwriting: whether y grows upward in the data. By default as in the run.
        id_column: handwriting and series: the column that tells them apart. By default the run's.
        time_column: series: the column or columns of times. By default as in the run.
        day_first: series: whether 01/02/2020 is in February. By default as in the run.
        time_format: series: a strftime pattern for the times.
        decimal: series: the decimal mark.
        horizon: forecast: how many steps. By default the run's.
        coverage: forecast: the share that an interval should hold. By default the run's.
        times: irregular: the times to predict.
    """
    task, given = _own_flags(run, locals())
    if task in ("forecast", "irregular"):
        source = sys.stdin.buffer if file == "-" else existing(file)
        model, given = keras_seq.load(run), given | {"encoding": encoding}
        module = import_module(f"keras_seq.tasks.{task}.predictions")
        module.write_predictions(model, source, given, sys.stdout.buffer, json)
        return
    if task == "handwriting":
        if file == "-":
            raise InputError("Ink is not read from standard input. Give a file or a folder.")
        model = keras_seq.load(run)
        from keras_seq.tasks.handwriting.predictions import write_readings

        write_readings(model, file, given | {"encoding": encoding}, sys.stdout.buffer, json)
        return
    from keras_seq.data.text_rows import Reading, file_rows

    piped = nullcontext(("standard input", sys.stdin.buffer)) if file == "-" else None
    with piped or only_file(file) as (name, stream):
        model = _model(run, "classify")
        from keras_seq.tasks.classify.predictions import write_predictions

        column = model._reading["text_column"] if text_column is None else text_column
        reading = Reading(text_column=column, format=format, header=header, encoding=encoding)
        rows = file_rows(name, stream, reading, labelled=False)
        write_predictions(model, rows, sys.stdout.buffer, json)


def evaluate(
    run: Path,
    data: str,
    /,
    encoding: str = "utf-8",
    strip_lines: bool = False,
    dynamic: bool = False,
    text_column: str | None = None,
    label_column: str | None = None,
    format: Literal["table", "json", "fasttext", "label-first"] | None = None,
    header: bool | None = None,
    report: bool = False,
    level: str | None = None,
    files: str | None = None,
    y_up: bool | None = None,
    id_column: str | None = None,
    time_column: list[str] | None = None,
    day_first: bool | None = None,
    time_format: str | None = None,
    decimal: Literal[".", ","] | None = None,
    last: float | None = None,
    stride: int | None = None,
) -> None:
    """Print a run's metrics on more data, as JSON.

    Args:
        run: The run folder.
        data: A file, a folder, an archive or tfds:NAME. For glove, analogies or rated pairs.
        encoding: How the files are encoded.
        strip_lines: charlm: remove the spaces and tabs at both ends of each line.
        dynamic: charlm: also score a copy of the model that learns from the text as it reads.
        text_column: classify: the column of texts. By default the run's, or else inferred.
        label_column: classify and handwriting: the same for the labels.
        format: classify: by default it follows from the ending and the lines.
        header: classify and series: whether a table's first row names its columns.
        report: Print a report instead: confusions and mistakes, or a series' baselines.
        level: handwriting: what one ink is. By default as in the run.
        files: handwriting: the files to read in a folder or an archive.
        y_up: handwriting: whether y grows upward in the data. By default as in the run.
        id_column: handwriting and series: the column that tells them apart. By default the run's.
        time_column: series: the column or columns of times. By default as in the run.
        day_first: series: whether 01/02/2020 is in February. By default as in the run.
        time_format: series: a strftime pattern for the times.
        decimal: series: the decimal mark.
        last: forecast: score only this fraction of each series' end, or this many steps.
        stride: forecast: the steps between the origins of the backtest.
    """
    _, given = _own_flags(run, locals())
    model = _model(run, *_FLAGS)
    if given.pop("report", False):
        print(model.report(data, encoding=encoding, **given))
        return
    metrics = model.evaluate(data, encoding=encoding, **given)
    print(json.dumps({name: None if math.isnan(x) else x for name, x in metrics.items()}))


def _own_flags(run: Path, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The run's task, and those of its flags that were given. Another task's flag is an error."""
    task, given = RunFolder(run).read().task, {}
    for name, value in arguments.items():
        owners = [other for other, flags in _FLAGS.items() if name in flags]
        if owners and value is not None and (value or name not in _SWITCHES):
            if task not in owners:
                raise InputError(
                    f"--{name.replace('_', '-')} is for a {' or '.join(owners)} run, and {run} is "
                    "not. Leave it out."
                )
            given[name] = value
    return task, given


def _model(run: Path, *tasks: str) -> Any:
    if RunFolder(run).read().task not in tasks:
        raise InputError(
            f"{run} is not a {' or '.join(tasks)} run. Use it from Python, with keras_seq.load."
        )
    return keras_seq.load(run)
