"""Writes a trial's options as a recipe."""

import json
import re
from collections.abc import Mapping
from typing import Any

from keras_seq.tasks.choosing.request import Request
from keras_seq.tasks.options import NOT_STORED, storable
from keras_seq.tasks.recipes import PATHS

_NEVER = 1_000_000  # validations; TOML cannot say None
_SURROGATE = re.compile("[\ud800-\udfff]")  # of a file's name that is not UTF-8


def recipe_text(
    request: Request, options: Mapping[str, Any], heading: str, remarks: Mapping[str, str]
) -> str:
    """What came from memory gets a value that stops the recipe until it is filled in."""
    stored = request.module.Options.of(options).stored()
    lines = [f"# {heading}", f"task = {_toml(request.task)}"]
    given = {"data": request.data} if request.data is not None else {}
    for name, value in (given | dict(options)).items():
        remark = remarks.get(name)
        if name in PATHS and (paths := request.paths(name, value)):
            value = _unexpanded(paths)
        else:
            value = stored[name] if name in stored else storable(value)
        if name == "patience" and value is None:
            value, remark = _NEVER, "never stop early"
        if (name == "data" and not paths) or not _writable(value):
            value, remark = f"<{name} was given from memory>", "fill this in"
        lines.append(f"{name} = {_toml(value)}" + f"  # {remark}" * bool(remark))
    return "\n".join(lines)


def _unexpanded(paths: str | list[str]) -> Any:
    """In a recipe's paths, $ starts the name of a variable."""
    return paths.replace("$", "$$") if isinstance(paths, str) else list(map(_unexpanded, paths))


def _writable(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_writable, [*value, *value.values()]))
    if isinstance(value, list | tuple):
        return all(map(_writable, value))
    return value is not None and value != NOT_STORED and not _SURROGATE.search(str(value))


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (
            f"{x if re.fullmatch('[A-Za-z0-9_-]+', x) else _toml(x)} = {_toml(y)}"
            for x, y in value.items()
        )
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    # JSON's numbers, booleans and strings are TOML's, but for one control character.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
