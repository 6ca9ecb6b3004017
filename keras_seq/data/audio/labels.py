"""Finds clips' labels and speakers in file names, folder names and transcript files."""

import functools
import posixpath
import re
from collections import Counter
from typing import NamedTuple

from keras_seq.data.checks import warn
from keras_seq.data.io.files import are_split_names, file_ending, uncompressed_name
from keras_seq.data.io.source import Source
from keras_seq.data.text.unicode import to_nfc
from keras_seq.errors import InputError

_USUAL = "{label}_{speaker}_*"
_USUAL_NAME = re.compile(r"([^_]+)_([^_]*[^\d_][^_]*|\d+)_\d+")
_PARTS = {"{label}": "(?P<label>[^/]+?)", "{speaker}": "(?P<speaker>[^/]+?)", "*": "[^/]*?"}
_MAX_PARTS = 6  # each one more multiplies the ways in which a name can fail to match

_TEXT_ENDINGS = (".txt", ".lab")
_HEAD, _TOP_LINES = 1024, 3  # bytes and lines, among which a title may come first
_ROW = re.compile(r'"?([^\s,;|"]+)"?[\s,;|]+\S')


class Annotation(NamedTuple):
    label: str | None = None
    speaker: str | None = None


@functools.cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A regular expression for the end of a path."""
    pieces = re.split(r"(\{[^{}]*\}|\*)", re.sub(r"\*+", "*", pattern))
    fields = [piece for piece in pieces[1::2] if piece != "*"]
    known = fields and set(fields) <= set(_PARTS) and len(set(fields)) == len(fields)
    if not known or len(pieces[1::2]) > _MAX_PARTS:
        raise InputError(
            f"name_pattern={pattern!r} cannot be used. Write a file's name with {{label}} or "
            f"{{speaker}} once each, and up to {_MAX_PARTS - 2} * for any text, as in {_USUAL!r}."
        )
    return re.compile("(?:^|/)" + "".join(_PARTS.get(x) or re.escape(x) for x in pieces) + r"\Z")


def match_pattern(path: str, pattern: str) -> Annotation:
    name = uncompressed_name(to_nfc(path))
    for form in (name.with_suffix(""), name):
        if match := compile_pattern(pattern).search(str(form)):
            return Annotation(**match.groupdict())
    raise InputError(
        f"{path} does not match name_pattern={pattern!r}. Rename it, or choose the files to read "
        "with the files option."
    )


def infer_from_layout(place: str, names: list[str], guess: bool) -> dict[str, Annotation]:
    """Label each clip by its folder or, with `guess`, by a name like 7_anna_0.wav."""
    root = posixpath.commonpath([posixpath.dirname(name) for name in names])
    inner = {name: name[len(root) :].lstrip("/") for name in names}
    folders = {name: x.partition("/")[0] if "/" in x else None for name, x in inner.items()}
    if are_split_names(filter(None, folders.values())):
        listed = ", ".join(sorted(set(filter(None, folders.values())))[:8])
        raise InputError(
            f"{place} holds {listed}, which look like splits, and not like a folder for each "
            "label. Give the training data itself, and the rest as validation and test."
        )
    matches = {x: _USUAL_NAME.fullmatch(uncompressed_name(x).stem) for x in names if guess}
    usual = {name: Annotation(*match.groups()) for name, match in matches.items() if match}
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
        return {name: Annotation(folders[name]) for name in names}
    if all(usual[name].label == folders[name] for name in names):
        return usual
    if not flat:
        return {name: Annotation(folders[name]) for name in names}
    label, speaker = usual[names[0]]
    warn(
        f"{place}: {inner[names[0]]} is read as the label {label!r} by the speaker {speaker!r}, "
        f"and the others alike. Set name_pattern to {_USUAL!r} to confirm, or to what fits."
    )
    return usual


def read_transcripts(source: Source, clips: list[str], encoding: str) -> dict[str, str]:
    """Each clip's text, from a file with the clip's name or a line that starts with that name.

    Empty unless most clips have one. If two clips share a name, each file must be beside its clip.
    """
    paths = {str(uncompressed_name(clip).with_suffix("")): clip for clip in clips}
    counts = Counter(map(posixpath.basename, paths))
    stems = {stem: y for x, y in paths.items() if counts[stem := posixpath.basename(x)] == 1}
    files = [name for name in source.names if file_ending(name) in _TEXT_ENDINGS]
    if len(source.names) == 1:  # the path is the clip itself
        files = [x + ending for x in paths for ending in _TEXT_ENDINGS if source.has(x + ending)]

    texts, tables = {}, []
    for name in files:
        path = str(uncompressed_name(name).with_suffix(""))
        if clip := paths.get(path) or stems.get(posixpath.basename(path)):
            texts[clip] = " ".join(source.read_lines(name, encoding))
            continue
        # Without the NULs of UTF-16, so that such a file is recognised, and then refused by name.
        head = source.head(name, _HEAD).decode(encoding, "ignore").replace("\0", "")
        top = list(filter(str.strip, head.lstrip("\ufeff").splitlines()))[:_TOP_LINES]
        if any(line.split()[0] in stems for line in top):
            rows = (line.split(None, 1) for line in source.read_lines(name, encoding))
            texts |= {stems[row[0]]: row[1] for row in rows if len(row) == 2 and row[0] in stems}
        elif any((row := _ROW.match(x)) and uncompressed_name(row[1]).stem in stems for x in top):
            tables.append(source.place(name))
    if 2 * len(texts) > len(clips):
        return texts
    for place in tables[:1]:
        warn(
            f"{place} seems to list the clips, and is not read. To read it as a table, give its "
            "path, or end its name in .csv."
        )
    return {}
