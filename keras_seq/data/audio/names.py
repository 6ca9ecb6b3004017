"""Finds clips' labels and speakers in the names of their files and folders."""

import functools
import posixpath
import re
import warnings
from typing import NamedTuple

from keras_seq.data.files import names_splits, uncompressed_name
from keras_seq.data.unicode import composed
from keras_seq.errors import InputError

_USUAL = "{label}_{speaker}_*"
_USUAL_NAME = re.compile(r"([^_]+)_([^_]*[^\d_][^_]*|\d+)_\d+")
_PARTS = {"{label}": "(?P<label>[^/]+?)", "{speaker}": "(?P<speaker>[^/]+?)", "*": "[^/]*?"}
_MOST_PARTS = 6  # each one more multiplies the ways in which a name can fail to match


class Named(NamedTuple):
    label: str | None = None
    speaker: str | None = None


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """It matches the end of a path, with or without the file's ending."""
    pieces = re.split(r"(\{[^{}]*\}|\*)", re.sub(r"\*+", "*", pattern))
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    known = fields and set(fields) <= set(_PARTS) and len(set(fields)) == len(fields)
    if not known or len(pieces[1::2]) > _MOST_PARTS:
        raise InputError(
            f"name_pattern={pattern!r} cannot be used. Write a file's name with {{label}} or "
            f"{{speaker}} once each, and up to {_MOST_PARTS - 2} * for any text, as in {_USUAL!r}."
        )
    return re.compile("(?:^|/)" + "".join(_PARTS.get(x) or re.escape(x) for x in pieces) + r"\Z")


def by_pattern(path: str, pattern: str) -> Named:
    name = uncompressed_name(composed(path))
    for form in (name.with_suffix(""), name):
        if match := compiled(pattern).search(str(form)):
            return Named(**match.groupdict())
    raise InputError(
        f"{path} does not match name_pattern={pattern!r}. Rename it, or choose the files to read "
        "with the files option."
    )


def by_layout(place: str, names: list[str], guess: bool) -> dict[str, Named]:
    """A folder for each label; or else, with `guess`, one folder of names like 7_anna_0.wav."""
    root = posixpath.commonpath([posixpath.dirname(name) for name in names])
    inner = {name: name[len(root) :].lstrip("/") for name in names}
    folders = {name: x.partition("/")[0] if "/" in x else None for name, x in inner.items()}
    if names_splits(filter(None, folders.values())):
        listed = ", ".join(sorted(set(filter(None, folders.values())))[:8])
        raise InputError(
            f"{place} holds {listed}, which look like splits, and not like a folder for each "
            "label. Give the training data itself, and the rest as validation and test."
        )
    matches = {name: _USUAL_NAME.fullmatch(uncompressed_name(name).stem) for name in names}
    usual = {name: Named(*match.groups()) for name, match in matches.items() if match and guess}
    flat = not any(folders.values())
    if flat:
        folders = dict.fromkeys(names, posixpath.basename(root) or None)
    if len(usual) < len(names):
        if flat and 2 * len(usual) > len(names):
            odd = min(set(names) - set(usual))
            raise InputError(
                f"Most files in {place} have names like {_USUAL}, but {odd} "
                "does not. Rename it, or set name_pattern, or choose with the files option."
            )
        return {name: Named(folders[name]) for name in names}
    if all(usual[name].label == folders[name] for name in names):
        return usual
    if not flat:
        return {name: Named(folders[name]) for name in names}
    label, speaker = usual[names[0]]
    warnings.warn(
        f"{place}: {inner[names[0]]} is read as the label {label!r} by the speaker {speaker!r}, "
        f"and the others alike. Set name_pattern to {_USUAL!r} to confirm, or to what fits.",
        stacklevel=2,
    )
    return usual
