"""Makes flags that tell a command what was typed, and nothing else.

A flag that is typed with its default value is not one that was left out: it overrides a resumed run
or a recipe, and fixes an option in a search.
"""

from dataclasses import Field, fields
from typing import Annotated, Any, TypedDict

import tyro

from keras_seq.tasks.option_help import option_help


def flag(option: Field, kind: Any, help: str, metavar: str = "") -> Any:
    """The annotation of one flag. Only its help has the default, and the parser has none."""
    shown = "" if option.default is None else f"(default: {option.default})"
    described = tyro.conf.arg(help=help, metavar=metavar or None, help_behavior_hint=shown)
    return Annotated[kind, described]


def typed_flags(flags: dict[str, Any]) -> Any:
    """Annotates an argument that gets a dict of those of `flags` that were typed."""
    parsed = TypedDict("Options", flags, total=False)  # type: ignore[misc]
    return tyro.conf.arg(name="", constructor=parsed)


def typed_fields(options: type) -> Any:
    """`typed_flags` for the fields of a dataclass."""
    helps = option_help(options)
    return typed_flags({x.name: flag(x, x.type, helps[x.name]) for x in fields(options)})
