"""Runs a recipe: a TOML file that names a task, its data, its options and any variants of them."""

import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from keras_seq.errors import InputError, check_choice
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base import registry
from keras_seq.tasks.base.result import Result
from keras_seq.tasks.base.task import Task

FROM_MEMORY = "<{} was given from memory>"  # stands for a value that `tune` could not write
_VARIANT = re.compile(r"\w[\w.-]{0,99}")  # it names a folder


def run_recipe(path: Path, variant: str | None = None, **overrides: Any) -> Result:
    """One run. With `variant`, it has that table's options too, and `out` is its own folder."""
    if variant is None and (names := list_variants(path)):
        raise InputError(f"{path} has variants. Name one of {names}, or call run_variants.")
    task, arguments = read_recipe(path, variant)
    return task.run(**_check_filled_in(path, arguments | overrides))


def run_variants(
    path: Path, names: Sequence[str] | None = None, **overrides: Any
) -> Iterator[tuple[str, Result]]:
    """Yield each variant's name and result. Its run is the folder of that name in `out`."""
    task, shared = read_recipe(path)
    shared |= overrides
    if shared.get("resume") and not shared.get("out"):
        raise InputError("resume needs out, the folder that holds the variants' runs.")
    runs = {name: read_recipe(path, name)[1] | overrides for name in names or list_variants(path)}
    for name, arguments in runs.items():  # now, and not after hours of the first one's training
        _check_filled_in(path, arguments)
        try:
            task.options.from_dict({x: y for x, y in arguments.items() if x != "data"})
        except InputError as error:
            raise InputError(f"{path}, variant {name}: {error}") from error
    out = Path(shared.get("out") or RunFolder.create_unique(task.name).path)
    try:
        for name, arguments in runs.items():
            yield name, task.run(**arguments | {"out": str(out / name)})
    finally:
        if not shared.get("out"):
            with suppress(OSError):
                out.rmdir()  # still empty if the first variant's data was refused


def list_variants(path: Path) -> list[str]:
    return list(_parse(path)[2])


def read_recipe(path: Path, variant: str | None = None) -> tuple[Task[Any, Any], dict[str, Any]]:
    """Paths are relative to the working directory. In them, $KERAS_SEQ_DATA is the data folder."""
    task, recipe, variants = _parse(path)
    if variant is not None:
        if not variants:
            raise InputError(f"{path} has no variants. Leave {variant!r} out.")
        check_choice(f"{path}: variant", variant, variants)
        recipe |= variants[variant]
    folder = os.environ.get("KERAS_SEQ_DATA", "../shared/data")

    def expand(text: str) -> str:
        return Template(text).safe_substitute(KERAS_SEQ_DATA=folder)

    for name, value in recipe.items():
        if paths := task.options.paths_in(name, value):
            recipe[name] = expand(paths) if isinstance(paths, str) else list(map(expand, paths))
    return task, {"data": None} | recipe


def _check_filled_in(path: Path, arguments: dict[str, Any]) -> dict[str, Any]:
    for name, value in arguments.items():
        if isinstance(value, str) and value == FROM_MEMORY.format(name):
            raise InputError(
                f"{path} still has {name} = {value!r}. Put the real value in its place."
            )
    return arguments


def _parse(path: Path) -> tuple[Task[Any, Any], dict[str, Any], dict[str, dict[str, Any]]]:
    """The task, the options that all variants share, and each variant's own."""
    if path.is_dir():
        example = min(path.glob("*.toml"), default=path / "NAME.toml")
        raise InputError(f"{path} is a folder. Give a recipe's file, such as {example}.")
    try:
        recipe = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the recipe {path}: {error}. It must be TOML.") from error
    task, variants = recipe.pop("task", None), recipe.pop("variants", {})
    check_choice(f"{path}: task", task, registry.names())
    if not isinstance(variants, dict) or not all(isinstance(x, dict) for x in variants.values()):
        raise InputError(f"{path}: write each variant's options in a table [variants.NAME].")
    for name, own in variants.items():
        if not _VARIANT.fullmatch(name):
            raise InputError(
                f"{path}: {name!r} cannot name a variant's folder. Use letters, digits, _ and -."
            )
        if shared := sorted(own.keys() & {"task", "out"}):
            raise InputError(f"{path}, variant {name}: all variants share {shared[0]}. Move it up.")
    return registry.get(task), recipe, variants
