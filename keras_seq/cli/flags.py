"""Makes a task's command from its options class."""

import ast
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import fields
from inspect import signature
from typing import Annotated, Any, Literal, get_args, get_origin

import tyro

from keras_seq.cli.typed_flags import flag, typed_flags
from keras_seq.errors import InputError
from keras_seq.tasks.option_help import option_help

# How options whose Python types a shell cannot spell are typed on the command line.
_SHELL_TYPES: dict[str, tuple[Any, str]] = {
    "cell": (str | None, "NAME"),
    "cells": (list[str] | None, "NAME ..."),
    "metric": (str | None, "NAME"),
    "cell_options": (list[str] | None, "NAME=VALUE ..."),
    "feedback": (bool, ""),
    "validation": (float | str | None, "FRACTION|PATH"),
    "test": (float | str | None, "FRACTION|PATH"),
    "truncation": (list[int] | None, "K1 [K2]"),
    "precision": (str | None, "float32|bfloat16"),
    "out": (str | None, "PATH"),
    "init": (str | None, "RUN"),
    "vocabulary": (str | None, "FILE"),
    "save_counts": (str | None, "FOLDER"),
    "save_vectors": (str | None, "FILE"),
    "vectors": (str | None, "FILE|RUN"),
    "freeze_vectors": (bool, ""),
    "unlabelled": (str | None, "PATH"),
    "text_column": (str | None, "COLUMN"),
    "label_column": (list[str] | None, "COLUMN ..."),
    "header": (bool | None, "True|False"),
    "class_weight": (str | None, "balanced"),
    "validation_writers": (list[str] | None, "WRITER ..."),
    "test_writers": (list[str] | None, "WRITER ..."),
    "language_model": (str | None, "RUN|labels"),
    "words": (str | None, "FILE"),
    "y_up": (bool | None, "True|False"),
    "time_column": (list[str] | None, "COLUMN ..."),
    "id_column": (str | None, "COLUMN"),
    "day_first": (bool | None, "True|False"),
    "target": (list[str] | None, "COLUMN ..."),
    "covariates": (list[str] | None, "COLUMN ..."),
    "end": (str | None, "TIME"),
    "joint": (bool | None, "True|False"),
    "forecast.validation": (float | str | None, "FRACTION|STEPS|PATH"),
    "forecast.test": (float | str | None, "FRACTION|STEPS|PATH"),
    "irregular.truncation": (int | None, "ROWS"),
    "handwriting.label_column": (str | None, "COLUMN"),
    "speech.label_column": (str | None, "COLUMN"),
    "validation_files": (str | None, "PATTERN"),
    "test_files": (str | None, "PATTERN"),
    "name_pattern": (str | None, "PATTERN"),
    "path_column": (str | None, "COLUMN"),
    "speaker_column": (str | None, "COLUMN"),
    "validation_speakers": (list[str] | None, "SPEAKER ..."),
    "test_speakers": (list[str] | None, "SPEAKER ..."),
    "source_column": (str | None, "COLUMN"),
    "target_column": (str | None, "COLUMN"),
    "translate.validation": (list[str] | None, "FRACTION|TABLE|SOURCES TARGETS"),
    "translate.test": (list[str] | None, "FRACTION|TABLE|SOURCES TARGETS"),
    "glove.validation": (list[str] | None, "FILE ..."),
    "glove.test": (list[str] | None, "FILE ..."),
}
_DATA = {
    "forecast": "A table of readings, a .npy file, or a folder with one series a file.",
    "handwriting": "A file, a folder or an archive of labelled ink.",
    "irregular": "A table of ids, times and values.",
    "speech": "A folder or an archive of audio, a table of paths and texts, or tfds:NAME.",
    "translate": "Two aligned files, the sources first; or a table of pairs, or tfds:NAME.",
}


def task_command(
    name: str,
    task: Any,
    run: Callable[..., object] | None = None,
    own: Any = None,
    without: Collection[str] = (),
) -> Callable[..., None]:
    """A command that calls `run` in place of the task's has the fields of `own` as flags too."""
    helps, flags = option_help(task.Options) | (option_help(own) if own else {}), {}
    options = {x.name: x for x in (fields(own) if own else ())}
    options |= {x.name: x for x in fields(task.Options) if x.name not in (*options, *without)}
    for option in options.values():
        kind, metavar = _SHELL_TYPES.get(f"{name}.{option.name}") or _SHELL_TYPES.get(
            option.name, (option.type, "")
        )
        if not metavar and type(None) in get_args(kind) and option.default is None:
            first = get_args(kind)[0]
            listed = get_origin(first) is Literal
            metavar = "|".join(get_args(first)) if listed else first.__name__.upper()
        flags[option.name] = flag(option, kind, helps[option.name], metavar)

    def command(data: Any = None, /, *, given: dict[str, Any]) -> None:
        for one_or_more in ("truncation", "label_column"):
            if isinstance(given.get(one_or_more), list) and len(given[one_or_more]) == 1:
                given[one_or_more] = given[one_or_more][0]
        if given.get("cell_options") is not None:
            given["cell_options"] = dict(map(_assignment, given["cell_options"]))
        if name == "translate":
            data = _pairs("DATA", data)
            for part in ("validation", "test"):
                if given.get(part) is not None:
                    given[part] = _pairs(f"--{part}", given[part])
        (run or task.run)(data, **given)

    optional = signature(task.run).parameters["data"].default is None
    where = _DATA.get(name, "A file, a folder, an archive or tfds:NAME.")
    where += " By default a built-in text." * optional
    kind, metavar = (str | None if optional else str), "DATA"
    if name == "translate":
        kind, metavar = list[str], "DATA [TARGETS]"
    hint = "" if optional else "(required)"
    described = tyro.conf.arg(help=where, metavar=metavar, help_behavior_hint=hint)
    command.__annotations__["data"] = Annotated[kind, described]
    command.__annotations__["given"] = Annotated[dict[str, Any], typed_flags(flags)]
    command.__defaults__ = (None,) if optional else None
    command.__doc__ = (own or task.Options).__doc__
    return command


def _pairs(name: str, words: list[str]) -> float | str | list[str]:
    """A fraction, one path or two."""
    if name == "DATA" and not words:
        raise InputError(
            "DATA is missing. Put it first, since a flag such as --validation takes the paths "
            "after it: keras-seq translate train.de train.en --validation val.de val.en"
        )
    if len(words) not in (1, 2):
        raise InputError(
            f"{name} has {len(words)} values. Give one table, or two aligned files: the sources, "
            "and then the targets."
        )
    if len(words) == 1 and name != "DATA":
        with suppress(ValueError):
            return float(words[0])
    return words[0] if len(words) == 1 else words


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{text!r} is not NAME=VALUE. Write it as in activation=tanh.")
    with suppress(SyntaxError, ValueError):
        return name, ast.literal_eval(value.capitalize() if value.isalpha() else value)
    return name, value
