"""Writes a trial's options as a recipe."""

import json
import re
from collections.abc import Mapping
from typing import Any

from keras_seq.model_selection.experiment import Experiment
from keras_seq.tasks.base.options import NOT_STORED, storable
from keras_seq.tasks.base.recipes import FROM_MEMORY

_ENDLESS_PATIENCE = 1_000_000  # TOML has no None
_SURROGATE = re.compile("[\ud800-\udfff]")  # of a file's name that is not UTF-8


def format_recipe(
    experiment: Experiment, options: Mapping[str, Any], heading: str, remarks: Mapping[str, str]
) -> str:
    """What came from memory gets a placeholder, which stops the recipe until it is filled in."""
    task = experiment.task
    stored = task.options.from_dict(options).stored()
    lines = [f"# {heading}", f"task = {_to_toml(task.name)}"]
    data = {} if experiment.source is None else {"data": experiment.source}
    for name, value in (data | dict(options)).items():
        remark = remarks.get(name)
        if paths := task.options.paths_in(name, value):
            value = _escape_dollars(paths)
        else:
            value = stored[name] if name in stored else storable(value)
        if name == "patience" and value is None:
            value, remark = _ENDLESS_PATIENCE, "never stop early"
        if (name == "data" and not paths) or not _fits_toml(value):
            value, remark = FROM_MEMORY.format(name), "fill this in"
        line = f"{name} = {_to_toml(value)}"
        lines.append(f"{line}  # {remark}" if remark else line)
    return "\n".join(lines)


def _escape_dollars(paths: str | list[str]) -> Any:
    """In a recipe's paths, $ starts the name of a variable."""
    return paths.replace("$", "$$") if isinstance(paths, str) else list(map(_escape_dollars, paths))


def _fits_toml(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_fits_toml, [*value, *value.values()]))
    if isinstance(value, list | tuple):
        return all(map(_fits_toml, value))
    return value is not None and value != NOT_STORED and not _SURROGATE.search(str(value))


def _to_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{x if re.fullmatch('[A-Za-z0-9_-]+', x) else _to_toml(x)} = {_to_toml(y)}"
            for x, y in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_to_toml, value))}]"
    # JSON's numbers, booleans and strings are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
