"""Runs a recipe: a TOML file that names a task, its data, its options and any variants of them."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from keras_seq import tasks
from keras_seq.errors import InputError, check_choice
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.result import Result

PATHS = (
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
_LISTS_OF_PATHS = ("glove", "handwriting", "speech", "translate")  # elsewhere a list holds texts
_VARIANT = re.compile(r"\w[\w.-]{0,99}")  # it names a folder


def run_recipe(path: Path, variant: str | None = None, **overrides: Any) -> Result:
    """One run. With `variant`, it has that table's options too, and `out` is its own folder."""
    if variant is None and (names := variants_of(path)):
        raise InputError(f"{path} has variants. Name one of {names}, or call run_variants.")
    task, arguments = read_recipe(path, variant)
    return getattr(tasks, task).run(**(arguments | overrides))


def run_variants(
    path: Path, names: Sequence[str] | None = None, **overrides: Any
) -> Iterator[tuple[str, Result]]:
    """Yield each variant's name and result. Its run is the folder of that name in `out`."""
    task, shared = read_recipe(path)
    shared |= overrides
    if shared.get("resume") and not shared.get("out"):
        raise InputError("resume needs out, the folder that holds the variants' runs.")
    runs = {name: read_recipe(path, name)[1] | overrides for name in names or variants_of(path)}
    module = getattr(tasks, task)
    for name, arguments in runs.items():  # now, and not after hours of the first one's training
        try:
            module.Options.of({x: y for x, y in arguments.items() if x != "data"})
        except InputError as error:
            raise InputError(f"{path}, variant {name}: {error}") from error
    out = Path(shared.get("out") or RunFolder.fresh(task).path)
    try:
        for name, arguments in runs.items():
            yield name, module.run(**arguments | {"out": str(out / name)})
    finally:
        if not shared.get("out"):
            with suppress(OSError):
                out.rmdir()  # still empty if the first variant's data was refused


def variants_of(path: Path) -> list[str]:
    return list(_parsed(path)[2])


def read_recipe(path: Path, variant: str | None = None) -> tuple[str, dict[str, Any]]:
    """Paths are relative to the working directory. In them, $KERAS_SEQ_DATA is the data folder."""
    task, recipe, variants = _parsed(path)
    if variant is not None:
        if not variants:
            raise InputError(f"{path} has no variants. Leave {variant!r} out.")
        check_choice(f"{path}: variant", variant, variants)
        recipe |= variants[variant]
    folder = os.environ.get("KERAS_SEQ_DATA", "../shared/data")

    def expanded(value: Any) -> Any:
        if isinstance(value, list) and task in _LISTS_OF_PATHS:
            return list(map(expanded, value))
        return (
            Template(value).safe_substitute(KERAS_SEQ_DATA=folder)
            if isinstance(value, str)
            else value
        )

    return task, {"data": None} | {x: expanded(y) if x in PATHS else y for x, y in recipe.items()}


def _parsed(path: Path) -> tuple[str, dict[str, Any], dict[str, dict[str, Any]]]:
    """The task, the options that all variants share, and each variant's own."""
    if path.is_dir():
        example = min(path.glob("*.toml"), default=path / "NAME.toml")
        raise InputError(f"{path} is a folder. Give a recipe's file, such as {example}.")
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}. It must be TOML.") from error
    task, variants = recipe.pop("task", None), recipe.pop("variants", {})
    check_choice(f"{path}: task", task, tasks.__all__)
    if not isinstance(variants, dict) or not all(isinstance(x, dict) for x in variants.values()):
        raise InputError(f"{path}: write each variant's options in a table [variants.NAME].")
    for name, own in variants.items():
        if not _VARIANT.fullmatch(name):
            raise InputError(
                f"{path}: {name!r} cannot name a variant's folder. Use letters, digits, _ and -."
            )
        if shared := sorted(own.keys() & {"task", "out"}):
            raise InputError(f"{path}, variant {name}: all variants share {shared[0]}. Move it up.")
    return task, recipe, variants
