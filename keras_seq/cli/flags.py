"""Turns options into flags, and tells a command which of them were typed.

A flag that is typed with its default value is not one that was left out: it overrides a resumed run
or a recipe, and fixes an option in a search.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal, NamedTuple, TypedDict, get_args, get_origin

import tyro

from keras_seq.tasks.base.flags import Flag
from keras_seq.tasks.base.option_help import option_help
from keras_seq.tasks.base.options import LISTS_OF_STRINGS, option_types

_PLAIN_TYPES = (bool, int, float, str)


class OptionFlag(NamedTuple):
    flag: Flag  # with its metavar and its help filled in
    default: Any = None


Flags = Mapping[str, OptionFlag]


def option_flags(options: type) -> dict[str, OptionFlag]:
    """A flag for each field of a dataclass."""
    declared, helps, types = declared_flags(options), option_help(options), option_types(options)
    flags = {}
    for field in fields(options):
        is_path = field.name in getattr(options, "PATHS", ())
        flag = declared.get(field.name) or _derive_flag(field.name, types[field.name], is_path)
        flag = flag._replace(help=flag.help or helps.get(field.name, ""))
        flags[field.name] = OptionFlag(flag, field.default)
    return flags


def declared_flags(options: type) -> dict[str, Flag]:
    """The `FLAGS` of a class and of its bases."""
    flags: dict[str, Flag] = {}
    for base in reversed(options.__mro__):
        flags |= vars(base).get("FLAGS", {})
    return flags


def annotation(flags: Flags) -> Any:
    """For an argument that gets a dict of those of `flags` that were typed."""
    # Only the help has the defaults. The parser has none, so it leaves out what was not typed.
    annotations = {
        name: Annotated[
            flag.type,
            tyro.conf.arg(
                help=flag.help,
                metavar=flag.metavar or None,
                help_behavior_hint="" if default is None else f"(default: {default})",
            ),
        ]
        for name, (flag, default) in flags.items()
    }
    typed = TypedDict("Options", annotations, total=False)  # type: ignore[misc]
    return Annotated[dict[str, Any], tyro.conf.arg(name="", constructor=typed)]


def parse(flags: Flags, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The options' values for what was typed."""
    parsers = {name: flags[name].flag.parse for name in typed}
    return {
        name: parser(value) if (parser := parsers[name]) and value is not None else value
        for name, value in typed.items()
    }


def _derive_flag(name: str, python_type: Any, is_path: bool) -> Flag:
    if python_type in _PLAIN_TYPES or get_origin(python_type) is Literal:
        return Flag(python_type)
    if python_type in LISTS_OF_STRINGS:
        return Flag(python_type, "NAME ...")
    choices = [choice for choice in get_args(python_type) if choice is not type(None)]
    only = choices[0] if len(choices) == 1 and type(None) in get_args(python_type) else None
    if get_origin(only) is Literal:
        return Flag(python_type, "|".join(map(str, get_args(only))))
    if only is bool:
        return Flag(python_type, "True|False")
    if only in (int, float):
        return Flag(python_type, only.__name__.upper())
    return Flag(str | None, "PATH" if is_path else "COLUMN" if name.endswith("_column") else "STR")
