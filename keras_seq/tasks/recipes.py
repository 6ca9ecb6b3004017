"""Runs a recipe: a TOML file that names a task, its data and its options."""

import os
import tomllib
from pathlib import Path
from string import Template
from typing import Any

from keras_seq import tasks
from keras_seq.errors import InputError, check_choice
from keras_seq.tasks.result import Result

_PATHS = (
    "data",
    "validation",
    "test",
    "init",
    "out",
    "vectors",
    "unlabelled",
    "vocabulary",
    "language_model",
    "words",
)


def run_recipe(path: Path, **overrides: Any) -> Result:
    task, arguments = read_recipe(path)
    return getattr(tasks, task).run(**(arguments | overrides))


def read_recipe(path: Path) -> tuple[str, dict[str, Any]]:
    """Paths are relative to the working directory. In them, $KERAS_SEQ_DATA is the data folder."""
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}. It must be TOML.") from error
    task = recipe.pop("task", None)
    check_choice(f"{path}: task", task, tasks.__all__)
    folder = os.environ.get("KERAS_SEQ_DATA", "../shared/data")

    def expanded(value: Any) -> Any:
        if isinstance(value, list) and task in ("glove", "handwriting"):  # else it holds texts
            return list(map(expanded, value))
        return (
            Template(value).safe_substitute(KERAS_SEQ_DATA=folder)
            if isinstance(value, str)
            else value
        )

    return task, {"data": None} | {x: expanded(y) if x in _PATHS else y for x, y in recipe.items()}
