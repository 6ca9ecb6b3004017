"""The command that prints a run's predictions for a file."""

import sys
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import tyro

import keras_seq
from keras_seq.cli.runs import model_of, own_flags
from keras_seq.data.files import existing, only_file
from keras_seq.errors import InputError


def predict(
    run: Path,
    file: str = "-",
    more: Annotated[tuple[str, ...], tyro.conf.arg(metavar="[MORE ...]")] = (),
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
    source_column: str | None = None,
    beam: int | None = None,
    length_penalty: float | None = None,
    path_column: str | None = None,
) -> None:
    """Print a run's labels, readings or forecasts for a file as CSV, or its translations as lines.

    Args:
        run: The run folder.
        file: Texts or a table, by default standard input. For ink and audio, also a folder.
        more: speech: further files or folders.
        text_column: classify: the column of texts. By default the run's, or else inferred.
        format: classify: by default it follows from the ending and the lines.
        header: Whether a table's first row names its columns.
        encoding: How the file is encoded.
        json: Print JSON lines, which keep each text exactly.
        level: handwriting: what one ink is. By default as in the run.
        files: handwriting and speech: the files to read in a folder or an archive.
        y_up: handwriting: whether y grows upward in the data. By default as in the run.
        id_column: handwriting and series: the column that tells them apart. By default the run's.
        time_column: series: the column or columns of times. By default as in the run.
        day_first: series: whether 01/02/2020 is in February. By default as in the run.
        time_format: series: a strftime pattern for the times.
        decimal: series: the decimal mark.
        horizon: forecast: how many steps. By default the run's.
        coverage: forecast: the share that an interval should hold. By default the run's.
        times: irregular: the times to predict.
        source_column: translate: read the file as a table, and translate this column.
        beam: translate: how many hypotheses the search keeps. By default the run's.
        length_penalty: translate: higher favours longer translations. By default the run's.
        path_column: speech: a table's column of audio files.
    """
    task, given = own_flags(run, locals())
    given["encoding"], output = encoding, sys.stdout.buffer
    if more and task != "speech":
        raise InputError(f"Several files are for a speech run, and {run} is not. Give one.")
    if task in ("forecast", "irregular", "speech"):
        paths = [existing(x) for x in (file, *more) if more or x != "-"]
        source = sys.stdin.buffer if not paths else paths if task == "speech" else paths[0]
        model = keras_seq.load(run)
        _writers(task).write_predictions(model, source, given, output, json)
    elif task == "handwriting":
        if file == "-":
            raise InputError("Ink is not read from standard input. Give a file or a folder.")
        model = keras_seq.load(run)
        _writers(task).write_readings(model, file, given, output, json)
    elif task == "translate":
        with _opened(file) as (name, stream):
            model = keras_seq.load(run)
            _writers(task).write_translations(model, name, stream, given, output, json)
    else:
        from keras_seq.data.text_rows import Reading, file_rows

        with _opened(file) as (name, stream):
            model = model_of(run, "classify")
            reading = Reading(**{"text_column": model._reading["text_column"]} | given)
            rows = file_rows(name, stream, reading, labelled=False)
            _writers(task).write_predictions(model, rows, output, json)


def _opened(file: str) -> AbstractContextManager[tuple[str, IO[bytes]]]:
    return nullcontext(("standard input", sys.stdin.buffer)) if file == "-" else only_file(file)


def _writers(task: str) -> Any:
    """Only once the model is loaded, which keeps TensorFlow's start quiet."""
    return import_module(f"keras_seq.tasks.{task}.predictions")
